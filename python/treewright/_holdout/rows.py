"""The source of a fit's rows: one local table, or the partitions of a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from treewright._data.training import Training

T = TypeVar("T")


class Rows(Protocol):
    """A function is given each part in turn, with the number of the part's first row.

    What it does must not depend on how the table is divided, or a cluster's fit would differ.
    """

    @property
    def n_rows(self) -> int: ...

    def gather(self, function: Callable[[Training, int], T]) -> list[T]:
        """The results come to this process, so they should be small."""

    def map(self, function: Callable[[Training, int], Training]) -> "Rows":
        """The results stay where the rows are."""


@dataclass(frozen=True)
class LocalRows:
    training: Training

    @property
    def n_rows(self) -> int:
        return self.training.table.n_rows

    def gather(self, function: Callable[[Training, int], T]) -> list[T]:
        return [function(self.training, 0)]

    def map(self, function: Callable[[Training, int], Training]) -> "LocalRows":
        return LocalRows(function(self.training, 0))


def whole(part: Training, first_row: int) -> Training:
    """For `gather`, to bring every row here."""
    return part
