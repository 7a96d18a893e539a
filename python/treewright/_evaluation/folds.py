"""Dividing a table's rows into the folds of a cross-validation."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.predictors import read_keys
from treewright._data.reading import Source
from treewright._data.values import Labels, Mask, Values
from treewright._evaluation.partition import grouped_parts, read_given

Positions: TypeAlias = NDArray[np.intp]
# The rows to fit and the rows to score.
Fold: TypeAlias = tuple[Positions, Positions]


class _ByNumber(Sequence[Fold]):
    """Makes each fold when it is asked for, as there may be as many as rows."""

    def __init__(self, fold_of_row: NDArray[Any], *, forward: bool = False) -> None:
        self._fold_of_row, self._forward = fold_of_row, forward

    def __len__(self) -> int:
        return int(self._fold_of_row.max()) + 1 - self._forward

    def __getitem__(self, index: Any) -> Any:
        own, fold = range(len(self))[index] + self._forward, self._fold_of_row
        is_fitted = fold < own if self._forward else fold != own
        return np.flatnonzero(is_fitted), np.flatnonzero(fold == own)


def make_folds(
    source: Source,
    usable: Mask,
    strata: NDArray[Any] | None,
    *,
    folds: Any,
    groups: Any,
    time: Any,
    seed: int,
) -> Sequence[Fold]:
    """`usable` marks the rows that can be scored, and `strata` holds the classes' codes."""
    group_of_row = None if groups is None else read_keys(source, groups, "groups")
    if time is not None and (groups is not None or not isinstance(folds, numbers.Number)):
        raise ValueError("time needs folds to be a number, and cannot go with groups")
    if isinstance(folds, numbers.Number):
        if np.count_nonzero(usable) < 2:
            raise ValueError("cross-validation needs at least two rows with a response")
        count = _checks.whole("folds", folds, 2, int(np.count_nonzero(usable)))
        if time is not None:
            return _by_time(read_given(source, time, "time"), usable, count)
        # The rows that cannot be scored are a stratum of their own, after the others.
        classes = np.zeros(len(usable), np.intp) if strata is None else strata
        classes = np.where(usable, classes, classes.max() + 1)
        if group_of_row is None:
            return _ByNumber(_dealt(classes, count, seed))
        shares, rarity = [1 / count] * (count - 1), np.where(usable, classes + 1, 0)
        return _ByNumber(grouped_parts(group_of_row, rarity, shares, seed % 2**32))
    if hasattr(folds, "split") and not isinstance(folds, str):
        blank, codes = np.zeros(len(usable)), group_of_row and group_of_row.codes
        folds = folds.split(blank, blank if strata is None else strata, codes)
    elif groups is not None:
        raise ValueError("groups needs folds to be a number or a splitter; these folds are fixed")
    if isinstance(folds, Iterator):
        folds = list(folds)
    if isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        return [_checked(pair, len(usable)) for pair in folds]
    return _ByNumber(given_folds(source, folds))


def given_folds(source: Source, folds: Any, rows: Mask | slice = slice(None)) -> Positions:
    """The fold of each of `rows`, from 0, by a column's name or an array."""
    codes = read_keys(source, folds, "folds").codes[rows]
    distinct, fold_of_row = np.unique(codes, return_inverse=True)
    if len(distinct) < 2 or distinct[0] < 0:
        raise ValueError("folds must put every row in a fold, and use at least two")
    return fold_of_row


def _dealt(strata: NDArray[Any], count: int, seed: int) -> Positions:
    """Deals each stratum's shuffled rows round the folds, going on where the last left off."""
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    fold_of_row = np.empty(len(strata), np.intp)
    fold_of_row[order] = np.arange(len(strata)) % count
    return fold_of_row


def _by_time(time: Values, usable: Mask, count: int) -> Sequence[Fold]:
    """One period more than there are folds, each fitted on all before it. Ties stay together."""
    if isinstance(time, Labels) and not time.ordered:
        raise TypeError("time must hold numbers, dates or ordered categories; convert it")
    if time.missing().any():
        raise ValueError(f"time is missing in {time.missing().sum():,} rows; remove them")
    moments = time.codes if isinstance(time, Labels) else time.values
    distinct, sizes = np.unique(moments[usable], return_counts=True)
    if len(distinct) <= count:
        raise ValueError(f"{count} folds need {count + 1} distinct times, not {len(distinct)}")
    steps = np.arange(1, count + 1)
    starts = np.searchsorted(np.cumsum(sizes) - sizes / 2, steps * sizes.sum() / (count + 1))
    # However uneven the times, each period gets at least one.
    slack = np.maximum.accumulate(np.clip(starts - steps, 0, len(distinct) - count - 1))
    return _ByNumber(np.searchsorted(distinct[steps + slack], moments, "right"), forward=True)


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
