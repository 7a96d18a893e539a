"""The rows of the tables by which models are chosen."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Candidate:
    leaves: int
    alpha: float
    cp: float
    # The training cost over the root's.
    rel_error: float
    # The mean cost of a held-out row, and its standard error.
    cv_error: float
    cv_se: float


@dataclass(frozen=True)
class Attempt:
    # The keywords that the grid varies.
    settings: dict[str, Any]
    # Leaves, summed over the trees of an ensemble.
    size: int
    # On the quiz rows, or the mean over the folds; see `Tuning.measure`.
    error: float
    # The standard error of a mean over folds.
    se: float | None = None
