"""From the `folds`, `groups` and `time` that a user gives to the folds of a cross-validation."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.design import read_groups, read_keys, read_times
from treewright._data.reading import Source
from treewright._data.values import Mask
from treewright._holdout.folds import Design, Fold, Folds, Positions, periods


def make_folds(
    source: Source,
    usable: Mask,
    strata: NDArray[Any] | None,
    *,
    folds: Any,
    groups: Any,
    time: Any,
    seed: int,
    copies: Callable[[], NDArray[Any] | None],
) -> Sequence[Fold]:
    """`usable` marks the rows that can be scored, and `strata` holds the classes' codes.

    `copies` gives a key for each row, if some rows are copies of others.
    """
    if time is not None and (groups is not None or not isinstance(folds, numbers.Number)):
        raise ValueError("time needs folds to be a number, and cannot go with groups")
    if isinstance(folds, numbers.Number):
        if np.count_nonzero(usable) < 2:
            raise ValueError("cross-validation needs at least two rows with a response")
        count = _checks.whole("folds", folds, 2, int(np.count_nonzero(usable)))
        if time is not None:
            return Folds(periods(read_times(source, time), count + 1, usable), is_forward=True)
        # The rows that cannot be scored are a stratum of their own, after the others.
        classes = np.zeros(len(usable), np.intp) if strata is None else strata
        classes = np.where(usable, classes, classes.max() + 1)
        design = Design(classes, copies() if groups is None else read_groups(source, groups).codes)
        if groups is None and design.max_folds < count:
            design = Design(classes)
        return design.folds(count, seed)
    if hasattr(folds, "split") and not isinstance(folds, str):
        blank = np.zeros(len(usable))
        codes = None if groups is None else read_groups(source, groups).codes
        folds = folds.split(blank, blank if strata is None else strata, codes)
    elif groups is not None:
        raise ValueError("groups needs folds to be a number or a splitter; these folds are fixed")
    if isinstance(folds, Iterator):
        folds = list(folds)
    if isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        return [_checked(pair, len(usable)) for pair in folds]
    return Folds(given_folds(source, folds))


def given_folds(source: Source, folds: Any, rows: Mask | slice = slice(None)) -> Positions:
    """The fold of each of `rows`, from 0, by a column's name or an array."""
    codes = read_keys(source, folds, "folds").codes[rows]
    distinct, fold_of_row = np.unique(codes, return_inverse=True)
    if len(distinct) < 2 or distinct[0] < 0:
        raise ValueError("folds must put every row in a fold, and use at least two")
    return fold_of_row


def _checked(pair: Any, n_rows: int) -> Fold:
    parts = [np.asarray(part) for part in pair]
    if len(parts) != 2 or not all(
        part.ndim == 1 and part.dtype.kind in "iu" and len(part) for part in parts
    ):
        raise ValueError("each of folds must be a pair of train and test positions, neither empty")
    if min(part.min() for part in parts) < 0 or max(part.max() for part in parts) >= n_rows:
        raise ValueError(f"the positions in folds must be from 0 to {n_rows - 1}")
    train, test = (part.astype(np.intp) for part in parts)
    if np.isin(test, train).any():
        raise ValueError("one of folds has a row among both its train and its test positions")
    return train, test
