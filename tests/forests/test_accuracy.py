"""Forests against the textbook's figures, and against what theory expects of them."""

import numpy as np
import pytest

import treewright as tw
from tables import boston, friedman, table

pytestmark = pytest.mark.slow

SEEDS = range(3)
TEXTBOOK = {"min_samples_leaf": 1}


@pytest.mark.parametrize(("max_features", "low", "high"), [(12, 14.2, 15.2), (6, 17.1, 18.6)])
def test_boston_mse_is_in_the_range_of_scikit_learn(max_features, low, high):
    train, test = boston()
    fits = [
        tw.forest("medv ~ .", train, max_features=max_features, seed=seed, **TEXTBOOK)
        for seed in SEEDS
    ]
    assert low <= np.mean([tw.try_tree(fit, test).mse for fit in fits]) <= high


@pytest.mark.parametrize(("learner", "expected"), [(tw.bagging, 0.194), (tw.forest, 0.165)])
def test_heart_out_of_bag_error_is_near_that_of_r(learner, expected):
    heart = table("heart.csv").dropna()
    errors = [learner("AHD ~ .", heart, seed=seed, **TEXTBOOK).oob_error for seed in SEEDS]
    # Three of the 297 patients.
    assert np.mean(errors) == pytest.approx(expected, abs=0.0102)


@pytest.mark.parametrize("min_samples_leaf", [1, 10])
def test_quantile_intervals_cover_as_they_should(min_samples_leaf):
    x, y = friedman(6000)
    fit = tw.forest(x[:3000], y[:3000], n_trees=200, min_samples_leaf=min_samples_leaf, seed=1)
    levels = np.linspace(0.05, 0.95, 19)
    quantiles = fit.predict_quantiles(x[3000:], levels)
    below = y[3000:, None] <= quantiles
    assert (np.diff(quantiles) >= 0).all()
    assert np.mean(below[:, -1] & ~below[:, 0]) == pytest.approx(0.9, abs=0.02)
    assert below.mean(axis=0) == pytest.approx(levels, abs=0.04)


def test_permutation_importance_is_not_fooled_by_many_values():
    rng = np.random.default_rng(0)
    x = {
        "signal": rng.integers(0, 2, 10_000),
        "number": rng.random(10_000),
        "label": [f"level {code}" for code in rng.integers(0, 100, 10_000)],
    }
    fit = tw.forest(
        x, rng.random(10_000) < 0.25 + 0.5 * x["signal"], n_trees=40, seed=1, **TEXTBOOK
    )
    impurity, permutation = fit.importance(), fit.importance("permutation")
    assert impurity["number"] > impurity["signal"]
    assert permutation["signal"] > 0.1
    assert [permutation["number"], permutation["label"]] == pytest.approx([0, 0], abs=0.01)


def test_copies_of_a_column_share_its_importance():
    x, y = friedman(500)
    scores = tw.bagging(dict.fromkeys("abc", x.x3), y, n_trees=300, seed=1).importance()
    assert max(scores.values()) < 1.3 * min(scores.values())
