"""The splitter, which deals rows into folds by their strata, groups or times."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright import _core
from treewright._data.design import EVERY_ROW
from treewright._data.training import Training
from treewright._data.values import Floats, Mask

Positions: TypeAlias = NDArray[np.intp]
# The rows to learn from, and those to judge on.
Fold: TypeAlias = tuple[Positions, Positions]


class Design(NamedTuple):
    """What the splitter knows of each row."""

    # Each fold gets its share of each stratum. They count from 0.
    strata: Positions
    # Rows with one key stay together.
    groups: NDArray[Any] | None = None
    # Each fold is judged on rows that are later than all that it learns from.
    times: Floats | None = None
    # Numbers whose range each fold should span.
    sizes: Floats | None = None
    # If not, strata only spread the groups, and single rows are dealt as `rpart` deals them.
    is_stratified: bool = True

    @classmethod
    def of(cls, rows: Training) -> "Design":
        sizes = None if rows.n_classes else np.asarray(rows.response, float)
        return cls(strata_of(rows), rows.groups, rows.times, sizes)

    @property
    def max_folds(self) -> int:
        if self.times is not None:
            return len(np.unique(self.times)) - 1
        return len(self.strata if self.groups is None else np.unique(self.groups))

    def folds(self, count: int, seed: int | list[int]) -> "Folds":
        if self.times is not None:
            return Folds(periods(self.times, count + 1), is_forward=True)
        if self.groups is None:
            return Folds(self._dealt(count, np.random.default_rng(seed)))
        number = (seed if isinstance(seed, int) else sum(seed)) % 2**32
        return Folds(grouped_parts(self.groups, self.strata, [1 / count] * (count - 1), number))

    def _dealt(self, count: int, rng: np.random.Generator) -> Positions:
        """Deals each stratum's shuffled rows round the folds, going on where the last left off."""
        order = rng.permutation(n_rows := len(self.strata))
        if not self.is_stratified:
            return order % count
        keys = [self.strata] if self.sizes is None else [self.sizes, self.strata]
        order = order[np.lexsort([key[order] for key in keys])]
        rounds = np.tile(np.arange(count), (-(-n_rows // count), 1))
        if self.sizes is not None:
            # Or the first fold would always get the least of each round's numbers.
            rounds = rng.permuted(rounds, axis=1)
        fold_of_row = np.empty(n_rows, np.intp)
        fold_of_row[order] = rounds.ravel()[:n_rows]
        return fold_of_row


class Folds(Sequence[Fold]):
    """Makes each fold when it is asked for, as there may be as many as rows."""

    def __init__(self, of_row: NDArray[Any], *, is_forward: bool = False) -> None:
        """If `is_forward`, the numbers are of periods, and a fold learns from the earlier ones."""
        self.of_row, self._is_forward = of_row, is_forward

    def __len__(self) -> int:
        return int(self.of_row.max()) + 1 - self._is_forward

    def __getitem__(self, index: Any) -> Any:
        own = range(len(self))[index] + self._is_forward
        is_learned = self.of_row < own if self._is_forward else self.of_row != own
        return np.flatnonzero(is_learned), np.flatnonzero(self.of_row == own)


def strata_of(rows: Training) -> Positions:
    """Each row's class, or whether it is an event, or whether its number is not zero."""
    if rows.events is not None:
        return rows.events.astype(np.intp)
    return (rows.response if rows.n_classes else rows.response != 0).astype(np.intp)


def held_out_as(noun: str, rows: Training, *, are_copies: bool) -> str:
    """For a report, what "folds" or a "share" of these rows show the error on."""
    if rows.times is not None:
        return f"{noun} of later rows"
    if rows.groups is None or are_copies:
        return f"random {noun}" + ", with copies kept together" * (rows.groups is not None)
    return f"{noun} of new groups"


def periods(times: Floats, count: int, counted: Mask | slice = EVERY_ROW) -> Positions:
    """Each row's period, of `count` that hold about as many `counted` rows. Ties stay together."""
    distinct, sizes = np.unique(times[counted], return_counts=True)
    if len(distinct) < count:
        raise ValueError(f"{count - 1} folds need {count} distinct times, not {len(distinct)}")
    steps = np.arange(1, count)
    starts = np.searchsorted(np.cumsum(sizes) - sizes / 2, steps * sizes.sum() / count)
    # However uneven the times, each period gets at least one.
    slack = np.maximum.accumulate(np.clip(starts - steps, 0, len(distinct) - count))
    return np.searchsorted(distinct[steps + slack], times, "right")


def grouped_parts(
    groups: NDArray[Any], strata: NDArray[Any] | None, shares: list[float], seed: int
) -> NDArray[Any]:
    """Each row's part, of sizes near `shares` and the rest. No group is divided."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n_parts = len(shares) + 1
    if len(sizes) < n_parts:
        raise ValueError(f"groups needs {n_parts} values to fill the parts, and has {len(sizes)}")
    stratum_of_group = np.zeros(len(sizes), np.intp)
    if strata is not None:
        # Each group goes by its rarest value, which is the one that a part is most likely to lack.
        rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))
        np.maximum.at(stratum_of_group, group_of_row, rarity[strata])
    tickets = _core.r_permutation(len(sizes), seed)
    _, first, stratum_of_group = np.unique(stratum_of_group, return_index=True, return_inverse=True)
    # The strata are shuffled too, or the seed would have no say over those of one group.
    order = np.lexsort((tickets, tickets[first][stratum_of_group]))
    part_of_group = np.empty(len(sizes), np.intp)
    bounds, owed = np.cumsum(shares), np.zeros(len(shares))
    for members in np.split(order, np.flatnonzero(np.diff(stratum_of_group[order])) + 1):
        # Laid end to end, each group goes to the part that holds its middle. What that leaves a
        # part short of is made up in the next stratum.
        rows = sizes[members]
        owed += bounds * rows.sum()
        is_past = np.cumsum(rows) - rows / 2 > np.maximum.accumulate(owed)[:, None]
        part_of_group[members] = is_past.sum(axis=0)
        owed -= ~is_past @ rows
    for part in range(n_parts):
        counts = np.bincount(part_of_group, minlength=n_parts)
        if not counts[part]:
            spare = order[part_of_group[order] == counts.argmax()]
            part_of_group[spare[sizes[spare].argmin()]] = part
    return part_of_group[group_of_row]
