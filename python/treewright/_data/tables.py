"""Each library's data frame, and loose columns, as a `Table`."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    get_duckdb,
    get_pandas,
    get_polars,
    get_pyarrow,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
    is_polars_lazyframe,
)
from numpy.typing import NDArray

from treewright._data.arrow import read_arrow, take_arrow
from treewright._data.base_table import Table, take_rows
from treewright._data.columns import read_column
from treewright._data.matrices import Matrix, SparseMatrix, dense_columns
from treewright._data.rows import columns_of
from treewright._data.storage import (
    Columns,
    Entries,
    ListedColumns,
    fits_floats,
    is_sparse,
)
from treewright._data.values import Values, is_missing

# To make objects of this many cells in vain costs less than to read their columns one by one.
_MAX_UNCHECKED_CELLS = 2**14
# A slice of a frame costs about as much as this many columns.
_COLUMNS_PER_SLICE = 32
_NUMBER_DTYPES = {type(np.dtype(code)) for code in "efd" + np.typecodes["AllInteger"]}


class _Pandas(Table):
    def __init__(self, frame: Any) -> None:
        self.index = frame.index
        super().__init__(frame, np.asarray(frame.columns, object).tolist(), len(self.index))

    def column(self, position: int) -> Any:
        return self.native[self.keys[position]]

    def read_stored(self, position: int, name: str, all_levels: bool) -> Values | Entries:
        column = self.column(position)
        dtype = column.dtype
        if isinstance(dtype, get_pandas().SparseDtype) and dtype.kind in "fiu":
            array = column.array
            if (
                not is_missing(dtype.fill_value)
                and dtype.fill_value == 0
                and fits_floats(array.sp_values)
            ):
                rows = np.require(array.sp_index.to_int_index().indices, np.int32, ["C", "A"])
                return Entries(
                    rows, np.require(array.sp_values, np.float64, ["C", "A"]), self.n_rows
                )
        return read_column(column, name, all_levels)

    def numbers_in_place(self, positions: list[int] | None, for_fit: bool) -> Columns | None:
        frames = [self.native]
        if positions is not None:
            runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
            if _COLUMNS_PER_SLICE * len(runs) > len(positions):
                return None
            frames = [self.native.iloc[:, run[0] : run[-1] + 1] for run in runs]
        matrices = [each for frame in frames if (each := _view(frame, for_fit)) is not None]
        if len(matrices) < len(frames):
            return None
        if len(matrices) == 1:
            return matrices[0]
        columns = [column for matrix in matrices for column in matrix.each_stored()]
        return ListedColumns(columns, [None] * len(columns))

    def numbers_of_few_rows(self, positions: list[int] | None) -> NDArray[Any] | None:
        frame = self.native if positions is None else self.native.take(positions, axis=1)
        is_large = self.n_rows * len(positions or self.keys) > _MAX_UNCHECKED_CELLS
        # By type, since to hash a categorical's dtype is to hash its levels.
        if is_large and not set(map(type, frame.dtypes.tolist())) <= _NUMBER_DTYPES:
            return None
        matrix: NDArray[Any] = frame.to_numpy()
        return matrix if matrix.dtype.kind in "fiu" and matrix.itemsize <= 8 else None


def _view(frame: Any, for_fit: bool) -> Columns | None:
    first = frame.iloc[:, 0]
    if not isinstance(first.dtype, np.dtype) or first.dtype.kind not in "fiu":
        return None
    # pandas gives a view just if it holds all the columns in one array.
    if not np.may_share_memory(frame.iloc[:1].to_numpy(), first.to_numpy()):
        return None
    return dense_columns(frame.to_numpy(), for_fit)


class _Polars(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, frame.columns, frame.height)

    def column(self, position: int) -> Any:
        return self.native.to_series(position)

    def numbers_of_few_rows(self, positions: list[int] | None) -> NDArray[Any] | None:
        pl, frame = get_polars(), self.native
        if positions is not None:
            frame = pl.DataFrame([frame.to_series(position) for position in positions])
        signed = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8)
        if not set(map(type, frame.dtypes)) <= {*signed, pl.UInt32, pl.UInt16, pl.UInt8}:
            return None
        # `to_numpy` has a fixed cost that is more than that of a few rows.
        return np.array(frame.rows(), np.float64) if frame.height <= 5 else frame.to_numpy()


class _Arrow(Table):
    """A table or a record batch."""

    def __init__(self, table: Any) -> None:
        super().__init__(table, table.schema.names, table.num_rows)

    def column(self, position: int) -> Any:
        return self.native.column(position)

    def read(self, position: int, name: str, all_levels: bool) -> Values:
        return read_arrow(self.column(position), name, all_levels, self.native.field(position))

    def numbers_of_few_rows(self, positions: list[int] | None) -> NDArray[Any] | None:
        pa = get_pyarrow()
        table = self.native if positions is None else self.native.select(positions)
        batches = table.to_batches() if isinstance(table, pa.Table) else [table]
        try:
            return np.concatenate([batch.to_tensor(null_to_nan=True) for batch in batches])
        except (pa.ArrowTypeError, pa.ArrowNotImplementedError):
            return None

    def stored_index(self) -> list[str]:
        described = (self.native.schema.pandas_metadata or {}).get("index_columns", [])
        # A range is described there, and not stored.
        return [name for name in described if isinstance(name, str)]

    def take(self, rows: NDArray[np.intp]) -> Any:
        columns = [take_arrow(column, rows) for column in self.native.columns]
        return type(self.native).from_arrays(columns, schema=self.native.schema)


class _Narwhals(Table):
    """Any other frame that narwhals knows, such as Modin's."""

    def column(self, position: int) -> Any:
        return self.native.get_column(self.keys[position])

    def take(self, rows: NDArray[np.intp]) -> Any:
        return self.native[rows].to_native()


class _LooseColumns(Table):
    """Columns that nothing holds together, so that their lengths and indexes may differ."""

    def __init__(self, native: Any, keys: Sequence[Any], columns: list[Any]) -> None:
        super().__init__(native, keys, _length(keys[0], columns[0]) if keys else 0)
        self.index = next((each.index for each in columns if is_pandas_series(each)), None)
        self._columns = columns

    def column(self, position: int) -> Any:
        return self._columns[position]

    def read(self, position: int, name: str, all_levels: bool) -> Values:
        return read_beside(self, self.column(position), name, all_levels)

    def take(self, rows: NDArray[np.intp]) -> Any:
        if not isinstance(self.native, Mapping):
            return super().take(rows)
        for name, column in self.native.items():
            if len(column) != self.n_rows:
                raise ValueError(f"{name!r} has {len(column)} values for {self.n_rows} rows")
        return {name: take_rows(column, rows) for name, column in self.native.items()}


class Query:
    """A polars lazy frame or a DuckDB relation, whose rows may come in another order each time."""

    def __init__(self, native: Any) -> None:
        self._native = native
        self.is_polars = is_polars_lazyframe(native)
        self.keys: list[str] = native.collect_schema().names() if self.is_polars else native.columns

    def collect(self, positions: list[int]) -> Table:
        if self.is_polars:
            return _Polars(self._native.select(get_polars().nth(positions)).collect())
        # By number, so that no name needs quoting.
        chosen = self._native.project(", ".join(f"#{position + 1}" for position in positions))
        table = chosen.to_arrow_table().rename_columns([self.keys[at] for at in positions])
        for at, kind in enumerate(chosen.types):
            if kind.id == "enum":  # It has an order, which DuckDB tells pandas and not Arrow.
                stored, pa = table.column(at), get_pyarrow()
                ordered = pa.dictionary(stored.type.index_type, stored.type.value_type, True)
                table = table.set_column(at, table.field(at).name, stored.cast(ordered))
        return _Arrow(table)


def open_frame(data: Any) -> Table | Query | None:
    """`None` for what is no library's data frame."""
    if is_pandas_dataframe(data):
        return _Pandas(data)
    if is_polars_dataframe(data):
        return _Polars(data)
    pyarrow, duckdb = get_pyarrow(), get_duckdb()
    if pyarrow is not None and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return _Arrow(data)
    if is_polars_lazyframe(data) or (duckdb and isinstance(data, duckdb.DuckDBPyRelation)):
        return Query(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("the data is a lazy frame; collect it first")
    return _Narwhals(frame, frame.columns, len(frame)) if isinstance(frame, nw.DataFrame) else None


def open_table(data: Any, matrix_names: Sequence[str] | None) -> Table | Query:
    if is_pandas_dataframe(data):
        return _Pandas(data)
    if isinstance(data, np.ndarray):
        if (names := data.dtype.names) and data.ndim == 1:
            return _LooseColumns(data, names, [data[name] for name in names])
    elif isinstance(data, Mapping):
        return _LooseColumns(data, list(data), list(data.values()))
    elif isinstance(data, list | tuple):
        if (found := columns_of(data)) is not None:
            return _LooseColumns(data, *found)
    elif is_sparse(data):
        return SparseMatrix(data, matrix_names)
    elif (frame := open_frame(data)) is not None:
        return frame
    return Matrix(data, matrix_names)


def read_beside(table: Table, column: Any, name: str, all_levels: bool = True) -> Values:
    column = nw.to_native(column, pass_through=True)
    if table.index is not None and is_pandas_series(column):
        own, given = table.index, column.index
        if len(own) == len(given) and not own.equals(given) and given.isin(own).all():
            raise ValueError(
                f"{name!r} has the table's index in another order; pass .loc[table.index] of it"
                " to pair the rows by index, or .to_numpy() to pair them by position"
            )
    values = read_column(column, name, all_levels)
    if len(values) != table.n_rows:
        raise ValueError(f"{name!r} has {len(values)} values for {table.n_rows} rows")
    return values


def _length(key: object, column: Any) -> int:
    if isinstance(column, str) or not hasattr(column, "__len__"):
        raise TypeError(
            f"{key!r} must be a column of values; for a single row pass [row], or use predict_one"
        )
    return len(column)
