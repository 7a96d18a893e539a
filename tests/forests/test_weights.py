"""Weights reach a forest's draw, its quantiles and its out-of-bag figures."""

import numpy as np
import pytest

import treewright as tw
from learners import outputs
from tables import mixed

each_forest = pytest.mark.parametrize("learner", [tw.forest, tw.bagging])
FEW = {"n_trees": 40, "seed": 1, "n_jobs": 1}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@each_forest
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 1},
        {"replace": False},
        {"replace": False, "sample_fraction": 0.5, "min_samples_leaf": 1},
    ],
)
def test_weights_restore_the_share_of_oversampled_cases(learner, settings):
    y = np.arange(1000) % 2
    fit = learner(noise(1000, 3), y, weights=19 - 18 * y, **FEW, **settings)
    assert 0.02 < fit.predict(noise(300, 3, seed=1)).mean() < 0.15


def test_weights_move_the_quantiles():
    x, y = noise(3000, 3), noise(3000, seed=1)
    fit = tw.forest(x, y, weights=np.exp(y), min_samples_leaf=50, **FEW)
    # Tilting a standard normal by exp(y) shifts it by one.
    found = fit.predict_quantiles(x[:200], [0.16, 0.5, 0.84]).mean(axis=0)
    assert found == pytest.approx([0, 1, 2], abs=0.25)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("scale", [1e-7, 1000])
def test_the_scale_of_the_weights_changes_nothing(classes, scale):
    data, weights = mixed(200, 0, classes, 0.1), np.exp(2 * noise(200))
    one, other = (tw.forest("y ~ .", data, weights=w, **FEW) for w in (weights, scale * weights))
    assert np.array_equal(outputs(one, data), outputs(other, data))
    assert one.oob_error == pytest.approx(other.oob_error)
    assert all(one.importance(k) == other.importance(k) for k in ("impurity", "permutation"))


def test_equal_weights_are_no_weights():
    data = mixed(100, 0)
    plain, heavy = (tw.forest("y ~ .", data, weights=w, **FEW) for w in (None, np.full(100, 0.3)))
    assert np.array_equal(plain.predict(data), heavy.predict(data))


def test_whole_weights_give_about_what_repeated_rows_give():
    data, new, weights = mixed(600, 0), mixed(300, 1), np.arange(600) % 3 + 1
    weighted = tw.forest("y ~ .", data, weights=weights, min_samples_leaf=1, **FEW)
    repeated = tw.forest("y ~ .", data.loc[data.index.repeat(weights)], min_samples_leaf=1, **FEW)
    assert np.std(weighted.predict(new) - repeated.predict(new)) < 0.25 * new.y.std()


@pytest.mark.parametrize("settings", [{}, {"replace": False, "sample_fraction": 0.6}])
def test_a_few_heavy_rows_do_not_crowd_out_the_rest(settings):
    x, weights = noise(600, 2), np.r_[1e9, 1e6, np.ones(598)]
    y = x[:, 0] + 0.1 * noise(600, seed=1)
    fit = tw.forest(x, y, weights=weights, n_trees=200, max_features=2, seed=1, **settings)
    new = noise(300, 2, seed=2)
    assert np.std(fit.predict(new) - new[:, 0]) < 0.25
    assert not np.isnan(fit.oob_prediction).any()


def test_out_of_bag_figures_are_weighted():
    data, weights = mixed(200, 0, 3), np.exp(noise(200) / 2)
    fit = tw.forest("y ~ .", data, weights=weights, n_trees=200, seed=1)
    error = np.average(fit.oob_prediction != data.y, weights=weights)
    assert fit.oob_error == pytest.approx(error)
    assert fit.oob_confusion.sum() == pytest.approx(weights.sum())
    assert np.trace(fit.oob_confusion) / weights.sum() == pytest.approx(1 - error)


@pytest.mark.parametrize("kind", ["impurity", "permutation"])
def test_importance_follows_the_heavy_rows(kind):
    x, is_heavy = noise(1000, 2), np.arange(1000) < 400
    fit = tw.forest(x, np.where(is_heavy, *x.T), weights=1 + 30 * is_heavy, **FEW)
    scores = fit.importance(kind)
    first, second = (scores[name] for name in sorted(scores))
    assert first > 3 * second
