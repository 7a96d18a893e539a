import math

import numpy as np
import pytest
from scipy import signal, stats

import treewright as tw
from tables import friedman, mixed
from treewright._data.training import prepare
from treewright._learners.noise_prior import chi_squared_quantile, sigma_scale
from treewright._statistics.convergence import effective_size, r_hat


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.9])
def test_effective_size_of_an_autoregression(correlation):
    noise = np.random.default_rng(0).normal(size=(4, 10_000))
    chains = signal.lfilter([1], [1, -correlation], noise)
    expected = chains.size * (1 - correlation) / (1 + correlation)
    assert effective_size(chains) == pytest.approx(expected, rel=0.12)
    assert r_hat(chains) < 1.01


def test_r_hat_sees_location_spread_and_drift():
    chains = np.random.default_rng(0).normal(size=(2, 1000))
    assert r_hat(chains + np.array([[0], [2]])) > 1.3
    assert r_hat(chains * [[1], [5]]) > 1.2
    assert r_hat(chains[:1] + np.linspace(0, 4, 1000)) > 1.3


@pytest.mark.parametrize("trace", [np.ones((2, 50)), np.array([[1.0, 2, 3]])])
def test_a_trace_that_says_nothing(trace):
    assert math.isnan(r_hat(trace))
    assert math.isnan(effective_size(trace))


def test_the_report_says_when_chains_disagree():
    x, y = friedman(1000)
    hasty = tw.bart(x, y, n_trees=20, burn_in=0, thin=1, n_draws=50, seed=0).summary()
    assert hasty.chains_disagree
    assert "The chains disagree" in str(hasty)
    settled = tw.bart("y ~ .", mixed(100, 0), n_trees=20, thin=3, seed=0).summary()
    assert not settled.chains_disagree
    assert "disagree" not in str(settled)
    assert settled.sigma_interval[0] < settled.sigma < settled.sigma_interval[1]
    assert all(0 < share < 1 for share in settled.acceptance.values())
    for words in "Sigma", "grow", "prune", "change", "R-hat", "Effective sample size":
        assert words in str(settled)


@pytest.mark.parametrize("df", [0.5, 3, 10, 1e6])
@pytest.mark.parametrize("probability", [0.01, 0.1, 0.75])
def test_chi_squared_quantile(probability, df):
    expected = stats.chi2.ppf(probability, df)
    assert chi_squared_quantile(probability, df) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("rows", "is_linear"), [(200, True), (8, False)])
def test_the_guess_of_sigma(rows, is_linear):
    x, y = friedman(rows)
    guess = y.std(ddof=1)
    if is_linear:
        guess = math.sqrt(np.linalg.lstsq(x.assign(one=1), y)[1][0] / (rows - 11))
    scale = sigma_scale(prepare(x, y, None, None).training, None, 3, 0.9) * np.ptp(y)
    assert stats.chi2.sf(3 * scale**2 / guess**2, 3) == pytest.approx(0.9, abs=1e-4)
