"""2-D arrays and sparse matrices as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._cached import cached_property
from treewright._data.base_table import Table
from treewright._data.storage import (
    Columns,
    DenseColumns,
    Entries,
    SparseColumns,
    fits_floats,
)
from treewright._data.values import Values


class Matrix(Table):
    def __init__(self, data: Any, names: Sequence[str] | None) -> None:
        self._matrix = _as_matrix(data)
        super().__init__(data, _names_of_matrix(self._matrix, names), len(self._matrix))

    def column(self, position: int) -> Any:
        return self._matrix[:, position]

    def numbers_in_place(self, positions: list[int] | None, for_fit: bool) -> Columns | None:
        return dense_columns(self._matrix, for_fit) if positions is None else None


class SparseMatrix(Table):
    """A scipy sparse matrix or array, of any format. Its booleans are the numbers 0 and 1."""

    def __init__(self, matrix: Any, names: Sequence[str] | None) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
            raise TypeError(
                f"a sparse matrix must be 2-D and real, not {matrix.ndim}-D of {matrix.dtype}"
            )
        super().__init__(matrix, _names_of_matrix(matrix, names), matrix.shape[0])

    @cached_property
    def _by_column(self) -> SparseColumns:
        return SparseColumns.by_column(self._exact)

    @cached_property
    def _exact(self) -> Any:
        return self.native.tocsc()

    def column(self, position: int) -> Any:
        return self._exact[:, [position]].toarray()[:, 0]

    def read_stored(self, position: int, name: str, all_levels: bool) -> Values | Entries:
        entries = self._by_column.entries(position)
        if self._exact.dtype.kind in "iu" and (np.abs(entries.values) >= 2**53).any():
            return self.read(position, name, all_levels)
        return entries

    def numbers_in_place(self, positions: list[int] | None, for_fit: bool) -> Columns | None:
        if positions is not None:
            return None
        if not for_fit:
            return SparseColumns.of(self.native)
        return self._by_column if fits_floats(self._exact.data) else None

    def with_gaps(self) -> NDArray[Any]:
        """Dense, with NaN where there is no entry."""
        entries, dtype = self.native.tocoo(copy=True), np.result_type(self.native.dtype, np.float32)
        n_bytes = self.n_rows * len(self.keys) * dtype.itemsize
        _checks.memory(n_bytes, "the sparse matrix made dense", "pass fewer rows at a time")
        entries.sum_duplicates()
        dense = np.full(entries.shape, np.nan, dtype)
        dense[entries.row, entries.col] = entries.data
        return dense

    def take(self, rows: NDArray[np.intp]) -> Any:
        return self.native.tocsr()[rows].asformat(self.native.format)


def _names_of_matrix(matrix: Any, names: Sequence[str] | None) -> Sequence[str]:
    width = matrix.shape[1]
    keys = names or [f"x{index}" for index in range(width)]
    if len(keys) != width:
        raise ValueError(
            f"the array has {width} columns, but the model reads {len(keys)}: {keys[:8]}"
        )
    return keys


def dense_columns(matrix: NDArray[Any], for_fit: bool) -> DenseColumns | None:
    """A fit makes factors of booleans, and looks at huge integers column by column."""
    if isinstance(matrix, np.ma.MaskedArray) or matrix.itemsize > 8:
        return None
    matrix = np.asarray(matrix)
    if matrix.dtype.kind == "b" and not for_fit:
        return DenseColumns(matrix.view(np.uint8))
    is_plain = matrix.dtype.kind in "fiu" and (not for_fit or fits_floats(matrix))
    return DenseColumns.of(matrix) if is_plain else None


def _as_matrix(data: Any) -> NDArray[Any]:
    # As objects, or numpy would turn the numbers in a list of mixed rows into text.
    matrix = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if matrix.ndim != 2:
        shape = f"{matrix.ndim}-D " * (matrix.ndim > 0)
        hint = "; for a single row, a model has predict_one" * (matrix.ndim == 1)
        raise TypeError(
            "the data must be a pandas, polars or pyarrow table, a dict of columns, a list of rows"
            f" or a 2-D array, not a {shape}{type(data).__name__}{hint}"
        )
    return np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix
