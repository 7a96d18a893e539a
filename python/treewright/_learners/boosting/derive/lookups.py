"""The mean response and the count of rows, by the levels of some factors.

A training row must not see its own response in its mean, or the trees would learn to read it back.
So it gets the mean of the rows before it, in a random order (Prokhorenkova and others 2018). Means
from the other folds will not do: on a level with many rows, they give away the fold's own mean.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._learners.boosting.derive.targets import STEPS, Standardised

# A mean is drawn toward that of all rows, as if it had this many more there.
PRIOR_ROWS = 2
# A model keeps the commonest combinations. The others count as unseen.
MAX_KEYS = 2**15


class Lookup(NamedTuple):
    keys: NDArray[np.int64]
    values: Floats
    fallback: float
    # For the rows that it was learned from, in place of what they would look up.
    own_values: Floats


class Order(NamedTuple):
    """The rows by time, or else at random. Those of one time or group do not see each other."""

    rows: NDArray[np.intp]
    # Of each of those in turn.
    turns: NDArray[np.generic]

    @classmethod
    def of(cls, rows: Training, seed: int) -> "Order":
        rng = np.random.default_rng([seed, 3])
        turns: Any = rows.times
        if turns is None and rows.groups is not None:
            groups, group_of_row = np.unique(rows.groups, return_inverse=True)
            turns = rng.permutation(len(groups))[group_of_row]
        elif turns is None:
            turns = rng.permutation(rows.table.n_rows)
        order = np.argsort(turns, kind="stable")
        return cls(order, turns[order])


class Cells:
    """The rows, sorted by their combination of levels, and within one in their order."""

    def __init__(self, rows: Training, inputs: Sequence[int], order: Order) -> None:
        table, self._n_rows = rows.table, rows.table.n_rows
        keys, is_known = np.zeros(table.n_rows, np.int64), np.ones(table.n_rows, bool)
        for at in inputs:
            codes = table.columns[at][order.rows]
            keys, is_known = keys * (table.levels[at] or 0) + codes, is_known & (codes >= 0)
        positions = np.flatnonzero(is_known)
        positions = positions[np.argsort(keys[positions], kind="stable")]
        sizes = _run_lengths(keys[positions])
        if len(sizes) > MAX_KEYS:
            is_kept = np.argsort(np.argsort(-sizes, kind="stable")) < MAX_KEYS
            positions, sizes = positions[is_kept.repeat(sizes)], sizes[is_kept]
        self._rows = order.rows[positions]
        self._sizes, self._starts = sizes, np.cumsum(sizes) - sizes
        self._keys = keys[positions[self._starts]]
        # For each row: where those of its cell and turn start, and how many they are.
        ties = _run_lengths(keys[positions], order.turns[positions])
        self._turn_starts, self._turn_sizes = (
            (np.cumsum(ties) - ties).repeat(ties),
            ties.repeat(ties),
        )
        weights = (
            np.ones(table.n_rows) if rows.weights is None else rows.weights / rows.weights.mean()
        )
        self._weights = weights[self._rows]

    def counts(self) -> Lookup:
        """A training row counts the others, as a new row would."""
        others = self._sizes.repeat(self._sizes) - self._turn_sizes
        return self._lookup(self._sizes.astype(float), 0.0, others)

    def means(self, target: Standardised) -> Lookup:
        terms = np.stack([self._weights * target.scores[self._rows], self._weights])
        before = np.pad(np.cumsum(terms, axis=1), [(0, 0), (1, 0)])

        def mean(starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Floats:
            total, weight = before[:, ends] - before[:, starts]
            steps = np.rint(total / (weight + PRIOR_ROWS) * STEPS)
            return np.asarray(target.centre + target.spread / STEPS * steps)

        own = mean(self._starts.repeat(self._sizes), self._turn_starts)
        return self._lookup(mean(self._starts, self._starts + self._sizes), target.centre, own)

    def _lookup(self, values: Floats, fallback: float, own: NDArray[np.generic]) -> Lookup:
        own_values = np.full(self._n_rows, fallback)
        own_values[self._rows] = own
        return Lookup(self._keys, values, fallback, own_values)


def _run_lengths(*columns: NDArray[np.generic]) -> NDArray[np.intp]:
    """Of the runs in which every column is constant."""
    is_start = np.arange(len(columns[0])) == 0
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.diff(np.flatnonzero(is_start), append=len(is_start))
