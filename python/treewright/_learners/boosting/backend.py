"""What a boosted fit asks of the place where its rows are."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from treewright import _core
from treewright._data.schema import Schema
from treewright._holdout.rows import Rows
from treewright._learners.boosting.hooks import Objective
from treewright._settings.boost import BoostSettings

# From the settings, and a function that hears of each round, to the trees.
Grow: TypeAlias = Callable[[BoostSettings, Callable[[int], None] | None], _core.Booster]


class Backend(Protocol):
    """What differs between a local fit and one on a cluster."""

    def prepare(self) -> tuple[Schema, Rows, int]:
        """The schema, the rows to learn from, and how many were dropped."""

    def validation_rows(self, schema: Schema) -> Rows:
        """Those that the user gave."""

    def bins(self, rows: Rows, max_bins: int | None) -> _core.Bins: ...

    def grower(
        self, objective: Objective, rows: Rows, validation: Rows | None, bins: _core.Bins
    ) -> Grow: ...
