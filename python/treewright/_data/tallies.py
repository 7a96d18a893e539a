"""Aggregated tables, in which a row stands for many observations, and its weight counts them.

Ensembles judge a row by the others, and in such a table the others say nothing of it or contradict
it. So each row is divided into copies that share its weight, as if it had never been aggregated.
"""

import math

import numpy as np
from numpy.typing import NDArray

from treewright._data.schema import Coded
from treewright._data.training import Training
from treewright._data.values import Floats

# A longer or wider table is taken as it is.
MAX_ROWS, MAX_PREDICTORS = 10_000, 30
# A row gets at most the larger of so many copies and its share of so many rows.
_ENOUGH_COPIES, _ENOUGH_ROWS = 10, 20_000
# With more rows than this, a level can be learned from the other cells that have it.
_MAX_LEVEL_ROWS = 4


def disaggregated(training: Training) -> Training:
    """The rows, followed by their copies if the table is aggregated."""
    table, weights = training.table, training.weights
    if (
        weights is None
        or training.exposure is not None
        or training.events is not None
        or table.n_rows > MAX_ROWS
        or len(table.columns) > MAX_PREDICTORS
        or weights.min() == weights.max()
    ):
        return training
    columns, cells = list(table.columns), np.zeros(table.n_rows, np.intp)
    for column in columns:
        cells = _ranks(cells * table.n_rows + _ranks(column))
    if not (_is_contingency_table(cells, _ranks(training.response)) or _has_means(cells, table)):
        return training
    copies = _counts(weights, max(_ENOUGH_COPIES, _ENOUGH_ROWS // table.n_rows))
    rows = np.r_[: table.n_rows, np.arange(table.n_rows).repeat(copies - 1)]
    return training._replace(
        table=Coded([column[rows] for column in columns], table.levels, len(rows)),
        response=training.response[rows],
        weights=(weights / copies)[rows],
    )


def _is_contingency_table(cells: NDArray[np.intp], responses: NDArray[np.intp]) -> bool:
    """Rows share their predictors, but never their response too, as by chance they would."""
    n_rows = len(cells)
    if cells.max() + 1 > 0.9 * n_rows or _pairs(_ranks(cells * n_rows + responses)):
        return False
    by_chance = _pairs(cells) * _pairs(responses) / math.comb(n_rows, 2)
    return by_chance >= min(3, n_rows / 8)


def _has_means(cells: NDArray[np.intp], table: Coded) -> bool:
    """One row for each cell of a crossing of factors, and few for each level."""
    if None in table.levels or _pairs(cells):
        return False
    sizes = [len(np.unique(column)) for column in table.columns]
    return math.prod(sizes) / 2 < table.n_rows <= _MAX_LEVEL_ROWS * max(sizes)


def _counts(weights: Floats, most: int) -> NDArray[np.intp]:
    """The least whole numbers in proportion to the weights, cut off at `most`."""
    ratios = weights / weights.min()
    for lightest in range(1, most):
        counts = np.rint(lightest * ratios)
        if np.allclose(counts, lightest * ratios, rtol=1e-9, atol=0):
            return np.asarray(np.minimum(counts, most), np.intp)
    return np.full(len(weights), most)


def _ranks(values: NDArray[np.generic]) -> NDArray[np.intp]:
    return np.unique(values, return_inverse=True)[1]


def _pairs(groups: NDArray[np.intp]) -> int:
    """How many pairs of rows are in one group."""
    sizes = np.bincount(groups)
    return int(sizes @ (sizes - 1)) // 2
