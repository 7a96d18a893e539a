"""A model's answers beside the truth, row by row, from which a trial is drawn."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.values import Floats, Level


class RiskGroups(NamedTuple):
    # From 0, which has the lowest predicted risks.
    of_row: NDArray[np.intp]
    times: Floats
    # Groups × times of the mean predicted chance of lasting.
    predicted: Floats


class Outcomes(NamedTuple):
    response: str
    # For classes, `truth` and `predictions` are positions in it. Otherwise it is empty.
    labels: list[Level]
    truth: NDArray[Any]
    predictions: Floats
    weights: Floats
    is_weighted: bool
    # Of two classes, the position of the one that is sought, and its probabilities.
    positive: int
    chances: Floats | None
    # Whether `truth` holds rates, and `weights` are multiplied by the exposure.
    has_exposure: bool
    risk_groups: RiskGroups | None
    # The chance from which a row was called positive, if the user gave one.
    threshold: float | None

    def confusion(self, classes: NDArray[np.intp]) -> NDArray[Any]:
        """Predictions × truth for those classes: counts, or with weights their sums."""
        side = len(classes) + 1
        positions = np.full(len(self.labels), side - 1)
        positions[classes] = np.arange(side - 1)
        cells = positions[self.predictions.astype(np.intp)] * side + positions[self.truth]
        sums = np.bincount(cells, self.weights if self.is_weighted else None, side * side)
        return sums.reshape(side, side)[:-1, :-1]


def even_groups(values: Floats, weights: Floats, count: int) -> NDArray[np.intp]:
    """Each row's rank among at most `count` groups of like weight. Equal values share a group."""
    _, rank = np.unique(values, return_inverse=True)
    masses = np.bincount(rank, weights)
    if len(masses) <= count:
        return rank
    middles = (np.cumsum(masses) - masses / 2) / masses.sum()
    _, groups = np.unique(np.minimum(middles * count, count - 1).astype(int), return_inverse=True)
    return groups[rank]
