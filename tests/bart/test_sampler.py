"""The sampler against posteriors that are small enough to enumerate."""

import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import treewright as tw
from tables import friedman

GAP = "gap"
BASE, POWER = 0.9, 1.0
# Three cut points beside one. No row has a = 3 and b = 1, so some trees have an empty leaf.
UNEQUAL = pd.DataFrame({"a": [0.0, 0, 1, 1, 2, 2, 3], "b": [0.0, 1, 0, 1, 0, 1, 0]})
FACTOR = pd.DataFrame({"a": list("ppqqrrs"), "b": [0.0, 1, 0, 1, 0, 1, 0]})
GAPS = pd.DataFrame({"a": [0, 0, 1, 1, 2, np.nan, np.nan], "b": [0.0, 1, 0, 1, 0, 1, 0]})
Y = np.array([0.0, 0.9, 0.2, 1.4, 1.1, 2.0, 0.7])


def divisions(bins):
    """The documented prior on one column's rules, as (bins sent right, probability)."""
    values = sorted(bins - {GAP})
    if isinstance(values[0], str):
        subsets = [s for k in range(1, len(values)) for s in itertools.combinations(values, k)]
        singles = [({level}, 0.5 / len(values)) for level in values]
        return singles + [(set(subset), 0.5 / len(subsets)) for subset in subsets]
    cuts = [set(values[first:]) for first in range(1, len(values))]
    if GAP not in bins:
        return [(cut, 1 / len(cuts)) for cut in cuts]
    cuts += [cut | {GAP} for cut in cuts]
    return [({GAP}, 1 / 3 if cuts else 1), *((cut, 2 / 3 / len(cuts)) for cut in cuts)]


def prior(x, rows=None, region=None, depth=0):
    """The mass of every tree without an empty leaf. A leaf is its rows; a fork, (column, sides)."""
    if depth == 0:
        x = [[GAP if pd.isna(value) else value for value in x[name]] for name in x]
        rows, region = frozenset(range(len(x[0]))), list(map(set, x))
    columns = [column for column, bins in enumerate(region) if len(bins) > 1]
    split = BASE * (1 + depth) ** -POWER if columns else 0
    trees = Counter({rows: 1 - split} if rows else {})
    for column in columns if rows else []:
        for right, chance in divisions(region[column]):
            sides = []
            for bins in region[column] - right, right:
                inside = frozenset(row for row in rows if x[column][row] in bins)
                narrowed = [*region[:column], bins, *region[column + 1 :]]
                sides.append(prior(x, inside, narrowed, depth + 1).items())
            for (low, a), (high, b) in itertools.product(*sides):
                trees[column, frozenset([low, high])] += split / len(columns) * chance * a * b
    return trees


def leaves(tree):
    if isinstance(tree, frozenset):
        return [sorted(tree)]
    return [leaf for side in tree[1] for leaf in leaves(side)]


def same_leaf(tree):
    together = np.zeros((len(Y), len(Y)))
    for leaf in leaves(tree):
        together[np.ix_(leaf, leaf)] = 1
    return together


def frequencies(model, x):
    table = model._fitted.schema.code(x)

    def describe(shape, reached, index=0):
        node = shape.node(index)
        if node.split is None:
            return frozenset(np.flatnonzero(reached == index).tolist())
        sides = frozenset(describe(shape, reached, child) for child in node.children)
        return node.split.test.column, sides

    counts = Counter()
    for shape, _, values in model._fitted.engine.spells(0):
        counts[describe(shape, shape.apply(table, 1))] += len(values)
    return counts


def assert_same_distribution(counts, masses):
    """Pearson's test, with rare trees pooled. The draws are thinned until nearly independent."""
    assert set(counts) <= set(masses)
    expected = np.array(list(masses.values())) / sum(masses.values()) * counts.total()
    found = np.array([counts[tree] for tree in masses])
    pools = np.where(expected < 5, 0, np.arange(len(expected)))
    found, expected = (np.bincount(pools, each)[np.unique(pools)] for each in (found, expected))
    assert len(found) > 5
    assert stats.chisquare(found, expected).pvalue > 1e-3


@pytest.fixture(params=[False, True], ids=["blind", "informed"])
def informed(request):
    return request.param


def sample(x, y, **settings):
    sizes = {"n_trees": 1, "n_draws": 2500, "thin": 200}
    return tw.bart(x, y, **sizes | settings, base=BASE, power=POWER, seed=1)


def regression_posterior(x, n_trees):
    """The mass of each shape of the first tree, and the means of sigma and of each row's fit."""
    y = (Y - 1) / 2
    sigma = np.geomspace(0.005, 20, 300)
    # On a grid that is even in log sigma, for a guess of a quarter of the range.
    squares = 0.25**2 * stats.chi2.ppf(0.1, 3)
    sigma_prior = sigma**-3 * np.exp(-squares / (2 * sigma**2))
    masses, sigma_sum, fit_sum = Counter(), 0, 0
    for forest in itertools.product(prior(x).items(), repeat=n_trees):
        kernel = sum(same_leaf(tree) for tree, _ in forest) * 0.25**2 / n_trees
        scales, axes = np.linalg.eigh(kernel)
        variances = scales + sigma[:, None] ** 2
        likelihood = np.exp(-0.5 * (np.log(variances) + (y @ axes) ** 2 / variances).sum(axis=1))
        mass = math.prod(chance for _, chance in forest) * sigma_prior * likelihood
        masses[forest[0][0]] += mass.sum()
        sigma_sum += mass @ sigma
        fit_sum += axes @ (mass @ (scales / variances) * (y @ axes))
    total = sum(masses.values())
    return masses, 2 * sigma_sum / total, 1 + 2 * fit_sum / total


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "n_trees"),
    [(UNEQUAL, 1), (FACTOR, 1), (GAPS, 1), (UNEQUAL.clip(0, 2), 2)],
    ids=["unequal cuts", "factor", "gaps", "two trees"],
)
def test_regression_matches_the_enumerated_posterior(x, n_trees, informed):
    masses, sigma, fitted = regression_posterior(x, n_trees)
    model = sample(x, Y, n_trees=n_trees, sigma_guess=0.5, informed=informed)
    assert_same_distribution(frequencies(model, x), masses)
    assert model.sigma.mean() == pytest.approx(sigma, abs=0.01)
    assert model.predict(x) == pytest.approx(fitted, abs=0.02)


@pytest.mark.slow
def test_probit_matches_the_enumerated_posterior(informed):
    y = Y > 0.8
    values = np.linspace(-9, 9, 601)
    chance = stats.norm.cdf(stats.norm.ppf(y.mean()) + values)
    density = stats.norm.pdf(values, scale=1.5) * (values[1] - values[0])
    masses, fitted = Counter(), np.zeros(len(y))
    for tree, mass in prior(UNEQUAL).items():
        means = np.zeros(len(y))
        for leaf in leaves(tree):
            joint = density * chance ** y[leaf].sum() * (1 - chance) ** (~y[leaf]).sum()
            mass *= joint.sum()
            means[leaf] = joint @ chance / joint.sum()
        masses[tree] = mass
        fitted += mass * means
    model = sample(UNEQUAL, y, informed=informed)
    assert_same_distribution(frequencies(model, UNEQUAL), masses)
    assert model.predict_proba(UNEQUAL)[:, 1] == pytest.approx(fitted / masses.total(), abs=0.015)


# Noise this large leaves the data no say.
NO_LIKELIHOOD = {"sigma_guess": 1e9, "sigma_df": 1e6}


@pytest.mark.slow
@pytest.mark.parametrize("x", [UNEQUAL, FACTOR, GAPS], ids=["unequal cuts", "factor", "gaps"])
def test_without_the_likelihood_trees_follow_the_prior(x, informed):
    model = sample(x, Y, **NO_LIKELIHOOD, informed=informed)
    assert_same_distribution(frequencies(model, x), prior(x))


@pytest.mark.slow
def test_without_the_likelihood_the_defaults_give_the_papers_prior(informed):
    x, y = friedman(3000, 50)
    # The paper's figures allow empty leaves. With no narrow bins, few trees would have one.
    x = x.round(1)
    model = tw.bart(
        x, y, n_trees=50, n_draws=400, thin=10, informed=informed, seed=0, **NO_LIKELIHOOD
    )
    sizes = Counter()
    for tree in range(50):
        for shape, _, values in model._fitted.engine.spells(tree):
            sizes[min(shape.n_leaves, 5)] += len(values)
    shares = [sizes[size] / sizes.total() for size in range(1, 6)]
    assert shares == pytest.approx([0.05, 0.55, 0.28, 0.09, 0.03], abs=0.015)
    draws = model.predict_draws(x[:50])
    assert draws.mean() == pytest.approx((y.min() + y.max()) / 2, abs=0.03 * np.ptp(y))
    assert draws.std() == pytest.approx(np.ptp(y) / 4, rel=0.05)


@pytest.mark.slow
def test_a_factor_of_several_columns_is_one_predictor_to_the_prior():
    rng = np.random.default_rng(0)
    data = {"wide": np.arange(1524) % 762, "x": rng.random(1524), "y": rng.random(1524)}
    sizes = {"n_trees": 50, "n_draws": 300, "thin": 2, "power": 30}
    model = tw.bart("y ~ factor(wide) + x", data, **sizes, seed=0, **NO_LIKELIHOOD)
    assert model.importance()["x"] == pytest.approx(0.5, abs=0.03)
