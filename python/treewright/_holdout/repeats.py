"""What it means that rows repeat, as rows or as counts in the weights.

Observations that are alike by chance are independent, and a fold or a bag may take some and leave
the rest. Copies of one observation must go together, or each would be judged by itself.

A *cell* is a combination of the predictors' values, and a *profile* is a cell with a response.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright import _core
from treewright._data.schema import Coded
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._holdout import sampling
from treewright._holdout.folds import Positions
from treewright._holdout.rows import Rows
from treewright._statistics.frequencies import count_unit, lightest_weights

# Rows of one cell are copies if the odds that their responses agree are this many times chance.
_COPY_ODDS = 4
# A lookup table has this many observations in a typical cell, and fills at least this fraction of
# the crossing of its predictors.
_LOOKUP_REPEATS, _LOOKUP_FILL = 5, 0.01
# So few rows say nothing of each other.
_FEW_ROWS = 16
# A count is divided into this many rows, or more within the size of a sample, but never past one.
_MIN_PIECES = 10


class Repeats(NamedTuple):
    """The verdict on one table."""

    are_copies: bool = False
    # If the weights count observations: the weight of one, and the weight of a row after division.
    unit: float | None = None
    piece_weight: float = 0.0

    @classmethod
    def of(cls, rows: Rows, threads: int, *, holds_out: bool = True) -> "Repeats":
        """Copies matter only to a fit that `holds_out` rows, and was told of no groups or times."""
        weights = np.concatenate(rows.gather(lightest_weights_of))
        is_weighted = len(weights) > 1 and weights.min() < weights.max()
        minds_copies = holds_out and not any(rows.gather(sampling.has_design))
        if not is_weighted and not minds_copies:
            return cls()
        fraction = min(1.0, sampling.MAX_ROWS / rows.n_rows)
        parts = rows.gather(partial(_keys_of_some_cells, fraction, threads))
        cells, outcomes, row_weights = map(np.concatenate, zip(*parts, strict=True))
        if not is_weighted and np.diff(np.sort(cells)).all():
            return cls()
        profiles = _Profiles.of(cells, outcomes)
        if len(cells) and row_weights.min() < row_weights.max():
            unit = count_unit(weights)
            repeats = 0 if unit is None else np.median(row_weights) / unit
            if profiles.are_aggregated(row_weights) or _are_cell_means(rows, profiles, repeats):
                piece_weight = float(row_weights.sum()) / fraction / sampling.MAX_ROWS
                return cls(False, unit or float(row_weights.min()) / _MIN_PIECES, piece_weight)
        return cls(
            minds_copies and profiles.agree_beyond_chance() and not _is_lookup(rows, profiles)
        )

    def pieces(self, part: Training) -> Positions | None:
        """Into how many rows each is divided. A row's pieces follow each other."""
        if self.unit is None or part.weights is None:
            return None
        # The slack keeps the scale of the weights from deciding how a quotient is rounded.
        most = np.maximum(part.weights / self.piece_weight + 1e-6, _MIN_PIECES)
        counts = np.maximum(part.weights / self.unit + 0.499, 1)
        return np.minimum(counts, np.minimum(most, sampling.MAX_ROWS)).astype(np.intp)

    def applied(self, part: Training, first_row: int = 0) -> Training:
        """With copies in one group, or with counts divided into rows that share their weight."""
        if self.are_copies:
            return part._replace(groups=_core.row_keys(part.table, 1))
        if (pieces := self.pieces(part)) is None or part.weights is None:
            return part
        divided = part._replace(weights=part.weights / pieces)
        return divided.take(np.arange(len(pieces)).repeat(pieces))


def lightest_weights_of(part: Training, first_row: int) -> Floats:
    return np.empty(0) if part.weights is None else lightest_weights(part.weights)


def _keys_of_some_cells(
    fraction: float, threads: int, part: Training, first_row: int
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], Floats]:
    """The cell, the response and the weight of every row in a fraction of the cells."""
    cells = _core.row_keys(part.table, threads)
    rows = np.flatnonzero(cells < fraction * 2.0**64) if fraction < 1 else np.arange(len(cells))
    parts = [part.response, part.exposure, part.events]
    columns = [each[rows].astype(float) for each in parts if each is not None]
    outcomes = _core.row_keys(Coded(columns, [None] * len(columns), len(rows)), 1)
    return cells[rows], outcomes, np.ones(len(rows)) if part.weights is None else part.weights[rows]


class _Profiles(NamedTuple):
    cell_of_row: Positions
    # By cell: its rows, and the fraction of their pairs whose responses agree.
    sizes: Positions
    agreement: Floats
    # By cell: the same fraction, if its rows were paired with those of other cells.
    chance: NDArray[Any]

    @classmethod
    def of(cls, cells: NDArray[Any], outcomes: NDArray[Any]) -> "_Profiles":
        _, cell_of_row, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        outcome_of_row = np.unique(outcomes, return_inverse=True)[1]
        profiles, counts = np.unique(cell_of_row * len(cells) + outcome_of_row, return_counts=True)
        cell, outcome = np.divmod(profiles, len(cells))
        agreeing = np.bincount(cell, counts * (counts - 1.0)) / np.maximum(sizes * (sizes - 1.0), 1)
        # Each cell counts once, so that copies do not make their own response look common.
        shares = counts / sizes[cell]
        elsewhere = (np.bincount(outcome, shares)[outcome] - shares) / max(len(sizes) - 1, 1)
        return cls(cell_of_row, sizes, agreeing, np.bincount(cell, shares * elsewhere))

    def agree_beyond_chance(self) -> bool:
        is_shared = self.sizes > 1
        n_cells = np.count_nonzero(is_shared)
        agreeing, expected = self.agreement[is_shared].sum(), self.chance[is_shared].sum()
        # One more on each side keeps a few cells from deciding.
        odds, by_chance = (
            agreeing / (n_cells - agreeing + 1),
            (expected + 1) / (n_cells - expected + 1),
        )
        return bool(odds > _COPY_ODDS * by_chance)

    def are_aggregated(self, weights: Floats) -> bool:
        """A cell's rows differ in response more than chance allows, as equal rows were merged."""
        pairs = self.sizes * (self.sizes - 1) / 2
        if weights[pairs[self.cell_of_row] > 0].sum() <= weights.sum() / 10:
            return False
        agreeing, expected = pairs @ self.agreement, pairs @ self.chance
        spread = np.sqrt(pairs @ (self.chance * (1 - self.chance)))
        # In standard errors. Many pairs can afford a stricter test.
        least = max(1.5, np.log10(pairs.sum()))
        is_clear = agreeing < 0.85 * expected and expected - agreeing > least * spread
        return bool(is_clear and expected >= min(3, len(weights) / 8))


def _is_lookup(rows: Rows, profiles: _Profiles) -> bool:
    """Few cells, each met often, and so met again by new rows. Their response is a function."""
    table = sampling.sample(rows, 0).table
    if len(table.columns) == 1 and table.levels[0] is not None:
        return True
    if np.median(profiles.sizes) < _LOOKUP_REPEATS:
        return False
    room = len(np.unique(_core.row_keys(table, 1))) / _LOOKUP_FILL
    for column in table.columns:
        # A column counts for as many values as would repeat as often, were they equally common.
        room *= np.sum((np.unique(column, return_counts=True)[1] / table.n_rows) ** 2)
        if room < 1:
            return False
    return True


def _are_cell_means(rows: Rows, profiles: _Profiles, repeats: float) -> bool:
    """One row with a count for each cell, where no other row could stand in for a held-out one."""
    if repeats < _LOOKUP_REPEATS or profiles.sizes.max() > 1:
        return False
    levels = rows.gather(_levels)[0]
    return rows.n_rows <= _FEW_ROWS or (len(levels) == 1 and levels[0] is not None)


def _levels(part: Training, first_row: int) -> list[int | None]:
    return part.table.levels
