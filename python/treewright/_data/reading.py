"""A user's table, whose columns are found by name and read only when asked for."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow
from numpy.typing import NDArray

from treewright._cached import cached_property
from treewright._data.base_table import Table
from treewright._data.column_warnings import hint_for_absent
from treewright._data.columns import FEW_ROWS
from treewright._data.matrices import Matrix, SparseMatrix
from treewright._data.storage import Columns, DenseColumns, Entries
from treewright._data.tables import Query, open_frame, open_table, read_beside
from treewright._data.values import Values

# Fewer columns than this are read singly sooner than they are picked out of a table.
_MIN_PICKED_COLUMNS = 4
_WRAPPERS = (nw.DataFrame, nw.LazyFrame)
# What Arrow, pandas, polars and DuckDB call a column that has no name in a file's header.
_NO_NAME = re.compile(r"|Unnamed: \d+|_duplicated_\d+|column\d+")


class Source:
    def __init__(self, data: Any, matrix_names: Sequence[str] | None = None) -> None:
        """A matrix has no names: it takes `matrix_names`, or else x0, x1 and so on."""
        self._is_wrapped = isinstance(data, _WRAPPERS)
        self._given = open_table(data.to_native() if self._is_wrapped else data, matrix_names)
        self._collected: Table | None = None
        self.is_nameless = matrix_names is None and isinstance(self._given, Matrix | SparseMatrix)

    @cached_property
    def names(self) -> list[str]:
        """The columns that may be predictors unasked."""
        return list(self._given.keys) if self.is_nameless else self.candidates(None)

    def candidates(self, predictors: Collection[str] | None) -> list[str]:
        """All columns but a stored pandas index, and the nameless last ones that separators at the
        ends of a file's lines make. For a fit those are the empty ones. Once a model has its
        `predictors`, they are all others, so that a batch's values decide nothing."""
        stored = self._given.stored_index() if isinstance(self._given, Table) else []
        names = list(map(str, self._given.keys))
        while len(names) > 1 and _NO_NAME.fullmatch(names[-1]):
            if predictors is None:
                is_spare = self._is_empty(len(names) - 1)
            else:
                is_spare = len(names) > len(predictors) and names[-1] not in predictors
            if not is_spare:
                break
            names.pop()
        return [
            name for name in names if name not in stored and not name.startswith("__index_level_")
        ]

    def _is_empty(self, position: int) -> bool:
        table, name = self._given, str(self._given.keys[position])
        if isinstance(table, Query):
            table, position = table.collect([position]), 0
        return table.n_rows > 0 and bool(table.read(position, name, False).missing().all())

    @property
    def n_rows(self) -> int:
        return self._table.n_rows

    def __contains__(self, name: str) -> bool:
        return name in self._counts

    def require(self, names: Iterable[str]) -> None:
        """Checks that each name is that of one column. It reads no rows."""
        counts = self._counts
        for name in names:
            if name not in counts:
                raise ValueError(
                    f"the data has no column {name!r}{hint_for_absent(name, self.names)}"
                )
            if counts[name] > 1:
                raise ValueError(f"the data has two columns named {name!r}; rename one")

    def load(self, names: Iterable[str | None]) -> None:
        """Promises that no other columns will be read, so that a lazy table collects only these.

        A lazy table is collected once, since its rows may come in another order the next time.
        Without this call, the first use of its rows collects every column.
        """
        if isinstance(self._given, Query) and self._collected is None:
            wanted = dict.fromkeys(name for name in names if name is not None)
            self.require(wanted)
            positions = [at for at, name in enumerate(self._given.keys) if name in wanted]
            self._collected = self._given.collect(positions)

    def read(self, name: str, all_levels: bool = True) -> Values:
        """Without `all_levels`, declared levels that no row has, and their order, may be lost."""
        self.require([name])
        return self._table.read(self._positions[name], name, all_levels)

    def read_stored(self, name: str, all_levels: bool = True) -> Values | Entries:
        """As `read`, but a sparse column of numbers stays so."""
        self.require([name])
        return self._table.read_stored(self._positions[name], name, all_levels)

    def read_beside(self, column: Any, name: str) -> Values:
        """Reads a column that must have one value for each of this table's rows, in order."""
        return read_beside(self._table, column, name)

    def read_numbers(self, names: list[str], *, for_fit: bool = False) -> Columns | None:
        """The distinct `names` in one step, if all hold plain numbers: a few rows to predict as a
        copy, and others in place. `None` if they are to be read one by one."""
        table, positions = self._table, None
        if not names or (table.keys is not names and table.keys != names):
            if len(names) < _MIN_PICKED_COLUMNS:
                return None
            self.require(names)
            positions = list(map(self._positions.__getitem__, names))
        is_few = 0 < table.n_rows <= FEW_ROWS and not for_fit
        if is_few and (matrix := table.numbers_of_few_rows(positions)) is not None:
            return DenseColumns.of(matrix)
        return table.numbers_in_place(positions, for_fit)

    def with_absent_as_missing(self) -> "Source":
        """A sparse matrix with NaN where it has no entry. Any other table is as it was."""
        table = self._given
        return Source(table.with_gaps(), table.keys) if isinstance(table, SparseMatrix) else self

    def take(self, rows: NDArray[np.intp]) -> Any:
        """The rows, which must ascend, in the data's own type; from DuckDB, in Arrow's."""
        taken = self._table.take(rows)
        if isinstance(self._given, Query) and self._given.is_polars:
            taken = taken.lazy()
        return nw.from_native(taken) if self._is_wrapped else taken

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(map(str, self._given.keys))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {str(key): position for position, key in enumerate(self._table.keys)}

    @property
    def _table(self) -> Table:
        if isinstance(self._given, Table):
            return self._given
        if self._collected is None:
            self._collected = self._given.collect(list(range(len(self._given.keys))))
        return self._collected


def as_frame(data: Any, predictors: Sequence[str] | None = None) -> "nw.DataFrame[Any] | None":
    """A library's data frame, collected and with only the columns of `Source.names`; else `None`.

    Given a model's `predictors`, a nameless last column stays just if it is one of them.
    """
    if isinstance(data, np.ndarray):
        return None
    table = open_frame(nw.to_native(data, pass_through=True))
    if table is None:
        return None
    if isinstance(table, Query):
        table = table.collect(list(range(len(table.keys))))
    native, pyarrow = table.native, get_pyarrow()
    if pyarrow is not None and isinstance(native, pyarrow.RecordBatch):
        native = pyarrow.table(native)
    frame: nw.DataFrame[Any] = nw.from_native(native, eager_only=True)
    kept = set(Source(native).candidates(predictors))
    index = [key for key in table.keys if str(key) not in kept]
    return frame.drop(index) if index else frame
