"""Reads one column of pandas, polars, pyarrow, numpy or plain Python."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    get_polars,
    get_pyarrow,
    is_pandas_series,
    is_polars_series,
)

from treewright._data.arrow import read_arrow
from treewright._data.values import (
    Labels,
    Numbers,
    Values,
    compact,
    from_array,
    from_booleans,
    from_categories,
    from_decimals,
    from_distinct,
    from_objects,
    unusable,
)
from treewright._data.zones import zone_name

# Up to here, a library's cost for each call outweighs that for each row. So a batch's numbers are
# copied in one step, and polars' text is read as Python strings.
FEW_ROWS = 2048


def read_column(column: Any, name: str, all_levels: bool = True) -> Values:
    """Without `all_levels`, unused levels may be lost, and the cost follows the rows."""
    if isinstance(column, Numbers | Labels):
        return column
    if isinstance(column, list | tuple | range):
        return from_objects(column, name)
    if isinstance(column, nw.Series):
        column = column.to_native()
    if not isinstance(column, np.ndarray):
        pandas, pyarrow = get_pandas(), get_pyarrow()
        if is_pandas_series(column):
            return _read_pandas(column, name, all_levels)
        if pandas and isinstance(column, pandas.Index | pandas.api.extensions.ExtensionArray):
            return _read_pandas(pandas.Series(column), name, all_levels)
        if pyarrow and isinstance(column, pyarrow.Array | pyarrow.ChunkedArray):
            return read_arrow(column, name, all_levels)
        if is_polars_series(column):
            if (values := _read_polars_directly(column, name, all_levels)) is not None:
                return values
            # polars would take a name such as "^a$" for a pattern.
            column = column.alias("values")
        series = nw.from_native(column, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _read_series(series, name)
    array = np.asanyarray(column)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise TypeError(f"{name!r} must be one column of values, not {type(column).__name__}")
    return from_array(array, name)


def _read_pandas(series: Any, name: str, all_levels: bool) -> Values:
    pandas, dtype = get_pandas(), series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.to_numpy(), name)
    if isinstance(dtype, pandas.CategoricalDtype):
        codes, categories = series.array.codes, dtype.categories
        if not all_levels and len(codes) < len(categories):
            codes, used = compact(codes)
            categories = categories.array.take(used)
        return from_categories(codes, categories.tolist(), name, bool(dtype.ordered))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return Numbers(series.dt.tz_convert(None).to_numpy(), None, "utc", zone_name(dtype.tz))
    if isinstance(dtype, pandas.PeriodDtype):
        return Numbers(series.dt.to_timestamp().to_numpy(), scale="datetime")
    if isinstance(dtype, pandas.ArrowDtype):
        return read_arrow(series.array.__arrow_array__(), name, all_levels)
    if dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        gaps = series.isna().to_numpy()
        return from_booleans(values, gaps) if dtype.kind == "b" else Numbers(values, gaps)
    try:
        codes, distinct = pandas.factorize(series.to_numpy() if dtype == "O" else series.array)
    except TypeError:
        raise unusable(name, "lists or other nested values") from None
    return from_distinct(codes, distinct.tolist(), name)


def _read_polars_directly(series: Any, name: str, all_levels: bool) -> Values | None:
    """Plain numbers and a few rows of text, which are read far sooner without narwhals.

    They are told by a first value, since to ask for an Enum's dtype is to copy its levels.
    """
    if not series.len():
        return None
    if type(first := series.item(0)) in (float, int):
        pl, dtype = get_polars(), series.dtype
        is_whole = dtype in (pl.Int64, pl.Int32) and not series.null_count()
        return Numbers(series.to_numpy()) if is_whole or dtype in (pl.Float64, pl.Float32) else None
    if all_levels or len(series) > FEW_ROWS or not isinstance(first, str | None):
        return None
    texts = series.to_list()
    return from_objects(texts, name) if set(map(type, texts)) <= {str, type(None)} else None


def _read_series(series: "nw.Series[Any]", name: str) -> Values:
    dtype = series.dtype
    if dtype.is_float():
        return Numbers((series if dtype == nw.Float32 else series.cast(nw.Float64)).to_numpy())
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
        # By way of text, which gives the nearest float where a direct cast may not.
        floats = series.cast(nw.String).cast(nw.Float64).to_numpy()
        return from_decimals(floats, series.to_list, name)
    if dtype.is_integer() or dtype == nw.Boolean:
        gaps = series.is_null().to_numpy() if series.null_count() else None
        if dtype == nw.Boolean:
            return from_booleans(series.fill_null(False).to_numpy(), gaps)
        return Numbers((series if gaps is None else series.fill_null(0)).to_numpy(), gaps)
    if isinstance(dtype, nw.Datetime | nw.Date | nw.Duration):
        values = from_array(series.to_numpy(), name)
        if isinstance(dtype, nw.Datetime) and dtype.time_zone and isinstance(values, Numbers):
            return replace(values, scale="utc", zone=zone_name(dtype.time_zone))
        return values
    if isinstance(dtype, nw.Enum):
        codes = _positions(series, dtype.categories)
        return from_categories(codes, dtype.categories, name, ordered=True)
    if dtype in (nw.String, nw.Categorical):
        # A polars Categorical declares no order of its own, so it is text.
        levels = sorted(series.drop_nulls().unique().to_list())
        return Labels(_positions(series, levels), levels)
    if hasattr(series.to_native().dtype, "ext_name") and (pyarrow := get_pyarrow()):
        # polars passes on an extension type, such as pandas' periods, without knowing it.
        table = pyarrow.table(series.to_frame().to_native())
        return read_arrow(table.column(0), name, field=table.field(0))
    return from_objects(series.to_list(), name)


def _positions(series: "nw.Series[Any]", levels: Sequence[str]) -> Any:
    if not levels:
        return np.full(len(series), -1, np.int32)
    codes = series.cast(nw.String).replace_strict(
        list(levels), list(range(len(levels))), return_dtype=nw.Int32
    )
    return codes.fill_null(-1).to_numpy()
