"""The record of a BART model."""

from dataclasses import dataclass

import numpy as np

from treewright import _core
from treewright._fitted.record import Fitted
from treewright._settings.bart import BartSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBart(Fitted[_core.Posterior, BartSettings]):
    family = "Bart"
    engine_type = _core.Posterior
    importance_measure = "share of splits"

    # The rows of `n_dropped` whose response was a code for a missing value, such as 99999.
    n_coded: int = 0
    # Format 2 counted the rows left out for an outlying response here, and not in `n_dropped`.
    n_wild: int = 0

    @property
    def mean_leaves(self) -> float:
        return 1 + sum(self.engine.splits()) / self.engine.n_trees

    @property
    def size(self) -> int:
        """The trees of one draw, not of all."""
        return round(self.engine.n_trees * self.mean_leaves)

    def importance(self) -> dict[str, float]:
        splits = np.array(self.engine.splits())
        return self.ranked(splits / (splits.sum() or 1))

    def check_loaded(self) -> None:
        if self.settings.burn_in is None or self.settings.thin is None:
            raise ValueError("burn_in and thin must be those that were used")
