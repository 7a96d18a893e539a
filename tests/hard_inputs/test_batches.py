"""Lazy tables, and the short cuts that small batches take."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed
from treewright._data.reading import Source


@each_learner()
@pytest.mark.slow
def test_a_lazy_table_gives_the_answers_of_its_rows(learner):
    data = usable(learner, mixed(100, 1, classes=2, gaps=0.05))
    data = data.rename(columns={"few": '^a "b".*$', "many": "*"})
    fit = learner.fit("y ~ .", data)
    for lazy in (pl.from_pandas(data).lazy(), duckdb.from_arrow(pa.table(data))):
        assert_array_equal(outputs(fit, lazy), outputs(fit, data))
        assert_array_equal(outputs(learner.fit("y ~ .", lazy), data), outputs(fit, data))


def test_a_lazy_table_is_collected_once():
    runs = []

    def shuffle(frame):
        runs.append(len(frame))
        return frame.sample(fraction=1, shuffle=True, seed=len(runs))

    data = pl.DataFrame({"x": [0, 1] * 30, "y": ["a", "b"] * 30, "w": [1, 2] * 30})
    lazy = data.lazy().map_batches(shuffle, projection_pushdown=False)
    fit = tw.cart("y ~ x", lazy, weights="w")
    assert tw.try_tree(fit, lazy).error_rate == 0
    train, test = tw.divide_train_test(lazy, stratify="y")
    assert train.collect()["x"].sum() == 18
    assert test.collect()["x"].sum() == 12
    assert runs == [60] * 3


def test_a_prediction_collects_only_its_columns():
    data = pl.DataFrame({"bad": ["text"] * 40, "x": range(40), "y": range(40)})
    fit, stored = tw.cart("y ~ x", data), duckdb.from_arrow(data.to_arrow())
    failing = data.lazy().with_columns(pl.col("bad").cast(int))
    for lazy in (failing, stored.project("bad::int as bad, x, y")):
        assert_array_equal(fit.predict(lazy), fit.predict(data))
    with pytest.raises(ValueError, match="no column 'x'"):
        fit.predict(failing.drop("x"))


def test_a_duckdb_enum_is_ordered():
    query = duckdb.sql(
        "select ['lo', 'mid', 'hi'][range % 3 + 1]::enum('lo', 'mid', 'hi') x,"
        " range % 3 % 2 y from range(90)"
    )
    assert str(tw.cart("y ~ x", query)) == str(tw.cart("y ~ x", query.df()))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table, pa.record_batch])
@pytest.mark.parametrize("other", ["f8", "f4", "f2", "i1", "i4", "i8", "u4", "u8", "Int32", bool])
@pytest.mark.parametrize("rest", ["f4", "i2"])
@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.slow
def test_a_block_of_numbers_equals_its_columns(library, other, rest, copies):
    small = np.arange(5).astype(rest)
    fit = tw.cart(dict.fromkeys("abcd", small), np.arange(5))
    odd = pd.Series([0, 1, 2**24 + 1, 5, 7] if other != "f2" else [0.1] * 5).astype(other)
    data = pd.DataFrame({"a": small, "b": odd, "c": small + 1, "d": small + 2})
    data = pd.concat([data] * copies, ignore_index=True)
    expected = data.to_numpy(float).T
    if other == "Int32":
        data.loc[0, "b"], expected[1, 0] = None, np.nan
    for form in (data, data[list("dcba")].assign(extra="text")):
        assert_array_equal(fit._fitted.schema.code(library(form)).columns, expected)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_block_takes_only_numbers_and_only_plain_ones(library):
    data = pd.DataFrame(np.random.default_rng(0).random((3000, 5)), columns=list("abcde"))
    data["k"] = np.where(data.a > 0.5, "u", "v")
    fit = tw.forest("e ~ a + k + log(b) + b + c + d", data, n_trees=3, seed=1)
    assert Source(library(data[:9])).read_numbers(list("abcd")).stored.shape == (9, 4)
    assert_array_equal(fit.predict(library(data[:9])), fit.predict(data)[:9])
    with pytest.raises(TypeError, match="'c' must hold numbers, not dates"):
        fit.predict(library(data[:9].assign(c=pd.Timestamp("2020-01-01"))))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_small_batch_reads_only_the_categories_that_it_holds(library):
    x = pd.Categorical(["k7", None, "k300", "k7"], [f"k{i}" for i in range(500)], ordered=True)
    values = Source(library(pd.DataFrame({"x": x}))).read("x", all_levels=False)
    assert len(values.levels) == 2
    assert [values.levels[c] if c >= 0 else None for c in values.codes] == [
        "k7",
        None,
        "k300",
        "k7",
    ]


@pytest.mark.parametrize("n_rows", [60, 2100])
@pytest.mark.parametrize("position", [0, 40, 100])
def test_a_spare_column_does_not_make_a_wide_frame_go_column_by_column(
    n_rows, position, monkeypatch
):
    frame = pd.DataFrame(np.random.default_rng(0).random((n_rows, 100))).add_prefix("x")
    fit = tw.cart(frame, frame.x39 + frame.x40 + frame.x99)
    expected = fit.predict(frame.to_numpy())
    frame.insert(position, "spare", "text")
    monkeypatch.delattr(Source, "read_stored")
    assert_array_equal(fit.predict(frame), expected)
