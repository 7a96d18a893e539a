"""Tables on which a shortcut in binning or summing would give a wrong answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from payloads import payload_of


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.slow
@pytest.mark.parametrize(("levels", "rows"), [(300, 9), (300, 3), (4096, 20), (70_000, 3)])
def test_equal_levels_are_learned_however_many_and_small(levels, rows):
    store = np.arange(levels).repeat(rows)
    mean = noise(levels)[store]
    data = {"store": pd.Categorical(store), "y": mean + 0.3 * noise(len(store), seed=1)}
    fit = tw.boost("y ~ store", data, n_trees=15, learning_rate=0.3, max_leaves=4)
    assert np.sqrt(np.mean((fit.predict(data) - mean) ** 2)) < 0.3


@pytest.mark.parametrize("gap", [np.nan, None])
def test_two_rows_do_not_decide_where_missing_values_go(gap):
    x = noise(600)
    y = x + noise(600, seed=1) / 2
    column = pd.Series(x if gap is not None else np.char.add("x", x.round().astype(str)))
    column[np.argsort(y)[-2:]] = gap
    fit = tw.boost({"x": column}, y, n_trees=100, min_samples_leaf=1)
    assert abs(fit.predict_one([None])) < 0.9


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
@pytest.mark.parametrize(("rows", "huge"), [(3000, 1e15), (270_000, 1e9)])
def test_small_means_survive_beside_huge_ones(loss, rows, huge):
    group = np.arange(rows) % 3
    y = np.random.default_rng(0).poisson(np.array([0.01, 0.05, huge])[group]) + 1e-3
    fit = tw.boost({"g": group}, y, loss=loss, n_trees=70, learning_rate=0.9)
    assert_allclose(
        fit.predict({"g": [0, 1, 2]}), [y[group == g].mean() for g in range(3)], rtol=1e-3
    )


def test_light_rows_survive_beside_heavy_ones():
    group = np.arange(30_000) % 3
    y, weights = np.array([1.0, 2, 3])[group], np.array([1e-14, 1e-14, 1])[group]
    data = {"heavy": group == 2, "g": group}
    fit = tw.boost(data, y * (group < 2), weights=weights, n_trees=8, learning_rate=1)
    assert_allclose(fit.predict(data)[:3], [1, 2, 0], atol=1e-3)


@pytest.mark.parametrize("level", [0.01, 0.99])
def test_a_far_quantile_follows_a_steep_signal(level):
    x = np.random.default_rng(0).random((4000, 1))
    fit = tw.boost(x, 100 * x[:, 0] + noise(4000), loss="quantile", quantile=level, n_trees=100)
    assert_allclose(
        fit.predict([[0.05], [0.95]]), np.array([5, 95]) + np.sign(level - 0.5) * 2.3, atol=1.5
    )


def test_adjacent_negative_doubles_are_separated():
    x = np.repeat([-1.0, np.nextafter(-1.0, 0), np.nextafter(-1.0, -2)], 20)
    fit = tw.boost({"x": x}, np.repeat([0.0, 1, 5], 20), n_trees=1, learning_rate=1)
    assert_allclose(fit.predict({"x": x[::20]}), [0, 1, 5], atol=1e-9)


def test_weighted_training_needs_weighted_validation():
    x, y, weights = noise(400, 2), noise(400, seed=1), 1 + np.arange(400) % 5
    with pytest.raises(ValueError, match=r"\(X, y, weights\)"):
        tw.boost(x, y, weights=weights, validation=(x, y), n_trees=5)
    fit = tw.boost(x, y, weights=weights, validation=(x, y, weights), n_trees=5)
    assert_allclose(fit.validation_curve, fit.train_curve)


def test_mostly_constant_columns_give_the_tree_of_a_full_search():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((3000, 40)) < 0.08, rng.integers(-5, 9, (3000, 40)), 2.0)
    y = x[:, :10] @ noise(10) + noise(3000)
    ours = tw.boost(x, y, n_trees=1, learning_rate=1, max_leaves=25, min_samples_leaf=5)
    exact = tw.cart(
        x, y, cp=0, max_leaves=25, min_samples_leaf=5, min_samples_split=10, max_depth=None
    )
    assert_allclose(ours.predict(x), exact.predict(x), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [9000, 270_000])
def test_drawn_columns_and_thresholds_do_not_depend_on_threads(rows):
    x = noise(rows, 6) * (noise(rows, 6, seed=1) > [-9, -9, -9, 1.3, 1.3, 2])
    settings = {"n_trees": 3, "max_features": "sqrt", "random_thresholds": 0.5, "seed": 1}
    fits = [tw.boost(x, x.sum(1), n_jobs=n, **settings) for n in (1, 2, 7)]
    assert len({payload_of(fit._fitted.engine) for fit in fits}) == 1


def test_max_features_draws_at_each_split():
    x = noise(500, 4)
    stumps = {"n_trees": 60, "max_depth": 1, "learning_rate": 0.001, "seed": 1}
    used = [
        np.mean(
            [
                tree.nodes()[0].predictor == "x0"
                for tree in tw.boost(x, x[:, 0], max_features=n, **stumps).trees
            ]
        )
        for n in (1, 0.5, 1.0)
    ]
    assert_allclose(used, [0.25, 0.5, 1], atol=0.13)


def test_path_smoothing_moves_a_leaf_toward_its_parent():
    x, y = np.repeat([0.0, 1, 2], [60, 20, 20]), np.repeat([-2.0, 2, 4], [60, 20, 20])
    fit = tw.boost({"x": x}, y, n_trees=1, learning_rate=1, path_smoothing=20)
    right = 3 * 40 / 60
    assert_allclose(fit.predict({"x": [0, 1, 2]}), [-2 * 60 / 80, (2 + right) / 2, (4 + right) / 2])
    assert_array_equal(fit.predict_scores({"x": x}), fit.predict({"x": x}))
