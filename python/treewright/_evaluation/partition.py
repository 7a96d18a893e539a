"""Dividing a table into training, quiz and test rows."""

import math
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.design import read_groups, read_keys
from treewright._data.reading import Source
from treewright._holdout.folds import grouped_parts

Data = TypeVar("Data")


class TrainTest(NamedTuple, Generic[Data]):
    train: Data
    test: Data


class TrainQuizTest(NamedTuple, Generic[Data]):
    train: Data
    quiz: Data
    test: Data


@overload
def divide_train_test(
    data: Data,
    prop_train: float = ...,
    prop_quiz: None = ...,
    seed: int | None = ...,
    stratify: Any = ...,
    *,
    groups: Any = ...,
) -> TrainTest[Data]: ...


@overload
def divide_train_test(
    data: Data,
    prop_train: float,
    prop_quiz: float,
    seed: int | None = ...,
    stratify: Any = ...,
    *,
    groups: Any = ...,
) -> TrainQuizTest[Data]: ...


@overload
def divide_train_test(
    data: Data,
    prop_train: float = ...,
    *,
    prop_quiz: float,
    seed: int | None = ...,
    stratify: Any = ...,
    groups: Any = ...,
) -> TrainQuizTest[Data]: ...


def divide_train_test(
    data: Any,
    prop_train: float = 0.6,
    prop_quiz: float | None = None,
    seed: int | None = None,
    stratify: Any = None,
    *,
    groups: Any = None,
) -> TrainTest[Any] | TrainQuizTest[Any]:
    """Divides a table at random into `(train, test)`, or `(train, quiz, test)` with `prop_quiz`.

    A seed gives the rows that it gives in R. The parts have the table's type and keep its order.
    `stratify`, a column's name or an array, gives each of its values its due share of each part.
    `groups`, a column's name or an array, keeps the rows that share a value in one part. The shares
    are then met as nearly as whole groups allow, and a group's stratum is its rarest value of
    `stratify`. A row without a group is an error.
    """
    shares = [_checks.real("prop_train", prop_train, above=0, below=1)]
    if prop_quiz is not None:
        shares.append(_checks.real("prop_quiz", prop_quiz, above=0, below=1))
    if sum(shares) >= 1:
        raise ValueError("prop_train and prop_quiz must sum to less than 1, to leave test rows")
    seed = _checks.seed(None) if seed is None else _checks.whole("seed", seed, -(2**31), 2**32 - 1)
    source = Source(data)
    n_rows = _checks.whole("the number of rows", source.n_rows, 1, 2**32 - 1)
    sizes = [math.floor(n_rows * share) for share in shares]
    seed %= 2**32
    strata = None if stratify is None else read_keys(source, stratify, "stratify").codes + 1
    if groups is not None:
        part_of_row = grouped_parts(read_groups(source, groups).codes, strata, shares, seed)
    elif strata is not None:
        part_of_row = _stratified(strata, _core.r_permutation(n_rows, seed), sizes)
    else:
        tickets = _core.r_permutation(n_rows, seed)
        part_of_row = np.searchsorted(np.cumsum(sizes), tickets, side="right")
    parts = [source.take(np.flatnonzero(part_of_row == part)) for part in range(len(sizes) + 1)]
    return TrainTest(*parts) if prop_quiz is None else TrainQuizTest(*parts)


def _stratified(strata: NDArray[Any], tickets: NDArray[Any], sizes: list[int]) -> NDArray[Any]:
    """In each stratum, the lowest tickets train and the next quiz."""
    counts = np.bincount(strata)
    rank = np.empty(len(strata), np.int64)
    rank[np.argsort(strata.astype(np.int64) << 32 | tickets)] = np.arange(len(strata))
    part_of_row = np.zeros(len(strata), np.int8)
    end = np.cumsum(counts) - counts
    for size in sizes:
        # Rounding the running total makes the quotas add up to the size, each within one row.
        quotas = np.diff(np.cumsum(counts) * size // counts.sum(), prepend=0)
        end, counts = end + quotas, counts - quotas
        part_of_row += rank >= end[strata]
    return part_of_row
