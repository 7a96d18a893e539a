"""The rows on which a fit tunes itself. Those of a large table are a sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.training import Training
from treewright._data.values import Floats

# Beyond this, more rows hardly change which settings win.
MAX_ROWS = 60_000
# A sample grows until it has this many rows outside the commonest class, or that are not zero,
# or that are events.
MIN_RARE_ROWS = 2_000


class Sample(NamedTuple):
    training: Training
    validation: Training | None
    # The rows that the final fit will learn from.
    n_rows: int

    @classmethod
    def of(cls, training: Training, validation: Training | None, seed: int) -> "Sample":
        def drawn(rows: Training) -> Training:
            return draw(rows, 0, fraction_of(response_counts(rows), rows.n_classes), seed)

        return cls(drawn(training), validation and drawn(validation), training.table.n_rows)

    def truncated(self) -> tuple["Sample", float]:
        """With weights at which no few rows settle the choice alone, and the share of weight left.

        Each class is taken apart, so that weights that balance the classes stay as they are.
        """
        rows = self.training
        if rows.weights is None or self.validation is not None:
            return self, 1.0
        weights = rows.weights.copy()
        classes = rows.response if rows.n_classes else np.zeros(len(weights))
        for each in np.unique(classes):
            own = classes == each
            weights[own] = np.minimum(weights[own], _weight_cap(weights[own]))
        kept = float(weights.sum() / rows.weights.sum())
        return self._replace(training=rows._replace(weights=weights)), kept


def _weight_cap(weights: Floats) -> float:
    """The largest cap that is at most √n times the mean of the capped weights (Ionides 2008)."""
    rising, root = np.sort(weights), np.sqrt(len(weights))
    n_capped = np.arange(len(weights))[::-1]
    last = np.flatnonzero(rising * (root - n_capped) <= np.cumsum(rising))[-1]
    return float(rising[: last + 1].sum() / (root - n_capped[last]))


def strata_of(rows: Training) -> NDArray[np.intp]:
    """Each row's class, or whether it is an event, or whether its number is not zero."""
    if rows.events is not None:
        return rows.events.astype(np.intp)
    return (rows.response if rows.n_classes else rows.response != 0).astype(np.intp)


def response_counts(part: Training) -> NDArray[np.intp]:
    """The rows in each stratum. These add up over parts."""
    return np.bincount(strata_of(part), minlength=max(part.n_classes, 2))


def fraction_of(counts: NDArray[np.intp], n_classes: int) -> float:
    """The fraction of the rows to draw, from the whole table's `response_counts`."""
    n_rare = counts.sum() - counts.max() if n_classes else counts[1]
    return float(min(1, max(MAX_ROWS / counts.sum(), MIN_RARE_ROWS / n_rare if n_rare else 0)))


def draw(part: Training, first_row: int, fraction: float, seed: int) -> Training:
    """Whether a row is drawn follows from its number alone, however the table is divided."""
    if fraction == 1:
        return part
    generator = np.random.Generator(np.random.PCG64([seed, 2]).advance(first_row))
    return part.take(generator.random(part.table.n_rows) < fraction)
