"""Wild responses, many levels, rare gaps and rows in a pattern."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from treewright._data.training import prepare
from treewright._learners.missing_codes import rows_with_codes
from treewright._learners.noise_prior import sigma_scale

QUICK = {"n_trees": 30, "n_draws": 100, "burn_in": 100, "thin": 1, "seed": 0}


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def line(rows):
    rng = np.random.default_rng(0)
    x = rng.random((rows, 3))
    return x, 10 * x[:, 0] + rng.normal(0, 0.3, rows)


def wild(x, y):
    return np.flatnonzero(rows_with_codes(prepare(x, y, None, None).training, 1)).tolist()


@pytest.mark.parametrize(
    "values", [[1e5], [-999], [1e3, 1e9, -1e5], [9999] * 5, [99999] * 60, [9.96921e36]]
)
def test_wild_responses_cost_the_other_rows_little(values):
    x, y = line(500)
    clean = tw.bart(x, y, **QUICK)
    y[: len(values)] = values
    with pytest.warns(UserWarning, match=f"{len(values)} of 500 rows are left out"):
        model = pickle.loads(pickle.dumps(tw.bart(x, y, **QUICK)))
    assert (model.n_rows, model.n_dropped) == (500 - len(values), len(values))
    assert "without a response" not in str(model)
    assert rmse(model.predict(x), 10 * x[:, 0]) < 1.3 * rmse(clean.predict(x), 10 * x[:, 0])
    assert f"Wild responses:  {len(values)} left out" in str(model)
    assert "Wild" not in str(clean)
    assert tw.bart(x, y, **QUICK, drop_wild=False).summary().n_wild == 0


@pytest.mark.parametrize("rows", [30, 300, 3000])
def test_a_long_tail_is_not_wild(rows):
    x, rng = line(rows)[0], np.random.default_rng(1)
    claims = np.where(np.arange(rows) == 0, 1e4, 0)
    for y in rng.lognormal(0, 1.5, rows), rng.pareto(2, rows), rng.poisson(0.02, rows), claims:
        assert wild(x, y) == []


@pytest.mark.parametrize("routine", [0, 50])
def test_rare_large_claims_are_kept(routine):
    x = line(1000)[0]
    for rng in map(np.random.default_rng, range(200)):
        claims = (rng.random(1000) < 0.005) * rng.lognormal(9, rng.uniform(0.5, 2), 1000)
        assert wild(x, (rng.gamma(2, routine, 1000) + claims).round(2)) == []
    assert wild(x, np.r_[1e5, 300, 20, np.zeros(997)]) == []
    assert wild(x, np.r_[99999, 300, 20, np.zeros(997)]) == [0]


def test_large_responses_that_the_predictors_explain_are_not_wild():
    x, y = line(1000)
    assert wild(x, np.where(x[:, 1] > 0.994, 9999, y)) == []
    assert wild(x, np.where(np.abs(x[:, 1] - 0.5) > 0.496, 9999, y)) == []
    corner = np.argsort(np.minimum(x[:, 1], x[:, 2]))[-12:]
    assert wild(x, np.where(np.isin(np.arange(1000), corner), 9999, y)) == []
    is_palace = np.arange(1000) < 3
    prices = np.where(is_palace, 1e4, y)
    assert wild({"kind": np.where(is_palace, "palace", "house")}, prices) == []
    assert wild({"kind": ["flat", "house"] * 500}, prices) == [0, 1, 2]


def test_large_responses_at_both_ends_of_a_predictor_are_learnt():
    x = np.random.default_rng(0).uniform(size=(1000, 3))
    is_large = np.abs(x[:, 0] - 0.5) > 0.496
    y = np.where(is_large, 3000, 100) + 20 * np.random.default_rng(1).normal(size=1000)
    model = tw.bart(x, y, **QUICK | {"informed": True})
    assert model.n_dropped == 0 and model.predict(x[is_large]).mean() > 2000


@pytest.mark.slow
@pytest.mark.parametrize(("levels", "rows_each"), [(300, 9), (4096, 4), (10_000, 2)])
def test_any_number_of_equal_levels_is_learnt(levels, rows_each):
    store = np.arange(levels).repeat(rows_each)
    data = {"store": store, "y": np.random.default_rng(0).normal(size=levels)[store]}
    model = tw.bart("y ~ factor(store)", data, burn_in=150, thin=1, n_draws=20, n_chains=1, seed=0)
    assert rmse(model.predict(data), data["y"]) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("levels", [30, 300])
def test_a_factor_of_noise_costs_little(levels):
    rng = np.random.default_rng(4)
    x = pd.DataFrame(rng.random((2000, 5)), columns=list("abcde"))
    mean = (2 * np.sin(3 * x.a) + 2 * x.b * x.c + x.d).to_numpy()
    y, noisy = mean + rng.normal(size=2000), x.assign(zip=rng.integers(levels, size=2000))
    plain, wide = (
        rmse(tw.bart(t[:1000], y[:1000], n_draws=300, thin=1, seed=1).predict(t), mean)
        for t in (x, noisy.astype({"zip": "category"}))
    )
    assert wide < 1.15 * plain


def test_two_rows_do_not_decide_for_all_that_miss_a_value():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    y = x[:, 0] + rng.normal(size=600) / 2
    x[np.argsort(y)[-2:], 0] = np.nan
    assert abs(tw.bart(x, y, **QUICK).predict(x * [np.nan, 1, 1]).mean()) < 0.7


def test_the_guess_of_sigma_does_not_depend_on_the_order_of_the_rows():
    x, y = line(20_000)
    y += np.arange(20_000) % 2 * np.random.default_rng(1).normal(0, 3, 20_000)
    order = np.random.default_rng(2).permutation(20_000)
    alternating, shuffled = (
        sigma_scale(prepare(x[rows], y[rows], None, None).training, None, 3, 0.9)
        for rows in (slice(None), order)
    )
    assert alternating == pytest.approx(shuffled, rel=0.05)


def test_shuffling_the_rows_leaves_loss_and_coverage_alone():
    x, y = line(4000)
    x[:, 2] = np.arange(4000) % 2
    y += x[:, 2] * np.random.default_rng(1).normal(0, 3, 4000)
    found = []
    for rows in np.arange(2000), np.random.default_rng(2).permutation(2000):
        model = tw.bart(x[rows], y[rows], **QUICK)
        low, high = model.predict_interval(x[2000:], 0.9).T
        covered = np.mean((low < y[2000:]) & (y[2000:] < high))
        found.append([rmse(model.predict(x[2000:]), y[2000:]), covered])
    assert found[0] == pytest.approx(found[1], rel=0.02)
