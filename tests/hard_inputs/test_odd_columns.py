"""Columns as users really hold them: identifiers, slips of spelling, recoded feeds, ISO text."""

import datetime as dt
import io
import warnings

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from learners import each_learner
from treewright.sklearn import SurvivalForest, SurvivalTree, TreeRegressor

N = 300
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, N))


def said(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return " | ".join(str(each.message) for each in caught)


def said_of(name, column):
    return said(lambda: tw.cart({"a": X, name: column}, Y, max_depth=0))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("customer", RNG.permutation(N) + 1000),
        ("patient", RNG.permutation(2 * N)[:N]),
        ("customer_id", RNG.integers(10**9, size=N)),
        ("PassengerId", np.arange(N, dtype=float)),
        ("account", [str(each) for each in range(N)]),
        ("account", [f"{each:09}" for each in RNG.integers(10**9, size=N)]),
        ("id", [f"{each}-A" for each in range(N)]),
    ],
)
def test_an_identifier_is_to_be_left_out_and_not_converted(name, column):
    message = said_of(name, column)
    assert f"{name!r} differs in nearly every row" in message
    assert "leave it out" in message and "convert" not in message


def test_an_identifier_in_a_frame_of_integers():
    frame = pd.DataFrame(np.c_[np.arange(N), np.arange(N) % 7], columns=["case", "size"])
    assert "'case' differs" in said(lambda: tw.cart(frame, Y))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("year", np.arange(1700, 1700 + N)),
        ("price", RNG.integers(10**6, size=N)),
        ("age", RNG.integers(90, size=N)),
        ("shop_id", RNG.integers(40, size=N)),
        ("lipid", RNG.normal(size=N)),
    ],
)
def test_measurements_and_times_are_no_identifiers(name, column):
    assert not said_of(name, column)


def test_amounts_as_text_are_still_to_be_converted():
    assert "convert it" in said_of("price", [str(each) for each in RNG.integers(10**6, size=N)])


def test_free_text_is_shown_a_route():
    assert "CountVectorizer" in said_of("note", [f"parcel {n} came a day late" for n in range(N)])


@pytest.mark.parametrize(("n_gaps", "is_warned"), [(30, False), (31, True)])
def test_tree_warns_past_a_tenth_of_the_rows(n_gaps, is_warned):
    column = np.where(np.arange(N) < n_gaps, np.nan, X)
    assert ("rows are dropped" in said(lambda: tw.tree({"a": column}, Y))) == is_warned


@pytest.mark.parametrize("form", [list, pd.Categorical])
@pytest.mark.parametrize("slip", ["Dead", "dead ", "", " "])
def test_an_event_spelt_otherwise(slip, form):
    clean = {"a": X, "t": np.abs(Y), "s": ["dead", "alive", "Alive"] * (N // 3)}
    dirty, formula = clean | {"s": form([slip, *clean["s"][1:]])}, "Surv(t, s == 'dead') ~ a"
    assert not said(lambda: tw.cart(formula, clean))
    assert repr(slip) in said(lambda: tw.cart(formula, dirty))
    assert repr(slip) in said(lambda: tw.try_tree(tw.cart(formula, clean), dirty))


def test_an_event_of_another_type_is_not_read_as_censored():
    data = {"a": X, "t": np.abs(Y), "s": np.arange(N) % 3}
    fit = tw.cart("Surv(t, s == 2) ~ a", data)
    with pytest.raises(ValueError, match="its own type"):
        tw.try_tree(fit, data | {"s": data["s"].astype(str)})


def test_groups_folds_and_strata_spelt_otherwise():
    data = {"a": X, "y": Y, "site": ["Leeds", "leeds", "York", "Hull", "Bath"] * (N // 5)}
    for call in (
        lambda: tw.cross_validate(tw.cart, "y ~ a", data, folds=2, groups="site"),
        lambda: tw.cross_validate(tw.cart, "y ~ a", data, folds=data["site"]),
        lambda: tw.divide_train_test(data, 0.5, groups="site"),
        lambda: tw.divide_train_test(data, 0.5, stratify="site"),
    ):
        assert "'Leeds' and 'leeds'" in said(call)


def test_lookalikes_are_found_among_thousands_of_levels():
    towns = [f"town{each % 1500}" for each in range(6000)] + ["Zug", "zug"]
    assert "'Zug' and 'zug'" in said(lambda: tw.cart({"town": towns}, np.zeros(len(towns))))


@each_learner()
def test_a_recoded_column(learner):
    shop = np.array(["north", "south", "east"])[np.arange(N) % 3]
    data = {"shop": shop, "same": np.full(N, "one")}
    fit = learner.fit_tiny(data, shop == "north")
    recoded = {"shop": np.char.add("s-", shop), "same": data["same"]}
    assert "'shop' holds only levels never seen" in said(lambda: fit.predict(recoded))
    assert "'shop' holds only levels never seen" in said(lambda: fit.predict_proba(recoded))
    for innocent in (
        {name: column[:10] for name, column in recoded.items()},
        recoded | {"shop": np.r_[recoded["shop"][1:], ["north"]]},
        data | {"same": np.full(N, "two")},
        data | {"shop": [None] * N},
    ):
        assert not said(lambda rows=innocent: fit.predict(rows))


STEPS = np.arange(40)
TIMES = {
    "days": pd.Series(pd.date_range("2024-03-01", periods=40)),
    "dates": pd.Series([dt.date(2024, 3, 1) + dt.timedelta(n) for n in range(40)]),
    "seconds": pd.Series(pd.date_range("2024-03-01", periods=40, freq="s")),
    "nanoseconds": pd.Series(pd.date_range("1970-01-02", periods=40, freq="7ns")),
    "zoned": pd.Series(pd.date_range("2024-03-30", periods=40, freq="h", tz="Europe/Paris")),
    "durations": pd.Series(pd.to_timedelta(STEPS * 5.5, "h")),
    "clock": pd.Series([dt.time(9, n) for n in range(40)]),
}


@pytest.mark.parametrize("name", TIMES)
def test_iso_text_is_read_as_the_time_that_it_spells(name):
    column = TIMES[name]
    fit = tw.cart({"t": column}, STEPS, cp=0, min_samples_split=2, min_samples_leaf=1)
    texts = [each.isoformat() for each in column]
    assert fit.predict({"t": texts}).tolist() == STEPS.tolist()
    assert [fit.predict_one({"t": text}) for text in texts] == STEPS.tolist()
    assert fit.predict({"t": ["", texts[3]]}).tolist() == [fit.predict_one([None]), 3]


@pytest.mark.parametrize(
    "column", [TIMES["zoned"], pd.period_range("2020-01", periods=40, freq="M")]
)
def test_times_come_back_from_a_csv_file(column):
    frame = pd.DataFrame({"t": column})
    fit = tw.cart(frame, STEPS, cp=0, min_samples_split=2, min_samples_leaf=1)
    assert fit.predict(pd.read_csv(io.StringIO(frame.to_csv()))).tolist() == STEPS.tolist()


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("days", "03/04/2024", "ISO 8601"),
        ("days", "2024-02-30", "no such time"),
        ("days", "2024-03-04T00:00Z", "without its offset"),
        ("zoned", "2024-03-30T12:00", "add its offset"),
        ("durations", "P1M", "ISO 8601"),
    ],
)
def test_text_that_could_mean_another_time_is_refused(name, text, remedy):
    with pytest.raises(TypeError, match=f"'t' must hold .* not text such as '{text}'.*{remedy}"):
        tw.cart({"t": TIMES[name]}, STEPS).predict_one({"t": text})


def test_text_that_is_named_as_the_time_is_a_predictor_of_dates():
    data = {"day": TIMES["days"], "y": STEPS}
    as_text, settings = data | {"day": data["day"].astype(str)}, {"time": "day", "n_trees": 3}
    fits = [tw.boost("y ~ .", each, min_samples_leaf=2, **settings) for each in (data, as_text)]
    assert fits[0]._fitted.schema == fits[1]._fitted.schema
    assert (fits[0].predict(data) == fits[1].predict(as_text)).all()


def test_a_label_of_another_type_is_quoted_as_it_was_given():
    fit = tw.cart({"a": ["no", "yes"] * 20}, STEPS % 2)
    with pytest.raises(TypeError, match="now holds True"):
        fit.predict_one({"a": True})


def test_a_batch_does_not_decide_whether_a_last_column_is_a_predictor():
    frame = pd.DataFrame({"column0": X, "column1": Y})
    fit = TreeRegressor().fit(frame, X)
    assert len(fit.predict(frame[:1].assign(column1=np.nan))) == 1
    fit = TreeRegressor().fit(frame.assign(column1=np.nan), X)
    assert (fit.predict(frame) == fit.predict(frame[["column0"]])).all()


@pytest.mark.parametrize("estimator", [SurvivalTree(), SurvivalForest(n_trees=5, random_state=0)])
def test_a_cumulative_hazard_is_finite_where_survival_ends(estimator):
    y = np.rec.fromarrays([np.ones(N, bool), np.exp(X + Y / 4)], names="e, t")
    fit, rows = estimator.fit(X[:, None], y), X[:, None]
    chances = fit.predict_survival_function(rows, return_array=True)
    hazards = fit.predict_cumulative_hazard_function(rows, return_array=True)
    assert (chances == 0).any() and np.isfinite(hazards).all()
    assert (np.diff(hazards) >= 0).all()
    assert np.exp(-hazards[chances > 0]) == pytest.approx(chances[chances > 0])


@pytest.mark.parametrize("keywords", [{"exposure": np.ones(N)}, {"criterion": "poisson"}])
def test_amounts_give_the_same_tree_in_any_unit(keywords):
    amounts = np.where(X > 0, 10, X > -1) * np.random.default_rng(1).gamma(5, 0.2, N)
    plain, small = (tw.cart({"a": X}, amounts * unit, **keywords) for unit in (1, 2**-12))
    rates = plain.predict({"a": [-2, -0.5, 1]})
    assert small.predict({"a": [-2, -0.5, 1]}) == pytest.approx(rates * 2**-12)
    assert 0 < rates[0] < 0.01 and rates[1:] == pytest.approx([1, 10], rel=0.15)
    assert tw.cart({"a": X}, amounts.round(), **keywords).settings["shrink"] == 1


def test_a_pooled_auc_that_base_rates_drive_is_warned_of():
    y = np.arange(50) < 15
    alone = tw.cross_validate(tw.cart, {"a": X[:50]}, y, folds=50, max_depth=0)
    assert "pooled AUC is 0.00, but 0.50" in said(lambda: alone.pooled)
    informed = tw.cross_validate(tw.cart, {"a": X}, X + Y / 2 > 0.5, seed=0)
    assert not said(lambda: informed.pooled)
