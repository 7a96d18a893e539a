"""Self-tuning on rows that belong together, and on responses that could derail it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

import treewright as tw
from treewright._holdout import sampling

pytestmark = pytest.mark.slow
R = np.random.default_rng


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def patients(n, seed):
    """Six visits each. The outcome and four traits are the patient's."""
    rng = R(seed)
    traits, who = rng.normal(size=(n, 4)), np.arange(n).repeat(6)
    table = pd.DataFrame(np.c_[traits[who], rng.normal(size=(6 * n, 2))]).add_prefix("x")
    return table.assign(id=who, y=(rng.random(n) < expit(1.5 * traits[:, 0]))[who])


@pytest.mark.parametrize("weights", [R(1).uniform(1, 3, 200), R(1).integers(1, 90, 200)])
def test_a_weighted_panel_of_noise_is_not_memorised(weights):
    x = {"state": np.repeat([f"s{i}" for i in range(50)], 4), "year": np.tile(list("abcd"), 50)}
    assert tw.boost(x, R(0).normal(size=200), weights=weights).summary().validation_loss > 0.7


@pytest.mark.parametrize("keywords", [{}, {"validation": 0.3}])
@pytest.mark.parametrize("copies", [2, 10])
def test_copies_of_a_row_are_held_out_together(copies, keywords):
    x, new = R(0).normal(size=(800, 6)), R(1).normal(size=(4000, 6))
    y, truth = (R(2).random(len(each)) < expit(each[:, 0] + each[:, 1] / 2) for each in (x, new))
    fit = tw.boost(x.repeat(copies, axis=0), y.repeat(copies), **keywords)
    real = tw.try_tree(fit, new, truth).log_loss
    assert real < 0.64 and fit.summary().validation_loss == pytest.approx(real, abs=0.06)
    assert "copies kept together" in str(fit)


def test_cross_validation_holds_copies_out_together_too():
    x, y = R(0).normal(size=(200, 3)).repeat(3, axis=0), R(1).normal(size=200).repeat(3)
    keywords = {"cp": 0, "min_samples_split": 2, "min_samples_leaf": 1}
    assert tw.cross_validate(tw.cart, x, y, seed=1, **keywords).mean > 1
    sizes = tw.cart(x, y, **keywords).cross_validate(x, truth=y, seed=1)
    assert sizes.best().n_leaves == 1


def test_with_groups_it_is_tuned_for_new_groups_and_says_so():
    train, new = patients(500, 2), patients(1000, 3)
    with warnings.catch_warnings(action="error"):
        fit = tw.boost("y ~ .", train, groups="id")
    real = tw.try_tree(fit, new).log_loss
    assert real < 0.64 and fit.summary().validation_loss == pytest.approx(real, abs=0.08)
    assert "folds of new groups" in str(fit) and "id" not in fit.predictors
    by_array = tw.boost("y ~ . - id", train, groups=train.id.to_numpy())
    for again in by_array, tw.boost("y ~ .", train, **fit.settings):
        assert_array_equal(again.predict_proba(new), fit.predict_proba(new))
    plain = tw.boost("y ~ .", train, groups="id", n_trees=200, validation=0.3, seed=1)
    assert plain.validation_curve[-1] > 0.69 and "share of new groups" in str(plain)


def test_a_tree_is_pruned_for_new_groups():
    train = patients(150, 2)
    fit = tw.cart("y ~ . - id", train, cp=0)
    grouped = fit.cross_validate(train, seed=1, groups="id")
    assert grouped.best().n_leaves < 5 < fit.cross_validate(train, seed=1).best().n_leaves
    assert "on new groups" in str(grouped)


@pytest.mark.parametrize("as_name", [False, True])
def test_an_outer_cross_validation_passes_on_its_groups(as_name):
    train = patients(150, 2)
    groups = "id" if as_name else train.id.to_numpy()
    assert tw.cross_validate(tw.boost, "y ~ . - id", train, 3, groups, seed=1).mean < 0.69


def test_unnamed_groups_get_one_message_and_independent_rows_none():
    with pytest.warns(UserWarning, match="rests on recognising them.*groups=") as said:
        tw.boost("y ~ . - id", patients(150, 2))
    assert len(said) == 1
    rng = R(0)
    shop, x = rng.integers(60, size=900), rng.normal(size=900)
    table = {"shop": pd.Categorical(shop), "x": x, "size": x.round(1), "flag": x > 0}
    with warnings.catch_warnings(action="error"):
        tw.boost(table, 3 * rng.normal(size=60)[shop] + x + rng.normal(size=900))


def test_a_panel_is_known_by_its_years():
    who, year = np.divmod(np.arange(1200), 30)
    table = {"country": pd.Categorical(who), "region": pd.Categorical(who % 5), "year": year}
    with pytest.warns(UserWarning, match="share a value of 'country'"):
        tw.boost(table, 3 * R(0).normal(size=40)[who] + year / 10 + R(1).normal(size=1200))


def test_with_time_it_judges_on_later_rows_and_learns_from_them_all():
    rng = R(0)
    day, x = np.arange(1500), rng.normal(size=1500)
    table = pd.DataFrame({"day": day, "x": x, "y": x + np.cumsum(rng.normal(0, 0.1, 1500))})
    timed, shuffled = tw.boost("y ~ .", table, time="day"), tw.boost("y ~ .", table)
    assert timed.summary().validation_loss > 4 * shuffled.summary().validation_loss
    assert "later rows" in str(timed) and "random folds" in str(shuffled)
    assert timed.n_rows == 1500 and timed.settings["time"] == "day"
    as_text = (np.datetime64("2020-01-01") + day).astype(str)
    assert_array_equal(tw.boost("y ~ .", table, time=as_text).predict(table), timed.predict(table))
    assert "later rows" in str(tw.tune(tw.boost, "y ~ x", table, folds=2, time="day", l2=[1]).best)
    with pytest.raises(ValueError, match="time cannot go with groups"):
        tw.boost("y ~ .", table, time="day", groups=day // 9)
    with pytest.raises(ValueError, match="time is missing in 1 rows"):
        tw.boost("y ~ .", table, time=np.r_[np.nan, day[1:]])


@pytest.mark.parametrize("n_wild", [15, 75])
def test_wild_responses_do_not_decide_what_huber_learns(n_wild):
    x, new = R(4).normal(size=(1500, 5)), R(5).normal(size=(3000, 5))
    mean, truth = (3 * z[:, 0] + 2 * np.sin(2 * z[:, 1]) + 2 * (z[:, 2] > 0) for z in (x, new))
    y = np.where(np.arange(1500) < n_wild, 99999, mean + R(6).normal(size=1500))
    assert rmse(tw.boost(x, y, loss="huber").predict(new), truth) < 0.9


@pytest.mark.parametrize("max_rows", [60_000, 500])
@pytest.mark.parametrize("n_wild", [1, 5])
def test_nor_what_squared_loss_learns(n_wild, max_rows, monkeypatch):
    """Even if the sample for tuning has missed them."""
    monkeypatch.setattr(sampling, "MAX_ROWS", max_rows)
    monkeypatch.setattr(sampling, "MIN_RARE_ROWS", 1)
    x = R(0).normal(size=(5000, 5))
    y = np.where(
        np.arange(5000) < n_wild, 99999, 10 * x[:, 0] + 5 * x[:, 1] + R(1).normal(size=5000)
    )
    fit = tw.boost(x, y)
    high, low = (fit.predict(np.c_[np.full(5000, at), x[:, 1:]]) for at in (1, -1))
    assert np.median(high - low) == pytest.approx(20, abs=2)
    assert fit.predict(x).mean() == pytest.approx(y.mean(), rel=1e-3)
    assert_array_equal(tw.boost(x, y, **fit.settings).predict(x), fit.predict(x))


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_nor_what_a_model_of_logs_learns(loss):
    x, new = R(0).normal(size=(600, 4)), R(1).normal(size=(2000, 4))
    y = np.r_[99999, R(2).poisson(np.exp(0.7 * x[1:, 0] + 1)) + 0.5]
    fit = tw.boost(x, y, loss=loss)
    assert np.corrcoef(np.log(fit.predict(new)), new[:, 0])[0, 1] > 0.93
    assert fit.settings["clip"][1] < 99 and fit.predict(x).sum() == pytest.approx(y.sum(), rel=1e-4)


def test_large_responses_that_can_be_predicted_are_no_outliers():
    x = R(0).uniform(size=(2000, 3))
    y = np.where(x[:, 0] > 0.99, 5000, 100) + R(1).normal(size=2000)
    assert tw.boost(x, y).predict([[0.997, 0.5, 0.5]])[0] == pytest.approx(5000, rel=0.1)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_nor_are_rare_events_among_zeros(noise):
    x = R(0).normal(size=(8000, 3))
    chance = np.where(x[:, 0] > 1.3, 0.07, 0.001)
    fit = tw.boost(x, (R(1).random(8000) < chance) + noise * R(2).normal(size=8000))
    assert fit.predict(x[x[:, 0] > 1.5]).mean() > 0.04


@pytest.mark.parametrize("n_trees", [None, 300])
def test_hubers_scale_follows_the_errors(n_trees):
    x, new = R(6).normal(size=(1500, 4)), R(7).normal(size=(3000, 4))
    mean, truth = (100 * (z[:, 0] > 0) + 60 * (z[:, 1] > 0) + 3 * z[:, 2] for z in (x, new))
    y = mean + R(8).normal(size=1500) + 60 * (R(9).random(1500) < 0.08)
    fit = tw.boost(x, y, loss="huber", n_trees=n_trees, max_leaves=5)
    assert np.abs(fit.predict(new) - truth).mean() < 2 and fit.settings["delta"] < 3


def test_a_faint_signal_is_sought_in_more_rows(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS", 2000)
    x = R(1).normal(size=(60_000, 4))
    mean = 0.04 * x[:, 0] + 0.03 * x[:, 1]
    assert rmse(tw.boost(x, mean + R(2).normal(size=60_000)).predict(x), mean) < 0.6 * mean.std()


@pytest.mark.parametrize("loss", ["tweedie", "gamma", "poisson"])
def test_a_model_of_the_mean_gives_back_its_total(loss):
    rng = R(1)
    x, years = rng.normal(size=(4000, 6)), rng.uniform(0.2, 1, 4000)
    claims = rng.poisson(0.2 * np.exp(0.6 * x[:, 0]) * years) + (loss == "gamma")
    cost = claims * rng.lognormal(7, 1.5, 4000)
    fit = tw.boost(x, cost, exposure=years, loss=loss)
    assert fit.predict(x) @ years == pytest.approx(cost.sum(), rel=1e-4)
    assert_array_equal(tw.boost(x, cost, exposure=years, **fit.settings).predict(x), fit.predict(x))
