"""The parts of a date in a formula are those that pandas gives, here and in every export."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz

import treewright as tw
from export.systems import assert_same, each_system, in_sqlite_by_default

PARTS = {"weekday": "day_of_week", "hour": "hour", "month": "month", "yearday": "day_of_year"}
ALL_PARTS = " + ".join(f"{part}(t)" for part in PARTS)
FULL = {"cp": 0, "min_samples_split": 2, "min_samples_leaf": 1, "max_depth": None}
ZONES = [None, "UTC", "Europe/Paris", "Australia/Lord_Howe", "-03:30"]


def moments(zone, n_rows=300):
    """Over two centuries, with the last instants before leap days, new years and summer times."""
    drawn = np.random.default_rng(0).integers(-2 * 10**15, 4 * 10**15, n_rows).astype("M8[us]")
    edges = ["1900-03-01", "1970-01-01", "2000-03-01", "2024-03-31T01", "2025-01-01", "2100-03-01"]
    edges = np.array(edges, "M8[us]")
    times = pd.Series(np.r_[drawn, edges, edges - np.timedelta64(1, "us"), np.array(["NaT"], "M8")])
    return times if zone is None else times.dt.tz_localize("UTC").dt.tz_convert(zone)


def by_pandas(times):
    return pd.DataFrame({f"{part}(t)": getattr(times.dt, own) for part, own in PARTS.items()})


def coded(fit, data):
    return np.column_stack(list(fit._fitted.schema.code(data).columns))


@pytest.mark.parametrize("zone", ZONES)
def test_the_parts_are_those_of_the_columns_clock(zone):
    times = moments(zone)
    data, expected = pd.DataFrame({"t": times, "y": np.arange(len(times))}), by_pandas(times)
    forms = [data, pa.table(data), data.astype(object)]
    for form in forms if zone == "-03:30" else [*forms, pl.from_pandas(data)]:
        fit = pickle.loads(pickle.dumps(tw.cart(f"y ~ {ALL_PARTS}", form)))
        np.testing.assert_array_equal(coded(fit, form), expected)
    reader = fit._fitted.schema.row_reader
    for spell in (lambda time: time, pd.Timestamp.to_pydatetime, pd.Timestamp.isoformat):
        rows = [reader.read({"t": spell(time)}) for time in times[-30:-1]]
        np.testing.assert_array_equal(rows, expected[-30:-1])
    if zone is not None:
        elsewhere = {"t": times.dt.tz_convert("Asia/Tokyo")}
        np.testing.assert_array_equal(coded(fit, elsewhere), expected)


@pytest.mark.parametrize("learner", [tw.tree, tw.cart, tw.c45, tw.forest, tw.boost, tw.bart])
def test_a_learner_fits_them_as_it_fits_such_columns(learner):
    times = moments("Europe/Paris")
    y, parts = (times.dt.hour > 8) & (times.dt.day_of_week < 5), by_pandas(times)
    few = {tw.forest: {"n_trees": 3}, tw.boost: {"n_trees": 3}, tw.bart: {"n_trees": 3, "thin": 1}}
    settings = few[learner] | {"seed": 1} if learner in few else {}
    fit = learner(f"y ~ {ALL_PARTS}", {"t": times, "y": y}, **settings)
    plain = learner(parts, y.rename("y"), **settings)
    np.testing.assert_array_equal(fit.predict_proba({"t": times}), plain.predict_proba(parts))
    assert str(fit) == str(plain)


@each_system()
@pytest.mark.parametrize("zone", [None, "UTC", "Australia/Lord_Howe"])
@pytest.mark.parametrize("part", PARTS)
def test_an_exported_tree_finds_every_value(system, zone, part):
    if system is in_sqlite_by_default and zone is not None:
        pytest.skip("a zoned time needs dialect='sqlite'")
    times = moments(zone, 30)
    fit = tw.cart(f"y ~ {part}(t)", {"t": times, "y": getattr(times.dt, PARTS[part])}, **FULL)
    assert_same(system, fit, pd.DataFrame({"t": times}))


@each_system(without=[in_sqlite_by_default])
@pytest.mark.parametrize("zone", [None, "-03:30", "Europe/Paris"])
def test_an_exported_ensemble_with_the_time_itself(system, zone):
    times = moments(zone, 100)
    data = pd.DataFrame({"t": times, "y": (by_pandas(times).sum(axis=1) % 3 > 0)})
    fit = tw.boost(f"y ~ t + {ALL_PARTS}", data, n_trees=3, learning_rate=1, min_samples_leaf=2)
    assert_same(system, fit, data.assign(t=times if zone is None else times.dt.tz_convert("UTC")))


@each_system()
def test_dates_and_times_of_day(system):
    days = [dt.date(2024, 2, 1) + dt.timedelta(step) for step in range(48)]
    clocks = [dt.time(step // 2, 59, 59, 999_999) for step in range(48)]
    data = {"d": days, "c": clocks, "y": [day.weekday() for day in days], "h": np.arange(48) // 2}
    for formula, truth in (("y ~ weekday(d)", "y"), ("h ~ hour(c)", "h")):
        fit = tw.cart(formula, data, **FULL)
        assert fit.predict(data).tolist() == list(data[truth])
        assert_same(system, fit, data)


@each_system(without=[in_sqlite_by_default])
@pytest.mark.parametrize("zone", [None, "Australia/Lord_Howe"])
def test_the_time_of_day_is_in_hours(system, zone):
    times = moments(zone, 30)
    hours = (3600 * times.dt.hour + 60 * times.dt.minute + times.dt.second) / 3600
    data = pd.DataFrame({"t": times, "y": hours, "clock": times.dt.time.where(hours >= 0, None)})
    for column in ("t", "clock"):
        fit = tw.cart(f"y ~ timeofday({column})", data, **FULL)
        np.testing.assert_array_equal(coded(fit, data)[:, 0], hours)
        assert_same(system, fit, data)


def test_text_and_other_libraries_zones_are_read():
    times = moments(None)[:-1]
    fit = tw.cart("y ~ hour(t)", {"t": times.astype(str), "y": times.dt.hour}, **FULL)
    assert fit.predict({"t": times}).tolist() == times.dt.hour.tolist()
    noons = [dt.datetime(2024, month, 1, 12, tzinfo=tz.gettz("Europe/Paris")) for month in (1, 7)]
    fit = tw.cart("y ~ hour(t)", {"t": noons, "y": [0, 1]})
    assert coded(fit, {"t": noons}).tolist() == [[12], [12]]


def test_one_part_changes_without_the_others():
    times = pd.Series(pd.date_range("2024-01-01", periods=336, freq="h"))
    data = {"t": times, "y": 10.0 * (times.dt.day_of_week > 4) + (times.dt.hour > 11)}
    fit = tw.cart("y ~ weekday(t) + hour(t)", data, cp=0)
    assert fit.dependence(data, "weekday(t)").mean == pytest.approx([0.5] * 5 + [10.5] * 2)
    assert fit.dependence(data, ["weekday(t)", "hour(t)"]).mean.shape == (7, 24)
    rises = fit.permutation_importance(data, seed=0)
    assert rises["weekday(t)"] > 20 * rises["hour(t)"] > 0


OFFSETS = [dt.datetime.fromisoformat(f"2024-01-01T00:00+0{hour}:00") for hour in (1, 2)]


@pytest.mark.parametrize(
    ("formula", "column", "error", "words"),
    [
        ("y ~ month(t)", [1, 2], TypeError, r"month\(t\) needs dates, not numbers"),
        ("y ~ month(t)", [dt.time(1), dt.time(2)], TypeError, "not times of day"),
        ("y ~ month(t)", ["3/4/2024", "4/4/2024"], TypeError, "ISO 8601"),
        ("y ~ hour(t)", OFFSETS, ValueError, "one time zone"),
        ("hour(t) ~ y", OFFSETS, ValueError, "is for predictors"),
        ("y ~ minute(t)", OFFSETS, ValueError, "weekday"),
    ],
)
def test_mistakes_are_named(formula, column, error, words):
    with pytest.raises(error, match=words):
        tw.cart(formula, {"t": column, "y": [0, 1]})
