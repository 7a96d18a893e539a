"""Coded columns in the form in which the user holds them, which the engine reads in place.

To Python each form is a sequence of float64 columns and int32 codes, made one at a time.
"""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright._cached import cached_property
from treewright._data.values import Floats, Mask

_READ_IN_PLACE = frozenset(map(np.dtype, "dfbBhHiIlLqQ"))
_FLOATS = frozenset(map(np.dtype, "df"))
_MAX_INDEX = 2**31 - 1

# A mask, a slice, or positions that ascend.
Rows: TypeAlias = Mask | slice | NDArray[np.intp]


def is_read_in_place(array: NDArray[Any]) -> bool:
    return array.dtype in _READ_IN_PLACE and array.flags.aligned


def fits_floats(array: NDArray[Any]) -> bool:
    """Whether 64-bit floats are sure to keep its numbers apart."""
    if array.dtype.kind == "f" or array.itemsize < 8 or not array.size:
        return True
    return bool(array.min() > -(2**53) and array.max() < 2**53)


def is_sparse(data: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


@dataclass(frozen=True)
class Entries:
    """One sparse column. Its rows rise, and every other row holds zero."""

    rows: NDArray[np.int32]
    values: Floats
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def dense(self) -> Floats:
        column = np.zeros(self.n_rows)
        column[self.rows] = self.values
        return column

    def at(self, positions: NDArray[np.intp]) -> "Entries":
        """The rows at some positions, which may repeat but not fall."""
        starts = np.searchsorted(positions, self.rows)
        counts = np.searchsorted(positions, self.rows, "right") - starts
        rows = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        return Entries(rows.astype(np.int32), self.values.repeat(counts), len(positions))


Stored: TypeAlias = NDArray[Any] | Entries


class Columns(Sequence[NDArray[Any]]):
    def __init__(self, stored: Any) -> None:
        self.stored = stored

    def __len__(self) -> int:
        return int(self.stored.shape[1])

    @property
    def n_rows(self) -> int:
        return int(self.stored.shape[0])

    def __getitem__(self, at: Any) -> Any:
        chosen = range(len(self))[at]
        return list(map(self.column, chosen)) if isinstance(chosen, range) else self.column(chosen)

    @abstractmethod
    def column(self, position: int) -> NDArray[Any]: ...

    @abstractmethod
    def each_stored(self) -> Iterable[Stored]:
        """The columns without a copy, each in its own type."""

    @abstractmethod
    def take(self, rows: Rows) -> "Columns": ...

    def is_surely_complete(self) -> bool:
        """Whether one quick look shows that no value is missing."""
        return False


class ListedColumns(Columns):
    def __init__(self, stored: list[Stored], levels: list[int | None]) -> None:
        self.stored, self._levels = stored, levels

    def __len__(self) -> int:
        return len(self.stored)

    @property
    def n_rows(self) -> int:
        return len(self.stored[0])

    def column(self, position: int) -> NDArray[Any]:
        column = self.stored[position]
        if isinstance(column, Entries):
            return column.dense()
        return np.asarray(column, np.float64 if self._levels[position] is None else np.int32)

    def each_stored(self) -> list[Stored]:
        return list(self.stored)

    def take(self, rows: Rows) -> "ListedColumns":
        has_entries = any(isinstance(column, Entries) for column in self.stored)
        positions = np.arange(self.n_rows)[rows] if has_entries else np.arange(0)
        taken = [
            column.at(positions) if isinstance(column, Entries) else column[rows]
            for column in self.stored
        ]
        return ListedColumns(taken, self._levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return aligned_columns, (self.stored, self._levels)


def aligned_columns(stored: Sequence[Stored], levels: list[int | None]) -> ListedColumns:
    """Arrays from another process may be views at any offset of a message, unfit for the engine."""
    aligned = [
        Entries(aligned_array(each.rows), aligned_array(each.values), each.n_rows)
        if isinstance(each, Entries)
        else aligned_array(each)
        for each in stored
    ]
    return ListedColumns(aligned, levels)


def aligned_array(array: NDArray[Any]) -> NDArray[Any]:
    return np.require(array, requirements="A")


class DenseColumns(Columns):
    """A 2-D array of numbers, in either order."""

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> "DenseColumns":
        return cls(matrix if is_read_in_place(matrix) else matrix.astype(np.float64))

    def column(self, position: int) -> Floats:
        return np.asarray(self.stored[:, position], np.float64)

    def each_stored(self) -> list[Stored]:
        return list(self.stored.T)

    def take(self, rows: Rows) -> "DenseColumns":
        return DenseColumns(self.stored[rows])

    def is_surely_complete(self) -> bool:
        return self.stored.dtype.kind != "f" or not np.isnan(self.stored.min())

    def __reduce__(self) -> tuple[Any, ...]:
        return DenseColumns.of, (self.stored,)


class SparseColumns(Columns):
    """A scipy matrix. The engine turns the rows of a CSR into the columns that it needs."""

    @classmethod
    def of(cls, matrix: Any) -> "SparseColumns":
        if matrix.format == "csr" and matrix.shape[0] <= _MAX_INDEX:
            if matrix.dtype not in _FLOATS:
                matrix = _without_repeats(matrix).astype(np.float64)
            parts = (matrix.data, matrix.indices, matrix.indptr)
            is_ready = all(part.flags.c_contiguous and part.flags.aligned for part in parts)
            return cls(matrix if is_ready else matrix.copy())
        return cls.by_column(matrix)

    @classmethod
    def by_column(cls, matrix: Any) -> "SparseColumns":
        """The form that the engine borrows as it is, for a table that it will see many times."""
        if max(matrix.nnz, matrix.shape[0]) > _MAX_INDEX:
            raise ValueError(f"a sparse matrix may have up to {_MAX_INDEX:,} rows and entries")
        given = _without_repeats(matrix.tocsc())
        # Another object, so that the user's keeps its arrays.
        result = type(given)(given.shape)
        result.data = np.require(given.data, np.float64, ["C", "A"])
        result.indices = np.require(given.indices, np.int32, ["C", "A"])
        result.indptr = np.require(given.indptr, np.int32, ["C", "A"])
        return cls(result)

    @cached_property
    def _csc(self) -> Any:
        return self.stored if self.stored.format == "csc" else self.by_column(self.stored).stored

    def entries(self, position: int) -> Entries:
        matrix = self._csc
        span = slice(*matrix.indptr[position : position + 2])
        return Entries(matrix.indices[span], matrix.data[span], matrix.shape[0])

    def column(self, position: int) -> Floats:
        return self.entries(position).dense()

    def each_stored(self) -> Iterable[Stored]:
        return map(self.entries, range(len(self)))

    def take(self, rows: Rows) -> "SparseColumns":
        return self.of(self.stored[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseColumns.of, (self.stored,)


def _without_repeats(matrix: Any) -> Any:
    """Sorted, with the entries of one cell summed in their own type, as `toarray` sums them."""
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
