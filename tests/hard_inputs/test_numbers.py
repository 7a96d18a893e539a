"""Numbers at the edges of what doubles can hold."""

import pickle
import re
import sqlite3
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treewright as tw
from learners import each_learner, outputs
from tables import mixed, table

STEP = np.repeat(["low", "high"], 20)


@each_learner("numbers")
@pytest.mark.parametrize(
    "x",
    [
        np.arange(40) * 1e-10,
        1.7e9 + np.arange(40),
        np.repeat([1.0, np.nextafter(1.0, 2)], 20),
        np.repeat([0.0, 5e-324], 20),
        np.repeat([-np.inf, np.inf], 20),
        np.repeat([-np.inf, 3], 20),
        np.repeat([3, np.inf], 20),
        np.repeat([1.6e308, 1.7e308], 20),
    ],
    ids=["tiny", "offset", "adjacent", "subnormal", "infinite", "-inf", "inf", "huge"],
)
def test_distinct_doubles_are_separable(learner, x):
    fit = learner.fit_tiny({"x": x}, STEP)
    assert fit.predict({"x": x}).tolist() == STEP.tolist()
    assert [fit.predict_one([value]) for value in x] == STEP.tolist()
    if learner.has("single"):
        assert fit.n_leaves == 2
        assert "nan" not in str(fit)


@each_learner("single", "numbers")
@pytest.mark.parametrize(
    "pair", [(20240103, 20240104), (1.0, np.nextafter(1.0, 2)), (0.1234567, 0.1234568)]
)
def test_printed_rules_agree_with_predict(learner, pair):
    x = np.repeat(pair, 20)
    fit = learner.fit_tiny({"x": x}, STEP)
    for text in (str(fit), str(fit.rules())):
        conditions = re.findall(r"x ?(<=|>=|<|>) ?([\d.e+-]*\d).*?(low|high)", text)
        assert len(conditions) == 2
        for operator, threshold, label in conditions:
            chosen = pd.DataFrame({"x": x}).eval(f"x {operator} {threshold}", engine="python")
            assert chosen.tolist() == (label == STEP).tolist()
    database = sqlite3.connect(":memory:")
    pd.DataFrame({"x": x}).to_sql("rows", database)
    assert [row[0] for row in database.execute(f"SELECT {fit.to_sql()} FROM rows")] == list(STEP)
    database.close()


@each_learner("numbers")
@pytest.mark.parametrize("dtype", ["int64", "uint64", "datetime64[ns]", "object"])
def test_values_that_differ_only_beyond_doubles_are_refused(learner, dtype):
    x = np.repeat([2**60, 2**60 + 1], 20).astype(dtype)
    with pytest.raises(ValueError, match=r"'stamp'.*too close"):
        learner.fit({"stamp": x}, STEP)


@pytest.mark.parametrize(
    "x",
    [
        [2**64 + step for step in range(40)],
        [0.5] + [2**62 + step for step in range(39)],
        [Decimal(2**62 + step) for step in range(40)],
        pl.Series([2**62 + step for step in range(40)], dtype=pl.Int128),
    ],
    ids=["long", "mixed", "decimal", "int128"],
)
def test_wider_numbers_that_doubles_would_merge_are_refused(x):
    with pytest.raises(ValueError, match=r"'stamp'.*too close"):
        tw.tree({"stamp": x}, STEP)


def test_huge_labels_stay_exact():
    y = np.repeat(np.array([1, 2**63 + 1, 2**63 + 2], "u8"), 20)
    x = {"x": np.arange(60)}
    assert tw.tree(x, y, task="classification").predict(x).tolist() == y.tolist()


@each_learner()
@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2020-01-01", "2020-01-02"]),
        pd.to_datetime(["2020-01-01 10:30", "2020-01-01 11:00"]).tz_localize("Europe/Oslo"),
        pd.to_timedelta([1, 90], "h"),
        pd.period_range("2020-01", periods=2, freq="M"),
    ],
    ids=["dates", "zoned", "durations", "periods"],
)
def test_a_time_is_one_level_in_any_form(learner, times):
    plain = pd.DataFrame({"x": times.repeat(20), "y": STEP})
    declared = plain.astype({"x": "category"})
    for formula, data in (("y ~ factor(x)", plain), ("y ~ x", declared)):
        fit = learner.fit_tiny(formula, data)
        assert fit.predict(plain).tolist() == fit.predict(declared).tolist() == STEP.tolist()
        assert [fit.predict_one([time]) for time in times] == ["low", "high"]


@each_learner("numbers")
def test_large_integers_that_doubles_keep_apart_are_used(learner):
    x = {"stamp": np.repeat([2**60, 2**60 + 4096], 20)}
    assert learner.fit_tiny(x, STEP).predict(x).tolist() == STEP.tolist()


def splits(model):
    trees = [model] if hasattr(model, "nodes") else model.trees[:5]
    return [[(node.condition, node.n) for node in tree.nodes()] for tree in trees]


@pytest.mark.slow
@each_learner("regression")
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-40, 0), (2.0**40, 0), (1, 1e9)])
def test_the_scale_of_the_response_does_not_matter(learner, scale, shift):
    x = table("MASS/Boston")
    # In eighths, so that the shift itself loses nothing.
    y = (x.pop("medv") * 8).round() / 8
    plain, moved = learner.fit_tiny(x, y), learner.fit_tiny(x, y * scale + shift)
    if learner.name != "bart":
        assert splits(moved) == splits(plain)
    np.testing.assert_allclose((moved.predict(x) - shift) / scale, plain.predict(x), atol=1e-3)


@each_learner("single", "regression")
def test_ties_survive_the_rounding_of_a_shifted_response(learner):
    x = table("MASS/Boston")
    y = x.pop("medv")
    assert splits(learner.fit_tiny(x, y + 1e9)) == splits(learner.fit_tiny(x, y))


@each_learner("learns_gaps")
def test_infinity_is_not_missing(learner):
    x = {"x": np.repeat([-np.inf, 0, np.inf, np.nan], 20)}
    y = np.repeat(list("abcd"), 20)
    assert learner.fit_tiny(x, y).predict(x).tolist() == y.tolist()


@each_learner("learns_gaps")
@pytest.mark.parametrize("value", [7.0, "level"])
def test_a_column_that_is_constant_or_missing_can_decide(learner, value):
    x = {"x": [value] * 20 + [None] * 20}
    fit = learner.fit_tiny(x, STEP)
    for model in (fit, pickle.loads(pickle.dumps(fit))):
        assert model.predict(x).tolist() == STEP.tolist()


@each_learner("regression")
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_a_response_out_of_range_is_an_error(learner, value):
    data = mixed(50, 0)
    data.loc[3, "y"] = value
    with pytest.raises(ValueError, match="response 'y'"):
        learner.fit("y ~ .", data)


@each_learner("numbers")
def test_dates_are_ordered_values_in_any_unit(learner):
    days = pd.date_range("2024-01-01", periods=40)
    fit = learner.fit_tiny({"day": days}, STEP)
    for form in (days.as_unit("ns"), days.to_numpy("datetime64[D]"), [d.date() for d in days]):
        assert fit.predict({"day": form}).tolist() == STEP.tolist()
    assert fit.predict_one([days[-1]]) == "high"
    if learner.has("single"):
        assert re.search(r"day ?(< 2024-01-21|<= 2024-01-20)\b", str(fit))
    with pytest.raises(TypeError, match="'day' must hold dates"):
        fit.predict({"day": [1.0]})


@each_learner("numbers")
def test_the_layout_of_a_matrix_does_not_matter(learner):
    x = np.random.default_rng(0).integers(0, 50, (300, 6)).astype(float)
    y = x[:, 0] + x[:, 1] > 50
    expected = outputs(learner.fit(x, y), x)
    backwards = x[::-1, ::-1].copy()[::-1, ::-1]
    for form in (np.asfortranarray(x), backwards, x.astype(">f4"), x.astype("i1"), x.tolist()):
        np.testing.assert_array_equal(outputs(learner.fit(form, y), form), expected)
