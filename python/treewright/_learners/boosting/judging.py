"""The rows on which a fit tunes itself, and the folds in which it holds them out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._holdout import sampling
from treewright._holdout.folds import Design, Fold, Positions, held_out_as
from treewright._holdout.rows import LocalRows
from treewright._learners.boosting.validation import is_comparable, require_comparable

# With `time`, the folds are judged on the last few of so many periods.
_PERIODS, _PERIODS_JUDGED = 10, 4


class Judging(NamedTuple):
    # All the rows, or a sample of a large table.
    training: Training
    # The folds judge on these, if the user gave some.
    validation: Training | None
    folds: list[Fold]
    # For the report: how many of what are held out, such as "4" and "folds".
    quantity: str
    noun: str

    @classmethod
    def on_validation(cls, training: Training, validation: Training) -> "Judging":
        every_row = np.arange(training.table.n_rows), np.arange(validation.table.n_rows)
        return cls(training, validation, [every_row], "the", "validation rows")

    @classmethod
    def on_share(cls, rows: Training, fraction: float, seed: int) -> "Judging":
        is_held = sampling.validation_share(LocalRows(rows), fraction, seed)(rows, 0)
        sampling.require_held_out(int(is_held.sum()), rows.table.n_rows, fraction)
        require_comparable(rows, is_held)
        fold = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        return cls(rows, None, [fold], "a", "validation share")

    @classmethod
    def on_folds(cls, rows: Training, seed: int) -> "Judging":
        n_rows, design = rows.table.n_rows, Design.of(rows)
        # Few rows need many folds, to leave enough to learn from. Many need only some of theirs.
        count, used = (10, 10) if n_rows < 200 else (4, 4) if n_rows < 15_000 else (5, 2)
        if rows.times is not None:
            count, used = _PERIODS - 1, min(used, _PERIODS_JUDGED)
        is_random = rows.times is None and rows.groups is None
        count = min(count, design.max_folds)
        min_folds = 2 if rows.times is None else 1
        every = design.folds(count, [seed, 1]) if count >= min_folds else []
        folds = [fold for each in every if (fold := _usable(rows, design, each))]
        if not folds and not is_random:
            # No fold by group or time is usable, so the rows are dealt at random.
            return cls.on_folds(rows._replace(groups=None, times=None), seed)
        folds = folds[:used] if rows.times is None else folds[-used:]
        of_count = f" of {count}" * (used < count and rows.times is None)
        return cls(
            rows,
            None,
            folds,
            f"{len(folds)}{of_count}",
            "folds" if of_count or len(folds) > 1 else "fold",
        )

    def first(self, count: int) -> "Judging":
        """With only so many of its folds."""
        if count == len(self.folds):
            return self
        quantity = f"{count} of {self.quantity.split()[-1]}"
        return self._replace(folds=self.folds[:count], quantity=quantity)

    def clipped(self, bounds: Sequence[float] | None) -> "Judging":
        validation = self.validation and clip_responses(bounds, self.validation)
        return self._replace(training=clip_responses(bounds, self.training), validation=validation)

    def words(self, *, are_copies: bool) -> str:
        """What the held-out loss is of."""
        if self.validation is not None:
            return f"{self.quantity} {self.noun}"
        return f"{self.quantity} {held_out_as(self.noun, self.training, are_copies=are_copies)}"

    @property
    def judged(self) -> Training:
        return self.validation or self.training

    @property
    def held_out(self) -> Positions:
        """The positions in `judged` of the held-out rows, fold after fold."""
        return np.concatenate([held for _, held in self.folds])

    @property
    def truth(self) -> NDArray[Any]:
        """The responses of `held_out`."""
        return self.judged.response[self.held_out]

    @property
    def weights(self) -> Floats:
        """Those of `held_out`."""
        weights = self.judged.weights
        return np.ones(len(self.held_out)) if weights is None else weights[self.held_out]

    @property
    def n_learned(self) -> float:
        return float(np.mean([len(learned) for learned, _ in self.folds]))


def clip_responses(bounds: Sequence[float] | None, part: Training, first_row: int = 0) -> Training:
    return part._replace(response=part.response.clip(bounds[0], bounds[1])) if bounds else part


def _usable(rows: Training, design: Design, fold: Fold) -> Fold | None:
    """Rows are judged only where their class, or any event or count, could have been learned."""
    (learned, held), strata = fold, design.strata
    if rows.groups is None and rows.times is None:
        is_alone = np.bincount(strata)[strata[held]] == 1
        learned, held = np.union1d(learned, held[is_alone]), held[~is_alone]
    is_known = np.bincount(strata[learned], minlength=max(rows.n_classes, 2)) > 0
    if rows.n_classes:
        held = held[is_known[strata[held]]]
    can_learn = is_known.sum() > 1 if rows.n_classes else is_known[1] or not strata.any()
    return (learned, held) if can_learn and len(held) and is_comparable(rows, held) else None
