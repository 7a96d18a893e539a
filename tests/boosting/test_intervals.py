"""Intervals and quantiles from one self-tuned fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import treewright as tw
from tables import mixed

pytestmark = pytest.mark.slow
R = np.random.default_rng


def is_inside(band, truth):
    return (band[:, 0] <= truth) & (truth <= band[:, 1])


@pytest.mark.parametrize("slope", [0, 10])
def test_the_width_follows_each_rows_noise(slope):
    """Whether or not the noisy rows can be told by their answers."""

    def rows(seed):
        x = R(seed).uniform(-1, 1, (3000, 8))
        return x, slope * x[:, 1] + np.where(x[:, 0] > 0.5, 4, 0.5) * R(seed + 9).normal(size=3000)

    (x, y), (new, truth) = rows(0), rows(1)
    covered, is_noisy = is_inside(tw.boost(x, y).predict_interval(new, 0.9), truth), new[:, 0] > 0.5
    assert [covered[is_noisy].mean(), covered[~is_noisy].mean()] == pytest.approx(
        [0.9] * 2, abs=0.07
    )


def test_quantiles_never_cross_and_are_saved():
    data, new = mixed(400, 1, gaps=0.1), mixed(300, 2, gaps=0.1)
    fit = tw.boost("y ~ .", data)
    quantiles = fit.predict_quantiles(new, np.linspace(0, 1, 21))
    assert (np.diff(quantiles) >= 0).all() and np.isfinite(quantiles).all()
    assert_allclose(fit.predict_interval(new, 0.8), quantiles[:, [2, 18]])
    assert_array_equal(
        pickle.loads(pickle.dumps(fit)).predict_interval(new), fit.predict_interval(new)
    )
    assert fit.predict_interval(new[:0]).shape == (0, 2)


def test_with_groups_it_covers_new_groups():
    def rows(n, seed):
        trait, who = R(seed).normal(size=n), np.arange(n).repeat(8)
        y = (trait + R(seed + 1).normal(size=n))[who] + R(seed + 2).normal(0, 0.2, 8 * n)
        return pd.DataFrame({"id": who, "trait": trait[who], "y": y})

    new, fit = rows(1000, 5), tw.boost("y ~ .", rows(200, 0), groups="id")
    assert is_inside(fit.predict_interval(new, 0.9), new.y).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_counts_get_no_interval_below_zero_also_from_a_sparse_matrix(loss):
    x = sparse.random(2400, 60, 0.2, "csr", rng=0)
    y = R(0).poisson(0.5 + 20 * x[:, 0].toarray()[:, 0])
    band = tw.boost(x[:1200], y[:1200], loss=loss).predict_interval(x[1200:], 0.9)
    assert band.min() == 0 and is_inside(band, y[1200:]).mean() > 0.87


@pytest.mark.parametrize("y", [np.full(30, 7.0), np.arange(5.0), np.r_[1e9, np.zeros(29)]])
def test_a_tiny_table_gets_finite_intervals(y):
    x = R(0).normal(size=(len(y), 2))
    band = tw.boost(x, y).predict_interval(x)
    assert np.isfinite(band).all() and is_inside(band, y).mean() >= 0.6


@pytest.mark.parametrize(
    ("classes", "keywords", "words"),
    [
        (0, {"n_trees": 3}, "without n_trees"),
        (2, {}, "is for regression"),
        (0, {"exposure": np.ones(60), "loss": "squared"}, "without an exposure"),
    ],
)
def test_a_model_that_has_none_says_what_would(classes, keywords, words):
    data = mixed(60, 1, classes)
    with pytest.raises(ValueError, match=words):
        tw.boost("y ~ .", data, **keywords).predict_interval(data)


def test_a_single_tree_says_what_would():
    data = mixed(60, 1)
    with pytest.raises(ValueError, match="use forest, bart, or boost"):
        tw.cart("y ~ .", data).predict_interval(data)
