"""Samples and validation shares. A row's fate never depends on how the table is partitioned."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.training import Training, concatenate
from treewright._data.values import Mask
from treewright._holdout.folds import Positions, strata_of
from treewright._holdout.rows import Rows, whole

# The size of a sample, unless its user asks for another.
MAX_ROWS = 60_000
# A sample grows until it has this many rows outside the commonest class, or that are not zero,
# or that are events.
MIN_RARE_ROWS = 2_000
# However rare a class is, a sample has this many of its rows, or all.
_MIN_STRATUM_ROWS = 20


def sample(rows: Rows, seed: int, max_rows: int | None = None) -> Training:
    """About `max_rows` of the rows, brought to this process, with every class among them."""
    if rows.n_rows <= (max_rows := max_rows or MAX_ROWS):
        return concatenate(rows.gather(whole))
    return concatenate(rows.gather(partial(_take, sampler(rows, seed, max_rows), True)))


def sampler(rows: Rows, seed: int, max_rows: int) -> "_EvenDraw":
    """Tells which of a part's rows are in a `sample`."""
    strata = _Strata.of(rows)
    totals = strata.totals
    n_rare = totals.sum() - totals.max() if strata.are_classes else totals[1]
    fraction = max(max_rows / totals.sum(), MIN_RARE_ROWS / n_rare if n_rare else 0)
    quotas = np.minimum(np.maximum(np.rint(fraction * totals), _MIN_STRATUM_ROWS), totals)
    return _EvenDraw(strata, quotas, [seed, 2])


def hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """The rows to learn from, and a share to judge on."""
    share = validation_share(rows, fraction, seed)
    held = rows.map(partial(_take, share, True))
    require_held_out(held.n_rows, rows.n_rows, fraction)
    return rows.map(partial(_take, share, False)), held


def require_held_out(n_held: int, n_rows: int, fraction: float) -> None:
    if not n_held:
        raise ValueError(f"validation={fraction:g} holds out none of the {n_rows} rows; raise it")


def validation_share(rows: Rows, fraction: float, seed: int) -> "_EvenDraw | _LastTickets":
    """The latest rows, or whole groups, or else a share of each stratum but never all of one."""
    if any(rows.gather(has_design)):
        tickets = np.sort(_tickets(sample(rows, seed), seed))
        starts = np.flatnonzero(tickets[1:] != tickets[:-1]) + 1
        if len(starts):
            cut = starts[np.abs(starts - (1 - fraction) * len(tickets)).argmin()]
            return _LastTickets(tickets[cut], seed)
    strata = _Strata.of(rows)
    # Rounding the running total makes the quotas add up to the share.
    quotas = np.diff(np.floor(np.cumsum(strata.totals) * fraction), prepend=0)
    return _EvenDraw(strata, np.minimum(quotas, np.maximum(strata.totals - 1, 0)), [seed, 0])


class _Strata(NamedTuple):
    totals: Positions
    # The rows of each stratum that come before a part, by the number of the part's first row.
    before: dict[int, Positions]
    are_classes: bool

    @classmethod
    def of(cls, rows: Rows) -> "_Strata":
        firsts, counts, are_classes = zip(*rows.gather(_count_strata), strict=True)
        ends = np.cumsum(counts, axis=0)
        return cls(ends[-1], dict(zip(firsts, ends - counts, strict=True)), are_classes[0])


def _count_strata(part: Training, first_row: int) -> tuple[int, Positions, bool]:
    counts = np.bincount(strata_of(part), minlength=max(part.n_classes, 2))
    return first_row, counts, part.n_classes > 0


class _EvenDraw(NamedTuple):
    """Cuts a stratum's rows into as many runs as its quota, and draws one row from each run."""

    strata: _Strata
    quotas: Positions
    seed: list[int]

    def __call__(self, part: Training, first_row: int) -> Mask:
        strata = strata_of(part)
        members = np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
        is_drawn = np.zeros(len(strata), bool)
        for stratum, rows in enumerate(members):
            total, quota = int(self.strata.totals[stratum]), int(self.quotas[stratum])
            if not quota or not len(rows):
                continue
            before = int(self.strata.before[first_row][stratum])
            first, last = before * quota // total, (before + len(rows)) * quota // total
            runs = np.arange(first, min(last + 1, quota) + 1, dtype=np.uint64)
            edges = (runs * total // quota).astype(np.intp) - before
            generator = np.random.Generator(np.random.PCG64([*self.seed, stratum]).advance(first))
            drawn = edges[:-1] + (generator.random(len(edges) - 1) * np.diff(edges)).astype(np.intp)
            is_drawn[rows[drawn[(drawn >= 0) & (drawn < len(rows))]]] = True
        return is_drawn


class _LastTickets(NamedTuple):
    least: Any
    seed: int

    def __call__(self, part: Training, first_row: int) -> Mask:
        return np.asarray(_tickets(part, self.seed) >= self.least)


def has_design(part: Training, first_row: int) -> bool:
    return part.times is not None or part.groups is not None


def _tickets(part: Training, seed: int) -> NDArray[Any]:
    """Each row's time, or a random number that its group shares."""
    if part.times is not None:
        return part.times
    assert part.groups is not None
    return part.groups * (np.random.default_rng([seed, 0]).integers(2**64, dtype=np.uint64) | 1)


def _take(draw: _EvenDraw | _LastTickets, side: bool, part: Training, first_row: int) -> Training:
    return part.take(draw(part, first_row) == side)
