"""Factors of many levels, in forests and boosting: what they gain by chance, and new levels."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw

ENSEMBLES = {
    "forest": lambda x, y, **more: tw.forest(x, y, n_trees=40, min_samples_leaf=10, seed=0, **more),
    "boost": lambda x, y, **more: tw.boost(x, y, n_trees=40, max_leaves=4, **more),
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
