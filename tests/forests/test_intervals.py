"""A forest's intervals follow each row's own noise."""

import pickle

import numpy as np
import pytest

import treewright as tw
from forests.test_counts import claims
from forests.test_survival import FORMULA, lifetimes
from treewright.sklearn import ForestRegressor

FEW = {"n_trees": 100, "seed": 1}


def noisy_band(rng, n):
    x = rng.uniform(size=(n, 6))
    noise, is_noisy = rng.normal(size=n), x[:, 0] > 0.8
    return x, np.where(is_noisy, 5 + 3 * noise, 10 * x[:, 1] + 0.1 * noise), is_noisy


def spread_only(rng, n):
    x = rng.uniform(-1, 1, (n, 10))
    return x, np.where(x[:, 0] > 0.5, 4, 1) * rng.normal(size=n), x[:, 0] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("rows", [noisy_band, spread_only])
def test_a_band_covers_both_the_noisy_rows_and_the_quiet(rows):
    rng = np.random.default_rng(3)
    (x, y, _), (new, truth, is_noisy) = rows(rng, 2500), rows(rng, 3000)
    low, high = tw.forest(x, y, **FEW).predict_interval(new, 0.9).T
    is_covered = (low <= truth) & (truth <= high)
    assert is_covered[is_noisy].mean() > 0.82
    assert 0.86 < is_covered[~is_noisy].mean() < 0.95


def test_an_interval_is_two_quantiles_and_is_saved():
    x, y, _ = spread_only(np.random.default_rng(0), 400)
    fit = tw.forest(x, y, n_trees=20, seed=1)
    loaded = pickle.loads(pickle.dumps(fit))
    assert np.array_equal(loaded.predict_interval(x, 0.5), fit.predict_quantiles(x, [0.25, 0.75]))
    assert np.array_equal(loaded.predict_interval(x), fit.predict_interval(x, 0.95))
    assert (np.diff(fit.predict_quantiles(x, np.linspace(0, 1, 41))) >= 0).all()
    assert fit.predict_interval(x[:0]).shape == (0, 2)


def test_what_is_measured_later_does_not_depend_on_the_table_by_then():
    x, y, _ = spread_only(np.random.default_rng(0), 300)
    saved = pickle.dumps(tw.forest(x, y, n_trees=10, seed=1, n_jobs=1))
    fit = tw.forest(x, y, n_trees=10, seed=1, n_jobs=3)
    x[:], y[:] = 0, 0
    assert fit.importance("permutation") == pickle.loads(saved).importance("permutation")
    assert pickle.dumps(fit) == saved


def test_the_estimator_gives_intervals():
    x, y, _ = spread_only(np.random.default_rng(0), 200)
    fit = ForestRegressor(n_trees=10, random_state=0).fit(x, y)
    assert np.array_equal(fit.predict_interval(x, 0.8), fit.model_.predict_interval(x, 0.8))


def test_a_forest_without_intervals_says_what_would_give_them():
    x, y, _ = spread_only(np.random.default_rng(0), 50)
    with pytest.raises(ValueError, match="predict_interval is for regression"):
        tw.forest(x, y > 0, n_trees=2).predict_interval(x)
    with pytest.raises(ValueError, match="level"):
        tw.forest(x, y, n_trees=2).predict_interval(x, 95)
    counts, times = claims(100)[0], lifetimes(100)[0]
    with pytest.raises(ValueError, match="exposure as a predictor"):
        tw.forest("n ~ .", counts, exposure="years", n_trees=2).predict_interval(counts)
    with pytest.raises(ValueError, match="predict_survival"):
        tw.forest(FORMULA, times, n_trees=2).predict_interval(times)
