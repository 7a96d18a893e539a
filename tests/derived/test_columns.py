"""The values of each kind of derived column."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from derived.recipes import fitted, table
from treewright._data.training import prepare
from treewright._learners.boosting.derive import lookups
from treewright._learners.boosting.derive.columns import Maker
from treewright._settings.derive import Recipe


def values_of(model, data):
    schema = model._fitted.schema
    return dict(zip(model.derived, schema.derivation.values(schema.code(data), 2), strict=True))


def usable(column):
    values = column.to_numpy()
    sizes = np.abs(values)
    return np.where((sizes == 0) | ((sizes >= 1e-150) & (sizes <= 1e150)), values, np.nan)


def test_arithmetic_is_missing_for_gaps_infinities_and_division_by_zero():
    rows = table(700, 2, is_odd=True)
    found, (a, b, c) = values_of(fitted()[0], rows), (usable(rows[name]) for name in "abc")
    assert_array_equal(found["a + b"], a + b)
    assert_array_equal(found["a - c"], a - c)
    assert_array_equal(found["b * c"], b * c)
    assert_array_equal(found["a / b"], a / np.where(b == 0, np.nan, b))


def test_a_weighted_sum_takes_the_median_for_a_gap():
    (model, data), rows = fitted(), table(700, 2, is_odd=True)
    medians = {x: np.nanquantile(usable(data[x]), 0.5, method="higher") for x in "abc"}
    a, b, c = (np.nan_to_num(usable(rows[name]), nan=medians[name]) for name in "abc")
    assert_array_equal(values_of(model, rows)["2.5 c + a - 0.37 b"], a + -0.37 * b + 2.5 * c)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Australia/Lord_Howe", "+05:30"])
def test_calendar_parts_are_those_of_the_columns_own_clock(zone):
    seconds = np.random.default_rng(0).integers(-2 * 10**9, 4 * 10**9, 3000)
    times = pd.Series(seconds.astype("M8[s]"))
    times = times if zone is None else times.dt.tz_localize("UTC").dt.tz_convert(zone)
    times[::50] = pd.NaT
    clock = times.dt
    expected = {
        "weekday": clock.day_of_week,
        "hour": clock.hour,
        "timeofday": (3600 * clock.hour + 60 * clock.minute + clock.second) / 3600,
        "month": clock.month,
        "yearday": clock.day_of_year,
    }
    data = pd.DataFrame({"t": times, "y": seconds % 7})
    model = tw.boost("y ~ t", data, n_trees=1, derive=[{part: ["t"]} for part in expected])
    found = values_of(model, data)
    for part, values in expected.items():
        assert_array_equal(found[f"{part}(t)"], values)


def test_means_and_counts_by_level_and_for_unseen_levels():
    data = {"f": [*"aaabbc", None], "g": [*"xxyxxx", "x"], "y": [1.0, 2, 6, 4, 5, 9, 1]}
    model = tw.boost("y ~ .", data, n_trees=1, derive=[{"mean": ["f", "g"]}, {"count": ["f"]}])
    found = values_of(model, {"f": [*"abbz", None], "g": [*"xxyxx"]})
    # Each mean counts the overall one, 4, as two more rows.
    assert_allclose(found["mean by (f, g)"], [11 / 4, 17 / 4, 4, 4, 4], atol=0.005)
    assert found["count by f"].tolist() == [3, 2, 2, 0, 0]


@pytest.mark.parametrize("design", ["neither", "groups", "time"])
def test_a_training_row_sees_only_earlier_rows_of_other_groups(design):
    rng = np.random.default_rng(1)
    data = {"f": rng.choice([*"abcde"], 120), "y": rng.normal(size=120) * 3 + 10}
    key, weights = rng.integers(25, size=120), rng.uniform(0.5, 2, 120)
    prepared = prepare(
        "y ~ f", data, None, weights, **({design: key} if design != "neither" else {})
    )
    maker = Maker(prepared.schema, prepared.training, 5)
    order, target = lookups.Order.of(prepared.training, 5), maker.target(None)
    turns = np.empty(120)
    turns[order.rows] = order.turns
    if design != "neither":
        assert_array_equal(turns[:, None] == turns, key[:, None] == key)
    is_alike = data["f"][:, None] == data["f"]
    seen = (is_alike & (turns < turns[:, None])) * weights / weights.mean()
    expected = target.centre + target.spread * (seen @ target.scores) / (seen.sum(axis=1) + 2)
    assert_allclose(maker.make(Recipe("mean", (0,))).own_values, expected, atol=0.003)
    others = (is_alike & (turns != turns[:, None])).sum(axis=1)
    assert_array_equal(maker.make(Recipe("count", (0,))).own_values, others)


def test_a_lookup_keeps_its_commonest_keys(monkeypatch):
    monkeypatch.setattr(lookups, "MAX_KEYS", 2)
    data = {"f": [*"abbcccdd", "d", "d"], "y": np.arange(10.0)}
    model = tw.boost("y ~ f", data, n_trees=1, derive=[{"count": ["f"]}])
    assert values_of(model, {"f": [*"abcd"]})["count by f"].tolist() == [0, 0, 3, 4]


@pytest.mark.parametrize("most", [200_000, 700])
def test_means_of_an_identifier_do_not_give_the_response_away(monkeypatch, most):
    monkeypatch.setattr("treewright._learners.boosting.derive.growth.MAX_ROWS", most)
    monkeypatch.setattr("treewright._holdout.sampling.MIN_RARE_ROWS", 1)
    rng = np.random.default_rng(2)
    ids = {name: [f"k{each}" for each in rng.integers(45, size=2000)] for name in "fg"}
    data = pl.DataFrame(ids | {"y": rng.normal(size=2000)})
    model = tw.boost("y ~ .", data, n_trees=30, max_leaves=2, derive=[{"mean": ["f", "g"]}])
    assert math.isclose(model.train_curve[-1], data["y"].var(), rel_tol=0.05)
