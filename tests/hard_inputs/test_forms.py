"""The same data gives the same answers from every library, in every form that it takes."""

import collections
import datetime as dt
import pickle
import sqlite3
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed
from treewright._data.reading import Source
from treewright.sklearn import TreeRegressor


def memorise(column, formula="y ~ x"):
    y = np.arange(len(column), dtype=float)
    return tw.cart(formula, {"x": column, "y": y}, min_samples_split=2, min_samples_leaf=1, cp=0)


def assert_same_column(form, plain, formula="y ~ x"):
    fit, other = memorise(plain, formula), memorise(form, formula)
    assert fit.n_leaves > 1
    assert str(other) == str(fit)
    assert_array_equal(fit.predict({"x": form}), fit.predict({"x": plain}))
    assert_array_equal(fit.predict({"x": form[1:2]}), fit.predict({"x": plain})[1:2])


PRICES = [None, *(Decimal(cents) / 100 for cents in range(1, 120))]


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ factor(x)"])
@pytest.mark.parametrize(
    "form",
    [
        PRICES,
        pa.array(PRICES),
        pa.array(PRICES, pa.decimal256(50, 30)),
        pl.Series(PRICES, dtype=pl.Decimal(38, 25)),
        pd.Series(PRICES, dtype=pd.ArrowDtype(pa.decimal128(9, 2))),
    ],
    ids=["list", "arrow", "wide", "polars", "pandas"],
)
def test_a_decimal_is_its_nearest_float(form, formula):
    assert_same_column(form, [price and float(price) for price in PRICES], formula)


@pytest.mark.filterwarnings("ignore:.*like an identifier")
def test_categories_of_decimals_are_numbers():
    for form in (pd.Categorical(PRICES), pa.array(PRICES).dictionary_encode()):
        assert_same_column(form, PRICES, "y ~ factor(x)")


TEXT = ["b", "b", None, "a", "a", "a text too long to lie in its view", "c", "c"]
NUMBERS = [1.5, 1.5, None, 2.0, 2.0, 0.25, 8.0, 8.0]
VIEWS = pa.array(TEXT, pa.string_view())
ENCODED = pa.array(TEXT).dictionary_encode()
LAYOUTS = {
    "view": (VIEWS, TEXT),
    "large": (pa.array(TEXT, pa.large_string()), TEXT),
    "dictionary of views": (
        pa.DictionaryArray.from_arrays(ENCODED.indices, ENCODED.dictionary.cast(VIEWS.type)),
        pd.Categorical(TEXT, ENCODED.dictionary.to_pylist()),
    ),
    "runs of text": (pc.run_end_encode(pa.array(["z", *TEXT]))[1:], TEXT),
    "runs of views": (pa.RunEndEncodedArray.from_arrays(list(range(1, 9)), VIEWS), TEXT),
    "runs of numbers": (pc.run_end_encode(pa.array(NUMBERS)), NUMBERS),
    "half floats": (pa.array(NUMBERS).cast(pa.float16()), NUMBERS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrow_layouts(layout):
    array, plain = LAYOUTS[layout]
    chunked = pa.chunked_array([array[:3], array[:0], array[3:]])
    for form in (array, chunked):
        assert_same_column(form, plain)
    columns = {"x": chunked, "row": range(8), "none": pa.nulls(8)}
    columns["nested"] = pa.StructArray.from_arrays([VIEWS.cast(pa.binary_view())], ["bytes"])
    table = pa.table(columns)
    for part in tw.divide_train_test(table, seed=1, stratify="x"):
        assert part.schema == table.schema
        assert part.to_pylist() == [table.to_pylist()[row] for row in part["row"].to_pylist()]
    assert len(memorise(plain).predict(table[:0])) == 0


def test_arrow_nulls_and_byte_views():
    for plain in (TEXT, NUMBERS):
        fit = memorise(plain)
        assert fit.predict(pa.table({"x": pa.nulls(1)}))[0] == fit.predict_one([None])
    with pytest.raises(TypeError, match="'x' holds bytes"):
        memorise(VIEWS.cast(pa.binary_view()))


MONTHS = pd.Series(pd.period_range("2020-01", periods=8, freq="M")).where(np.arange(8) != 2)
BANDS = pd.Series(pd.cut([1, 30, 99, 50, 5, 20, 45, 9], [0, 8, 40, 60]))
SPANS = pd.Series(pd.interval_range(0.5, 8.5, closed="left")).where(np.arange(8) != 2)
DAYS = pd.Series(pd.interval_range(pd.Timestamp("2020-01-01", tz="Asia/Tokyo"), periods=4))


@pytest.mark.parametrize("plain", [MONTHS, MONTHS.astype("category"), BANDS, SPANS, DAYS])
def test_pandas_types_keep_their_meaning_in_arrow(plain):
    assert_same_column(pa.table(plain.to_frame("x"))["x"], plain)


def test_periods_keep_their_meaning_in_polars():
    assert_same_column(pl.from_arrow(pa.table(MONTHS.to_frame("x")))["x"], MONTHS)


@pytest.mark.slow
def test_periods_in_a_file_keep_their_meaning_before_pandas_is_imported(tmp_path):
    MONTHS.to_frame("x").to_parquet(tmp_path / "months")
    memorise(MONTHS).save(tmp_path / "model")
    code = (
        "import treewright as tw, pyarrow.parquet as pq;"
        "print(tw.load('model').predict(pq.ParquetFile('months').read()).tolist())"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert said.strip() == str(memorise(MONTHS).predict({"x": MONTHS}).tolist())


def test_sql_intervals_are_durations():
    query = duckdb.sql(
        "select unnest(['9 days', null, '10 days', '1 month', '2 hours'])::interval x"
    )
    form, plain = query.to_arrow_table()["x"], query.df().x
    assert_same_column(form, plain)
    assert_same_column(form.to_pylist(), plain)


def in_chunks(*orders, ordered=True):
    return pa.chunked_array([pa.array(pd.Categorical(each, each, ordered)) for each in orders])


@each_learner()
def test_chunks_may_have_more_levels_than_their_indices_count(learner):
    chunked = in_chunks(*([f"{p}{i}" for i in range(100)] for p in "ab"), ordered=False)
    x = pa.table({"x": pa.chunked_array(chunked.chunks * 2)})
    plain = {"x": pd.Categorical(x["x"].to_pylist(), chunked.to_pylist())}
    y = np.tile(np.repeat(["u", "v"], 100), 2)
    assert_array_equal(outputs(learner.fit(x, y), x), outputs(learner.fit(plain, y), plain))
    assert sum(map(len, tw.divide_train_test(x, seed=1))) == 400


@pytest.mark.parametrize(
    ("orders", "merged"),
    [
        ([["low", "high"], ["low", "mid", "high"]], ["low", "mid", "high"]),
        ([["mid", "high"], ["low", "mid"]], ["low", "mid", "high"]),
        ([[1, 9], [5, 9]], [1, 5, 9]),
        ([[9, 1], [9, 5, 1]], [9, 5, 1]),
    ],
)
def test_ordered_chunks_get_the_order_that_all_agree_with(orders, merged):
    chunked = in_chunks(*orders)
    assert_same_column(chunked, pd.Categorical(chunked.to_pylist(), merged, ordered=True))


@pytest.mark.parametrize(
    ("second", "words"), [(["high", "low"], "orders that conflict"), (["mid"], "in which order")]
)
def test_an_order_in_doubt_stops_a_fit_and_no_prediction(second, words):
    chunked = in_chunks(["low", "high"], second)
    with pytest.raises(ValueError, match=f"column 'x' .*{words}"):
        memorise(chunked)
    fit = memorise(chunked.to_pylist())
    assert_array_equal(fit.predict({"x": chunked}), fit.predict({"x": chunked.to_pylist()}))


@pytest.mark.parametrize(
    ("near", "far"),
    [
        (pd.Timestamp("2020-01-01 00:00:00.000000001"), dt.datetime(9999, 12, 31)),
        (np.datetime64("2020-01-01", "ns"), dt.date(9999, 12, 31)),
        (pd.Timedelta(1, "ns"), dt.timedelta(days=150_000)),
    ],
)
def test_a_far_time_beside_nanoseconds_stays_far(near, far):
    variable = memorise([near, far])._fitted.schema.predictors[0]
    together = variable.code(Source({"x": [near, far]}).read("x"))
    assert together[0] < together[1] == variable.code_one(far)


@pytest.mark.parametrize("dtype", ["M8[ns]", "M8[D]", "m8[ns]", "m8[s]", bool, int, float, str])
def test_masked_values_are_missing(dtype):
    values = (np.arange(8) * (10**6 if "ns" in str(dtype) else 1)).astype(dtype)
    masked = np.ma.array(values, mask=np.arange(8) == 2)
    plain = [None if row == 2 else value for row, value in enumerate(values)]
    assert_same_column(masked, plain)
    assert_same_column(list(masked), plain)


class DriverRow:
    """As SQLAlchemy's: a sequence that also has `_mapping`."""

    def __init__(self, mapping):
        self._mapping = mapping

    def __len__(self):
        return len(self._mapping)

    def __getitem__(self, position):
        return list(self._mapping.values())[position]


def tables_of_rows(data):
    base = sqlite3.connect(":memory:")
    data.to_sql("t", base, index=False)
    base.row_factory = sqlite3.Row
    fetched = base.execute("select * from t").fetchall()
    base.close()
    records = data.to_records(index=False)
    return [
        fetched,
        records,
        np.asarray(records),
        list(records),
        data.to_dict("records"),
        list(data.itertuples(index=False)),
        [row for _, row in data.iterrows()],
        [DriverRow(row) for row in data.to_dict("records")],
    ]


@each_learner()
@pytest.mark.slow
def test_rows_with_names_are_read_by_them(learner):
    data = usable(learner, mixed(60, 1, classes=2, gaps=0.05)).astype({"few": "O", "many": "O"})
    fit = learner.fit("y ~ .", data)
    for rows in tables_of_rows(data[data.columns[::-1]]):
        assert_array_equal(outputs(fit, rows), outputs(fit, data))
        assert [fit.predict_one(row) for row in rows] == fit.predict(data).tolist()
    for rows in tables_of_rows(data):
        assert_array_equal(outputs(learner.fit("y ~ .", rows), data), outputs(fit, data))
        assert list(map(len, tw.divide_train_test(rows, stratify="y"))) == [36, 24]


def test_mistakes_in_rows_with_names():
    fit, Row = memorise(NUMBERS), collections.namedtuple("Row", "z")
    assert_array_equal(fit.predict([{"x": 2}, {}]), fit.predict({"x": [2, None]}))
    twice = pd.Series([1, 2], ["x", "x"])
    for row, words in ((Row(1), "no (column )?'x'"), (twice, "two .* named 'x'")):
        with pytest.raises(ValueError, match=words):
            fit.predict([row])
        with pytest.raises(ValueError, match=words):
            fit.predict_one(row)
    with pytest.raises(TypeError, match="row 0 has none"):
        fit.predict([[1], {"x": 1}])


@each_learner()
@pytest.mark.parametrize("typed", ["SÃO PAULO", " São  Paulo", "Sa\u0303o Paulo", "São\xa0Paulo"])
def test_a_level_typed_otherwise_is_named(learner, typed):
    fit = learner.fit_tiny({"city": ["São Paulo", "Rio"] * 10}, ["u", "v"] * 10)
    for predict, rows in ((fit.predict, {"city": ["new", typed]}), (fit.predict_one, [typed])):
        with pytest.warns(UserWarning, match="'city' holds .* knows 'S.*o Paulo'") as caught:
            predict(rows)
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_levels_that_are_known_new_or_unused_pass_in_silence():
    fit = memorise(["m", "M", "f"])
    x = pd.Categorical(["m", "M", "new", "new"], ["m", "M", "new", "F"])
    assert fit.predict({"x": x}).tolist() == [0, 1, *[fit.predict_one(["new"])] * 2]


def test_a_schema_pickles_alike_whatever_was_called():
    fit = memorise(TEXT)
    before = pickle.dumps(fit._fitted.schema)
    fit.predict_one(["new"])
    assert pickle.dumps(fit._fitted.schema) == before
    assert pickle.loads(before) == fit._fitted.schema
    explained = fit.explain({"x": TEXT})
    assert_array_equal(pickle.loads(pickle.dumps(explained)).values, explained.values)


@pytest.mark.parametrize("names", [[None], ["id"], ["id", None]])
def test_a_stored_index_is_read_only_by_its_name(names, tmp_path):
    data = mixed(60, 0)
    data.index = pd.MultiIndex.from_arrays([data.y.to_numpy()] * len(names), names=names)
    data.to_parquet(tmp_path / "table")
    stored = pq.read_table(tmp_path / "table")
    assert str(tw.cart("y ~ .", stored)) == str(tw.cart("y ~ .", data))
    x = stored.drop_columns("y")
    expected = TreeRegressor().fit(data.drop(columns="y"), data.y).predict(data.drop(columns="y"))
    assert_array_equal(TreeRegressor().fit(x, data.y).predict(x), expected)
    assert tw.divide_train_test(stored).train.to_pandas().index.names == names
    if "id" in names:
        assert tw.cart("y ~ id", stored).predictors == ["id"]


@pytest.mark.parametrize("separator", [";", "\t", "|", ",", " "])
def test_the_wrong_separator_is_named(separator):
    header = separator.join(["a", '"x"', "y"])
    data, fit = pd.DataFrame({header: ["1"]}), memorise(NUMBERS)
    for attempt in (
        lambda: tw.tree("y ~ .", data),
        lambda: fit.predict(data),
        lambda: fit.predict_one({header: "1"}),
    ):
        with pytest.raises(ValueError, match="wrong separator") as caught:
            attempt()
        assert str(caught.value).endswith(repr(separator))


@pytest.mark.parametrize(
    "read", [pd.read_csv, pl.read_csv, pl.scan_csv, pyarrow.csv.read_csv, duckdb.read_csv]
)
@pytest.mark.parametrize(
    ("header", "ending", "n_predictors"), [(",", ",", 1), (",,", ",,", 1), (",", ",7", 2)]
)
def test_a_separator_at_the_end_of_each_line_makes_no_predictor(
    tmp_path, read, header, ending, n_predictors
):
    lines = [f"x,y{header}", *(f"{row},{row // 20}{ending}" for row in range(40))]
    (path := tmp_path / "table.csv").write_text("\n".join(lines))
    fit = tw.tree("y ~ .", read(str(path)))
    assert (len(fit.predictors), fit.n_rows, fit.n_leaves) == (n_predictors, 40, 2)
