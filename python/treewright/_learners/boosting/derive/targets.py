"""The response as numbers whose mean is worth knowing, whatever the loss."""

from typing import NamedTuple

import numpy as np

from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._statistics.survival import nelson_aalen

# This fraction of the values at each end is drawn in, so that a few cannot decide a fit.
_TAIL = 0.005
# A standard deviation is cut into so many steps. The response's unit then changes next to nothing.
STEPS = 1024


class Standardised(NamedTuple):
    """The values are about `centre + spread * scores`."""

    scores: Floats
    centre: float
    spread: float

    @classmethod
    def of(cls, values: Floats) -> "Standardised":
        """A missing or infinite value scores zero."""
        is_known = np.abs(values) < 1e150
        if not len(known := np.sort(values[is_known])):
            return cls(np.zeros(len(values)), 0.0, 0.0)
        # The tails are counted among the values that are not the median, which may be few.
        median = known[len(known) // 2]
        n_below, n_above = np.count_nonzero(known < median), np.count_nonzero(known > median)
        low, high = known[int(2 * _TAIL * n_below)], known[-1 - int(2 * _TAIL * n_above)]
        excesses = known.clip(low, high) - median
        centre, spread = float(median + excesses.mean()), float(excesses.std())
        scores = np.where(is_known, values.clip(low, high) - centre, 0) / (spread or 1)
        return cls(np.rint(scores * STEPS) / STEPS, centre, spread)


def target(rows: Training, of_class: int | None) -> Standardised:
    """Whether a row is of a class, its number, or for survival its martingale residual."""
    if of_class is not None:
        return Standardised.of((rows.response == of_class).astype(float))
    values = np.asarray(rows.response, float)
    if rows.events is not None:
        values = rows.events - nelson_aalen(values, rows.events, rows.weights).at(values)
    return Standardised.of(values)


def commonest_classes(rows: Training, most: int) -> list[int | None]:
    """What `target` is asked for. Of two classes one tells all, and numbers have none."""
    if rows.n_classes <= 2:
        return [rows.n_classes - 1 if rows.n_classes else None]
    totals = np.bincount(rows.response, rows.weights, rows.n_classes)
    return [int(code) for code in np.argsort(-totals, kind="stable")[:most]]
