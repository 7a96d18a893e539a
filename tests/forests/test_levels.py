"""Factors of many levels, in forests and boosting: what they gain by chance, and new levels."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import treewright as tw

pytestmark = pytest.mark.filterwarnings("ignore:.*levels never seen")
ENSEMBLES = {
    "forest": partial(tw.forest, n_trees=40, min_samples_leaf=10, seed=0),
    "boost": partial(tw.boost, n_trees=40, max_leaves=4),
}
each_ensemble = pytest.mark.parametrize("fit", ENSEMBLES.values(), ids=ENSEMBLES)


def with_levels(n_rows, n_levels, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.integers(n_levels, size=n_rows)
    return pd.DataFrame({"x": rng.normal(size=n_rows), "level": pd.Categorical(level)}), level, rng


@each_ensemble
@pytest.mark.parametrize("effect", [3, -3])
def test_two_strong_levels_in_five_hundred_are_learned(fit, effect):
    x, level, rng = with_levels(10_000, 500)
    answers = fit(x, rng.normal(size=len(x)) + effect * (level < 2)).predict(x)
    assert answers[level < 2].mean() / effect > 0.6
    # The other levels' own means have a spread of 0.22.
    assert pd.Series(answers).groupby(level).mean()[2:].std() < 0.08


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("where", ["two levels", "a tail"])
def test_the_chosen_leaves_keep_a_strong_effect_on_few_rows(where, seed):
    x, level, rng = with_levels(20_000, 1000, seed)
    x["spare"] = rng.normal(size=len(x))
    is_strong = level < 2 if where == "two levels" else x.x > 2.85
    fit = tw.forest(x, rng.normal(size=len(x)) + 3 * is_strong, n_trees=64, seed=0)
    assert fit.predict(x[is_strong]).mean() > 1.8


@each_ensemble
@pytest.mark.parametrize(("n_classes", "n_levels"), [(2, 300), (4, 100)])
def test_strong_levels_of_a_rare_class_are_learned(fit, n_classes, n_levels):
    x, level, rng = with_levels(8000, n_levels)
    is_rare = rng.random(len(x)) < np.where(level < 3, 0.7, 0.02)
    y = np.where(is_rare, 0, rng.integers(1, n_classes, len(x))).astype(str)
    assert fit(x, y).predict_proba(x[level < 3])[:, 0].mean() > 0.3


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "misclass"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_noise_is_seldom_the_root_of_a_member_under_any_criterion(criterion, n_classes):
    x, _, rng = with_levels(2000, 400)
    y = pd.qcut(x.x + 2 * rng.normal(size=len(x)), n_classes, labels=False).astype(str)
    scores = tw.bagging(x, y, criterion=criterion, max_depth=1, n_trees=20, seed=0).importance()
    assert scores["level"] < scores["x"] / 2


def shops(seed, n_shops, n_rows=3000):
    """A few shops have effects far above the typical one's."""
    rng = np.random.default_rng(seed)
    effects, shop = rng.lognormal(0, 1.2, n_shops), rng.integers(n_shops, size=n_rows)
    x = pd.DataFrame({"shop": [f"s{each}" for each in shop], "x": rng.normal(size=n_rows)})
    return x, effects[shop], rng


@pytest.mark.slow
@each_ensemble
@pytest.mark.parametrize("n_shops", [3, 8, 100])
@pytest.mark.parametrize("seed", range(2))
def test_a_new_level_gets_about_the_mean_of_the_known_ones(fit, n_shops, seed):
    x, effect, rng = shops(seed, n_shops)
    model = fit(x, effect + x.x + rng.normal(size=len(x)), n_trees=150)
    gap = model.predict(x.assign(shop="new")).mean() - model.predict(x).mean()
    assert abs(gap) < 0.25 * effect.std()


@each_ensemble
def test_so_does_one_of_an_ordered_factor_and_of_classes(fit):
    x, _, rng = shops(0, 3)
    grade = pd.Categorical(rng.choice(list("abc"), len(x), p=[0.6, 0.2, 0.2]), ordered=True)
    model = fit(x.assign(shop=grade), 10.0 * grade.codes + x.x)
    assert model.predict(x.assign(shop="new")).mean() == pytest.approx(6, abs=2)

    y = np.where(rng.random(len(x)) < 0.6, grade, rng.choice(list("abc"), len(x)))
    shares = (
        fit(x.assign(shop=np.asarray(grade)), y).predict_proba(x.assign(shop="new")).mean(axis=0)
    )
    assert shares == pytest.approx([0.49, 0.25, 0.25], abs=0.12)


def test_placing_new_levels_leaves_boostings_known_levels_alone():
    x, effect, rng = shops(0, 60, 900)
    y = effect * x.x + rng.normal(size=len(x))
    model = tw.boost(x[:600], y[:600], n_trees=30, subsample=0.7, validation=(x[600:], y[600:]))
    assert np.mean((model.predict(x[600:]) - y[600:]) ** 2) == pytest.approx(
        model.validation_curve[-1]
    )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_copies_do_not_make_a_factor_of_noise_look_real(n_classes):
    x, _, rng = with_levels(2000, 300)
    y = x.x + 2 * rng.normal(size=len(x))
    y = pd.qcut(y, n_classes, labels=False).astype(str) if n_classes else y
    rows = np.arange(len(x)).repeat(3)
    scores = ENSEMBLES["forest"](x.iloc[rows], y.iloc[rows], max_depth=3).importance()
    assert scores["level"] < scores["x"] / 4
