"""Dividing a table into training, quiz and test rows."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.reading import Source, as_frame


class TrainTest(NamedTuple):
    train: Any
    test: Any


class TrainQuizTest(NamedTuple):
    train: Any
    quiz: Any
    test: Any


def divide_train_test(
    data: Any,
    prop_train: float = 0.6,
    prop_quiz: float | None = None,
    seed: int | None = None,
    stratify: Any = None,
) -> Any:
    """Divides a table at random into `(train, test)`, or `(train, quiz, test)` with `prop_quiz`.

    A seed gives the rows that it gives in R. The parts have the table's type and keep its order.
    `stratify`, a column's name or an array, gives each of its values its due share of each part.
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
    tickets = _core.draw_tickets(n_rows, seed % 2**32)
    if stratify is None:
        part_of_row = np.searchsorted(np.cumsum(sizes), tickets, side="right")
    else:
        is_name = isinstance(stratify, str)
        values = source.read(stratify) if is_name else source.read_beside(stratify, "stratify")
        part_of_row = _stratified(values.as_labels().codes + 1, tickets, sizes)
    parts = [
        _take(data, np.flatnonzero(part_of_row == part), n_rows) for part in range(len(sizes) + 1)
    ]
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


def _take(data: Any, rows: NDArray[np.intp], n_rows: int) -> Any:
    if isinstance(data, Mapping):
        for name, column in data.items():
            if len(column) != n_rows:
                raise ValueError(f"{name!r} has {len(column)} values for {n_rows} rows")
        return {name: _take(column, rows, n_rows) for name, column in data.items()}
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows.tolist()]
    if is_pandas_dataframe(data) or is_pandas_series(data):
        return data.take(rows)
    if (frame := as_frame(data)) is not None:
        return frame[rows] if isinstance(data, nw.DataFrame) else frame[rows].to_native()
    return (
        data[rows] if isinstance(data, np.ndarray) or not hasattr(data, "take") else data.take(rows)
    )
