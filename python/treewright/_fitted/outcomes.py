"""A model's answers beside the truth, row by row, from which a trial is drawn."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.values import Floats, Level


class Outcomes(NamedTuple):
    response: str
    # Empty for numbers. For classes, `truth` and `predictions` are positions in it.
    labels: list[Level]
    truth: NDArray[Any]
    predictions: Floats
    weights: Floats
    is_weighted: bool
    # Of two classes, the position of the one that is sought, and its probabilities.
    positive: int
    chances: Floats | None

    def confusion(self, classes: NDArray[np.intp]) -> NDArray[Any]:
        """Predictions × truth for those classes: counts, or with weights their sums."""
        side = len(classes) + 1
        places = np.full(len(self.labels), side - 1)
        places[classes] = np.arange(side - 1)
        cells = places[self.predictions.astype(np.intp)] * side + places[self.truth]
        sums = np.bincount(cells, self.weights if self.is_weighted else None, side * side)
        return sums.reshape(side, side)[:-1, :-1]
