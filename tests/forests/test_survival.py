"""Survival forests, against naive loops and invariants."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw

FORMULA = "Surv(time, event) ~ ."
# Every tree then has every row once.
WHOLE = {"replace": False, "seed": 1}


def lifetimes(rows, seed=0, gaps=False):
    """Exponential times with the hazard `rate`, rounded so that many are tied."""
    rng = np.random.default_rng(seed)
    x, z, kind = rng.normal(size=rows), rng.normal(size=rows), rng.integers(0, 4, rows)
    rate = np.exp(x + kind % 2 - 0.5)
    end, lost = rng.exponential(1 / rate), rng.exponential(2, rows)
    data = pd.DataFrame({"x": x, "z": z, "kind": np.array(list("abcd"))[kind]})
    if gaps:
        data = data.mask(rng.random(data.shape) < 0.1)
    return data.assign(time=np.minimum(end, lost).round(2), event=end <= lost), rate


def hazards(rows, weights):
    """Each event time, with the share of those at risk who had an event then."""
    return [
        (t, weights[(rows.time == t) & rows.event].sum() / weights[rows.time >= t].sum())
        for t in sorted(set(rows.time[rows.event]))
    ]


def cumulative_hazard(rows, weights, times):
    steps = hazards(rows, weights)
    return np.array([sum(h for t, h in steps if t <= time) for time in times])


def log_rank(rows, left, weights):
    """(Observed - expected)² from the table at each event time, over L R / W."""
    observed = weights[left & rows.event].sum()
    expected = sum(h * weights[left & (rows.time >= t)].sum() for t, h in hazards(rows, weights))
    return (observed - expected) ** 2 * (1 / weights[left].sum() + 1 / weights[~left].sum())


def harrell(rows, risks, weights):
    time, event = rows.time.to_numpy()[:, None], rows.event.to_numpy()[:, None]
    comparable = event & ((time < time.T) | ((time == time.T) & ~event.T))
    pairs = comparable * np.outer(weights * ~np.isnan(risks), weights * ~np.isnan(risks))
    score = (risks[:, None] > risks) + 0.5 * (risks[:, None] == risks)
    return (pairs * score).sum() / pairs.sum()


def weights_for(rows, is_weighted):
    weights = np.random.default_rng(3).uniform(0.5, 2, rows) if is_weighted else np.ones(rows)
    return weights / weights.mean()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.slow
def test_each_split_has_the_best_log_rank_statistic_of_its_node(is_weighted):
    data, weights = lifetimes(28)[0].drop(columns="z"), weights_for(28, is_weighted)
    keywords = {"n_trees": 1, "min_samples_leaf": 3, "max_depth": 2, "weights": weights}
    [tree] = tw.bagging(FORMULA, data, **keywords, **WHOLE).trees
    inner = [node for node in tree.nodes() if not node.is_leaf]
    assert len(inner) > 1
    for node in inner:
        paths = [f"{leaf:b}" for leaf in tree.apply(data)]
        own = np.array([path.startswith(f"{node.number:b}") for path in paths])
        rows = data[own]
        sides = [rows.x < cut for cut in rows.x]
        sides += [rows.kind.isin(list(levels)) for levels in ("a", "b", "c", "d", "ab", "ac", "ad")]
        allowed = [left for left in sides if 3 <= left.sum() <= len(rows) - 3]
        best = max(log_rank(rows, left, weights[own]) for left in allowed)
        assert node.gain == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_risks_and_curves_are_those_of_the_leaves_rows(is_weighted):
    data, weights = lifetimes(24)[0], weights_for(24, is_weighted)
    fit = tw.forest(FORMULA, data, n_trees=3, min_samples_leaf=2, weights=weights, **WHOLE)
    leaves, times = fit.apply(data), [9, 0, *data.time[:6]]
    assert max(node.n for node in fit.nodes() if node.is_leaf) <= 8

    def mortality(own):
        hazard = cumulative_hazard(data[own], weights[own], data.time[data.event])
        return hazard @ weights[data.event]

    whole = mortality(np.ones(24, bool))
    risks, curves = fit.predict(data), fit.predict_survival(data, times)
    for row in range(0, 24, 3):
        shared = (leaves == leaves[row]).T
        assert risks[row] == pytest.approx(np.mean([mortality(own) for own in shared]) / whole)
        mixed = sum(own * weights / weights[own].sum() for own in shared)
        steps = hazards(data[mixed > 0], mixed[mixed > 0])
        expected = [np.prod([1 - h for t, h in steps if t <= time]) for time in times]
        np.testing.assert_allclose(curves[row], expected, atol=1e-6)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_out_of_bag_error_is_one_less_harrells_concordance(is_weighted):
    data, weights = lifetimes(150, gaps=True)[0], weights_for(150, is_weighted)
    keywords = {"min_samples_leaf": 5, "weights": weights, "seed": 1}
    long = tw.forest(FORMULA, data, n_trees=20, **keywords)
    for n_trees in (2, 17, 20):
        fit = tw.forest(FORMULA, data, n_trees=n_trees, **keywords)
        expected = harrell(data, fit.oob_prediction, weights)
        assert fit.summary().concordance == pytest.approx(expected)
        assert long.oob_curve[n_trees - 1] == pytest.approx(1 - expected)
        assert np.isnan(fit.oob_prediction).any() or n_trees > 2
    assert "Out-of-bag concordance" in str(long)


def test_a_lone_trees_out_of_bag_risks_are_its_answers():
    data = lifetimes(300)[0]
    fit = tw.forest(FORMULA, data, n_trees=1, min_samples_leaf=5, seed=1)
    is_out = ~np.isnan(fit.oob_prediction)
    assert is_out.sum() == 300 - fit.nodes()[0].n
    assert (fit.oob_prediction[is_out] == fit.predict(data)[is_out]).all()


@pytest.mark.parametrize("min_samples_leaf", [None, 3])
def test_it_finds_the_true_curves_and_the_true_predictors(min_samples_leaf):
    (train, _), (test, rate) = lifetimes(2000, seed=2), lifetimes(300, seed=1)
    fit = tw.forest(FORMULA, train, n_trees=40, min_samples_leaf=min_samples_leaf, seed=1)
    times = np.array([0.2, 1, 2])
    errors = fit.predict_survival(test, times) - np.exp(-np.outer(rate, times))
    assert np.abs(errors.mean(axis=0)).max() < 0.03
    assert np.abs(errors).mean() < (0.07 if min_samples_leaf is None else 0.12)
    ones = np.ones(len(test))
    assert harrell(test, fit.predict(test), ones) > harrell(test, rate, ones) - 0.04
    found = fit.importance("permutation")
    assert list(found) == ["x", "kind", "z"]
    assert found["x"] > 0.1 > 0.01 > abs(found["z"])


def test_large_leaves_keep_a_sample_that_gives_their_curve():
    data = lifetimes(5000)[0]
    fit = tw.forest(FORMULA, data, n_trees=200, max_depth=0, min_samples_leaf=1, **WHOLE)
    times, steps = [0.1, 0.5, 1, 2], hazards(data, np.ones(5000))
    expected = [np.prod([1 - h for t, h in steps if t <= time]) for time in times]
    np.testing.assert_allclose(fit.predict_survival(data[:1], times)[0], expected, atol=0.005)
    assert fit.predict(data[:1]) == pytest.approx(1)


def test_only_the_order_of_times_and_the_ratios_of_weights_matter():
    data, weights = lifetimes(200, gaps=True)[0], weights_for(200, is_weighted=True)
    fit = tw.forest(FORMULA, data, n_trees=8, weights=weights, seed=1, n_jobs=1)
    warped = data.assign(time=data.time**3 * 1e9)
    other = tw.forest(FORMULA, warped, n_trees=8, weights=weights * 2**40, seed=1, n_jobs=3)
    assert (fit.predict(data) == other.predict(data)).all()
    curves = fit.predict_survival(data, data.time.sort_values())
    assert (curves == other.predict_survival(data, warped.time.sort_values())).all()
    assert (np.diff(curves) <= 0).all()
    assert 0 <= curves.min() < curves.max() <= 1


def test_size_follows_the_rows_and_not_the_distinct_times():
    data = lifetimes(4000)[0]
    data["time"] += np.arange(4000) * 1e-9
    fit = tw.forest(FORMULA, data, n_trees=4, min_samples_leaf=3, seed=1)
    assert len(pickle.dumps(fit)) < 4 * 4000 * 25


@pytest.mark.parametrize(
    ("time", "event", "expected"),
    [
        ([5], [1], [1, 0, 0]),
        ([0, 0, 0, 0], [1, 0, 1, 0], [0.5, 0.5, 0.5]),
        ([5, 5, 1, 1], [1, 1, 0, 0], [1, 0, 0]),
        ([-0.0, 5, 5, 8], [0, 1, 0, 0], [1, 2 / 3, 2 / 3]),
    ],
)
def test_the_smallest_tables(time, event, expected):
    data = {"x": [1] * len(time), "time": time, "event": event}
    fit = tw.forest(FORMULA, data, n_trees=2, **WHOLE)
    np.testing.assert_allclose(fit.predict_survival(data, [0, 5, 99])[0], expected, atol=1e-6)
    assert fit.predict_one({"x": 1}) == pytest.approx(1)
    assert "concordance:  none" in str(fit)
    assert fit.predict_survival(pd.DataFrame(data)[:0], [1, 2]).shape == (0, 2)


def test_a_single_event_may_be_out_of_every_bag():
    data = lifetimes(50)[0].assign(event=np.arange(50) == 7)
    fit = tw.forest(FORMULA, data, n_trees=30, seed=1)
    figures = [*fit.predict(data), *fit.importance("permutation").values()]
    assert np.isfinite([*figures, *fit.predict_survival(data, 1)[:, 0]]).all()


def test_a_factor_of_many_noisy_levels_does_not_take_over():
    data = lifetimes(1000)[0].assign(site=pd.Categorical(np.arange(1000) % 200))
    gains = tw.forest(FORMULA, data, n_trees=20, min_samples_leaf=10, seed=1).importance()
    assert gains["x"] > 2 * gains["site"]


def test_it_says_what_it_cannot_do():
    data = lifetimes(40)[0]
    fit = tw.forest(FORMULA, data, n_trees=2)
    with pytest.raises(ValueError, match="predict_quantiles is for regression"):
        fit.predict_quantiles(data, 0.5)
    with pytest.raises(ValueError, match="predict_survival is for survival"):
        tw.forest("time ~ .", data, n_trees=2).predict_survival(data, 1)
    with pytest.raises(ValueError, match="criterion for survival"):
        tw.forest(FORMULA, data, criterion="gini")
    with pytest.raises(ValueError, match="criterion"):
        tw.forest("time ~ .", data, criterion="logrank")
