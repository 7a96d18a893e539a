"""Responses so far from all others that they alone would decide a prior or a choice."""

import heapq

import numpy as np

from treewright._data.training import Training
from treewright._data.values import Floats, Mask

# A wild response is this many times as far from the median as any ordinary one. A long tail thins
# out by degrees, and leaves no such gap.
GAP = 10
# They are at most one row in a hundred; or in a small table, three rows and one in twenty.
ROWS_FOR_EACH = 100
FEW, ROWS_FOR_EACH_OF_FEW = 3, 20


def without_wild(training: Training) -> Training:
    """The rows to choose settings on. One wild error would outweigh all that a model can learn."""
    if training.n_classes or training.events is not None:
        return training
    wild = wild_rows(training)
    return training.take(~wild) if wild.any() else training


def wild_rows(training: Training) -> Mask:
    response = training.response.astype(np.float64, copy=False)
    n_rows = len(response)
    most = max(n_rows // ROWS_FOR_EACH, min(FEW, n_rows // ROWS_FOR_EACH_OF_FEW))
    distances = np.abs(response - np.median(response))
    farthest = np.sort(distances)[::-1][: most + 1]
    # Where all others are equal, the few that differ are all that there is to learn.
    is_gap = (farthest[:-1] > GAP * farthest[1:]) & (farthest[1:] > 0)
    wild = np.zeros(n_rows, bool)
    for bound in farthest[1:][is_gap]:
        group = (distances > bound) & ~wild
        if not _is_explained(training, group):
            wild |= group
    return wild


def _is_explained(training: Training, group: Mask) -> bool:
    """Whether one or two predictors all but single out the rows, which are then a real effect."""
    size, table = np.count_nonzero(group), training.table
    if size < 2:
        return False
    pairs = zip(table.columns, table.levels, strict=True)
    spans = (_rows_like(column, group, levels is not None) for column, levels in pairs)
    # Some pair of many predictors boxes in a very few rows by chance.
    narrowest = heapq.nsmallest(1 if size <= FEW else 2, spans, key=np.count_nonzero)
    return bool(np.count_nonzero(np.logical_and.reduce(narrowest)) <= 2 * size)


def _rows_like(column: Floats, group: Mask, is_factor: bool) -> Mask:
    """The rows with the group's levels, or in the range of its values."""
    values = column[group]
    if is_factor:
        levels = np.unique(values)
        # Levels that the rows do not share are mere names.
        return np.isin(column, levels) | (2 * len(levels) > len(values))
    present = values[~np.isnan(values)]
    inside = (column >= present.min(initial=np.inf)) & (column <= present.max(initial=-np.inf))
    like: Mask = inside | (np.isnan(column) & (len(present) < len(values)))
    return like
