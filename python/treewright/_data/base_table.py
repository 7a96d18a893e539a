"""The one interface behind which each library's table stands. Columns go by position."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import (
    get_pyarrow,
)
from numpy.typing import NDArray

from treewright._data.arrow import take_arrow
from treewright._data.columns import read_column
from treewright._data.storage import (
    Columns,
    Entries,
)
from treewright._data.values import Values


class Table(ABC):
    # The pandas index that a column from elsewhere must not contradict.
    index: Any = None

    def __init__(self, native: Any, keys: Sequence[Any], n_rows: int) -> None:
        self.native, self.keys, self.n_rows = native, keys, n_rows

    @abstractmethod
    def column(self, position: int) -> Any: ...

    def read(self, position: int, name: str, all_levels: bool) -> Values:
        return read_column(self.column(position), name, all_levels)

    def read_stored(self, position: int, name: str, all_levels: bool) -> Values | Entries:
        """As `read`, but a sparse column of numbers stays so."""
        return self.read(position, name, all_levels)

    def numbers_in_place(self, positions: list[int] | None, for_fit: bool) -> Columns | None:
        """Those columns, or all, if they are held as a matrix of plain numbers, or a few such."""
        return None

    def numbers_of_few_rows(self, positions: list[int] | None) -> NDArray[Any] | None:
        """Those columns, or all, as one matrix, if each holds plain integers or floats."""
        return None

    def stored_index(self) -> list[str]:
        """The columns that are known to hold a pandas index."""
        return []

    def take(self, rows: NDArray[np.intp]) -> Any:
        """The rows, which must ascend, in the table's own type."""
        return take_rows(self.native, rows)


def take_rows(data: Any, rows: NDArray[np.intp]) -> Any:
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows.tolist()]
    if (pyarrow := get_pyarrow()) and isinstance(data, pyarrow.Array | pyarrow.ChunkedArray):
        return take_arrow(data, rows)
    is_indexed = isinstance(data, np.ndarray) or not hasattr(data, "take")
    return data[rows] if is_indexed else data.take(rows)
