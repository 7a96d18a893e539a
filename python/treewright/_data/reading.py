"""Reads tables and columns of pandas, polars, pyarrow, numpy and plain Python."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow, is_pandas_dataframe, is_pandas_series

from treewright import _checks
from treewright._data.values import (
    Labels,
    Numbers,
    Values,
    as_level,
    from_array,
    from_booleans,
    from_distinct,
    from_objects,
    is_missing,
    recode,
    refuse_bytes,
    unusable,
)


class Source:
    """A table whose columns are read only when asked for."""

    def __init__(self, data: Any, matrix_names: Sequence[str] | None = None) -> None:
        """A matrix has no names: it takes `matrix_names`, or else x0, x1 and so on."""
        data = nw.to_native(data, pass_through=True)
        self._table: Any
        self._index = None
        keys: Sequence[Any]
        if is_pandas_dataframe(data):
            self._index = data.index
            self._table, keys, self.n_rows = data, data.columns.tolist(), len(data)
        elif isinstance(data, Mapping):
            self._table, keys = data, list(data)
            self.n_rows = _length(keys[0], data[keys[0]]) if keys else 0
            self._index = next((c.index for c in data.values() if is_pandas_series(c)), None)
        elif (frame := as_frame(data)) is not None:
            self._table, keys, self.n_rows = frame, frame.columns, len(frame)
        else:
            matrix = as_matrix(data)
            self.n_rows, width = matrix.shape
            keys = matrix_names or [f"x{index}" for index in range(width)]
            if len(keys) != width:
                raise ValueError(
                    f"the array has {width} columns, but the model reads {len(keys)}: {keys[:8]}"
                )
            self._table = dict(zip(keys, matrix.T, strict=True))
        self._keys = {str(key): key for key in keys}
        # Arrow and Parquet keep a pandas index under such a name, and it is no predictor.
        self.names = [name for name in map(str, keys) if not name.startswith("__index_level_")]
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._keys:
                raise ValueError(
                    f"the data has no column {name!r}{_checks.nearest(name, self.names)}"
                )
            if name in self._repeated:
                raise ValueError(f"the data has two columns named {name!r}; rename one")

    def read(self, name: str) -> Values:
        self.require([name])
        read = self.read_beside if isinstance(self._table, Mapping) else self._read
        return read(self._table[self._keys[name]], name)

    def read_beside(self, column: Any, name: str) -> Values:
        """Reads a column that must have one value for each of this table's rows, in order."""
        column = nw.to_native(column, pass_through=True)
        if self._index is not None and is_pandas_series(column):
            own, given = self._index, column.index
            if len(own) == len(given) and not own.equals(given) and given.isin(own).all():
                raise ValueError(
                    f"{name!r} has the table's index in another order; pass .loc[table.index] of it"
                    " to pair the rows by index, or .to_numpy() to pair them by position"
                )
        return self._read(column, name)

    def _read(self, column: Any, name: str) -> Values:
        values = read_column(column, name)
        if len(values) != self.n_rows:
            raise ValueError(f"{name!r} has {len(values)} values for {self.n_rows} rows")
        return values


def as_frame(data: Any) -> "nw.DataFrame[Any] | None":
    pyarrow = get_pyarrow()
    if pyarrow is not None and isinstance(data, pyarrow.RecordBatch):
        data = pyarrow.table(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("the data is a lazy frame; collect it first (in DuckDB, with .df())")
    return frame if isinstance(frame, nw.DataFrame) else None


def as_matrix(data: Any) -> Any:
    # As objects, or numpy would turn the numbers in a list of mixed rows into text.
    matrix = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if matrix.ndim != 2:
        shape = f"{matrix.ndim}-D " * (matrix.ndim > 0)
        hint = "; for a single row, a model has predict_one" * (matrix.ndim == 1)
        raise TypeError(
            "the data must be a pandas, polars or pyarrow table, a dict of columns or a dense 2-D"
            f" array, not a {shape}{type(data).__name__}{hint}"
        )
    return np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix


def read_column(column: Any, name: str) -> Values:
    if isinstance(column, list | tuple | range):
        return from_objects(column, name)
    if isinstance(column, nw.Series):
        column = column.to_native()
    if not isinstance(column, np.ndarray):
        pandas, pyarrow = get_pandas(), get_pyarrow()
        if is_pandas_series(column):
            return _read_pandas(column, name)
        if pandas and isinstance(column, pandas.Index | pandas.api.extensions.ExtensionArray):
            return _read_pandas(pandas.Series(column), name)
        if pyarrow and isinstance(column, pyarrow.Array):
            column = pyarrow.chunked_array([column])
        series = nw.from_native(column, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _read_series(series, name)
    array = np.asanyarray(column)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise TypeError(f"{name!r} must be one column of values, not {type(column).__name__}")
    return from_array(array, name)


def _length(key: object, column: Any) -> int:
    if isinstance(column, str) or not hasattr(column, "__len__"):
        raise TypeError(f"{key!r} must be a column of values; predict_one takes a single row")
    return len(column)


def _declared(codes: Any, categories: Sequence[object], name: str, ordered: bool) -> Labels:
    """Arrow allows a null or a repeat among the categories."""
    refuse_bytes(categories, name)
    labels = [
        each if type(each) is str else None if is_missing(each) else as_level(each)
        for each in categories
    ]
    levels = [level for level in dict.fromkeys(labels) if level is not None]
    positions: dict[object, int] = {level: code for code, level in enumerate(levels)}
    codes = recode(codes, [positions.get(label, -1) for label in labels])
    return Labels(codes, levels, declared=True, ordered=ordered)


def _read_pandas(series: Any, name: str) -> Values:
    pandas, dtype = get_pandas(), series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.to_numpy(), name)
    if isinstance(dtype, pandas.CategoricalDtype):
        return _declared(series.array.codes, dtype.categories.tolist(), name, bool(dtype.ordered))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return Numbers(series.dt.tz_convert(None).to_numpy(), scale="utc")
    if isinstance(dtype, pandas.PeriodDtype):
        return Numbers(series.dt.to_timestamp().to_numpy(), scale="datetime")
    if isinstance(dtype, pandas.ArrowDtype):
        return read_column(get_pyarrow().array(series), name)
    if dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        gaps = series.isna().to_numpy()
        return from_booleans(values, gaps) if dtype.kind == "b" else Numbers(values, gaps)
    try:
        codes, distinct = series.factorize()
    except TypeError:
        raise unusable(name, "lists or other nested values") from None
    return from_distinct(codes, distinct.tolist(), name)


def _read_series(series: "nw.Series[Any]", name: str) -> Values:
    dtype = series.dtype
    if dtype.is_float() or dtype.is_decimal() or dtype == nw.Int128:
        floats = series.cast(nw.Float64).to_numpy()
        may_merge = not dtype.is_float() and (np.abs(floats) >= 2**53).any()
        return from_objects(series.to_list(), name) if may_merge else Numbers(floats)
    if dtype.is_integer() or dtype == nw.Boolean:
        gaps = series.is_null().to_numpy() if series.null_count() else None
        if dtype == nw.Boolean:
            return from_booleans(series.fill_null(False).to_numpy(), gaps)
        return Numbers((series if gaps is None else series.fill_null(0)).to_numpy(), gaps)
    if isinstance(dtype, nw.Datetime | nw.Date | nw.Duration):
        values = from_array(series.to_numpy(), name)
        is_zoned = isinstance(dtype, nw.Datetime) and dtype.time_zone is not None
        return replace(values, scale="utc") if is_zoned and isinstance(values, Numbers) else values
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        array = series.to_native().unify_dictionaries().combine_chunks()
        codes = array.indices.cast("int32").fill_null(-1).to_numpy()
        return _declared(codes, array.dictionary.to_pylist(), name, array.type.ordered)
    if isinstance(dtype, nw.Enum):
        return _declared(_positions(series, dtype.categories), dtype.categories, name, ordered=True)
    if dtype in (nw.String, nw.Categorical):
        # A polars Categorical declares no order of its own, so it is text.
        levels = sorted(series.drop_nulls().unique().to_list())
        return Labels(_positions(series, levels), levels)
    return from_objects(series.to_list(), name)


def _positions(series: "nw.Series[Any]", levels: Sequence[str]) -> Any:
    if not levels:
        return np.full(len(series), -1, np.int32)
    codes = series.cast(nw.String).replace_strict(
        list(levels), list(range(len(levels))), return_dtype=nw.Int32
    )
    return codes.fill_null(-1).to_numpy()
