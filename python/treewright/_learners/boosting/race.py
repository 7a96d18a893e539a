"""Which candidates go on, and for how many rounds: early stopping with successive elimination."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._data.values import Floats
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._progress import progress_bar
from treewright._settings.boost import BoostSettings

# Candidates race at a high learning rate, and the winner is usually refitted at a lower one.
RACE_RATE = 0.12
MAX_ROUNDS = 1000
# A model that beats a constant by so many standard errors has learned more than noise.
MIN_SIGNAL = 4.0
# The rounds between two looks at the curves double up to the first of these, or are that fraction
# of those so far if it is more.
_FIRST_STAGE_ROUNDS, _STAGE_ROUNDS, _STAGE_FRACTION = 5, 20, 0.15
# No candidate is judged on fewer, since an interaction can take some rounds to be found.
_MIN_ROUNDS = 40
# A candidate goes on if its last quarter of rounds gained this fraction of its loss, or this many
# standard errors. The second holds where a few huge responses make up most of the loss.
_MIN_GAIN, _MIN_SIGNIFICANCE = 5e-4, 0.7
# The race is over once a loss is this fraction of the first. It must be tiny, or huge responses
# would end the race before the small ones beside them are fitted.
_PERFECT = 1e-12
# A candidate is dropped if this many times its last quarter's gain would not put it in the lead.
_HOPE = 2.5
# With shared splits, it takes about so many rounds to get as far as in one without.
_SHARED_ROUNDS = 3


class RaceResult(NamedTuple):
    winner: BoostSettings
    # The winner's held-out loss after each round, and the rounds to trust.
    curve: Floats
    rounds: int
    # Its scores for `Judging.held_out` near its best round, as rows × outputs.
    scores: Floats
    # Its gain over the starting scores, in standard errors.
    significance: float

    @property
    def loss(self) -> float:
        return float(self.curve[self.rounds - 1])


def race(
    candidates: list[BoostSettings],
    objective: Objective,
    judging: Judging,
    bins: _core.Bins,
    threads: int,
    progress: bool | None = False,
) -> RaceResult:
    """Grows every candidate on every fold. They share their learning rate, loss and patience."""
    first = candidates[0]
    learned, judged = (
        objective.part(judging.training, threads),
        objective.part(judging.judged, threads),
    )
    parts = [(learned.take(rows), judged.take(held)) for rows, held in judging.folds]
    # A user's low rate takes more rounds to get as far.
    slowness = min(max(RACE_RATE / (first.learning_rate or RACE_RATE), 1), 10)
    comparison = Comparison(judging, objective.row_losses(first, judged.truth[judging.held_out]))
    with progress_bar(progress, int(MAX_ROUNDS * slowness), "round") as report:
        schedule = _Elimination(candidates, comparison, first.patience, slowness, report)
        _core.race_boost(
            (judging.training, judging.validation),
            [(rows.astype(np.uint32), held.astype(np.uint32)) for rows, held in judging.folds],
            [[objective.hooks(*fold) for fold in parts] for _ in candidates],
            bins,
            [objective.plan(each) for each in candidates],
            schedule,
            threads,
        )
    winner = int(np.argmin([each.by_step.min() for each in schedule.entrants]))
    curve, scores = schedule.entrants[winner].losses, schedule.entrants[winner].best_scores
    # Where rows have no loss of their own, the gain counts from the end of the first round.
    significance = comparison.significance(schedule.start, scores, curve[0], curve.min())
    # Wiener's factor: the share of the gain that is signal, and not luck.
    rounds = 1 + int(curve.argmin() * (1 - 1 / (1 + significance**2)))
    return RaceResult(candidates[winner], curve, rounds, scores, significance)


class Comparison:
    """Tells gains from luck by the differences between two models' losses, row by row.

    A huge response has a huge loss under both models, which cancels.
    """

    def __init__(self, judging: Judging, row_losses: Callable[[Floats], Floats] | None) -> None:
        self._row_losses, self._weights = row_losses, judging.weights / judging.weights.sum()
        ends = np.cumsum([len(held) for _, held in judging.folds])
        self.fold_weights = np.array([each.sum() for each in np.split(self._weights, ends[:-1])])
        self.n_rows, groups = len(self._weights), judging.judged.groups
        self._groups = None
        if groups is not None:
            self._groups = np.unique(groups[judging.held_out], return_inverse=True)[1]

    def significance(self, before: Floats, after: Floats, was: float, loss: float) -> float:
        """The gain from some scores to others, in standard errors. `was` and `loss` are theirs."""
        if self._row_losses is None:
            # What the differences would give for squared errors.
            return math.sqrt(max(was - loss, 0) * self.n_rows / 4 / abs(loss)) if loss else math.inf
        gains = self._row_losses(before) - self._row_losses(after)
        gain = float(np.sum(self._weights * gains))
        if not gain > 0:
            return 0.0
        deviations = self._weights * (gains / gain - 1)
        if self._groups is not None:
            deviations = np.bincount(self._groups, deviations)
        return 1 / math.sqrt(max(float(np.sum(deviations**2)), 1e-300))


class _Entrant:
    """One candidate's progress, over all the folds."""

    def __init__(self, stride: int) -> None:
        # The held-out loss after each round, and after each step of the race, of `stride` rounds.
        self.losses: Floats = np.empty(0)
        self.by_step: Floats = np.empty(0)
        self.stride = stride
        self.best_scores: Floats = np.empty(0)
        # The held-out scores at the ends of the latest stages, by their steps.
        self.stages: dict[int, Floats] = {}

    def record(self, losses: Floats, scores: Floats) -> None:
        before, self.losses = len(self.by_step), np.append(self.losses, losses)
        self.by_step = self.losses[self.stride - 1 :: self.stride]
        steps, best = len(self.by_step), int(self.by_step.argmin()) + 1
        if best > before:
            is_nearer_last = before and best - before < steps - best
            self.best_scores = self.stages[before] if is_nearer_last else scores
        self.stages[steps] = scores


class _Elimination:
    """What `_core.race_boost` calls between stages."""

    def __init__(
        self,
        candidates: list[BoostSettings],
        comparison: Comparison,
        patience: int | None,
        slowness: float,
        report: Callable[[int], None] | None,
    ) -> None:
        self.entrants = [_Entrant(_SHARED_ROUNDS if x.shared_splits else 1) for x in candidates]
        # The held-out scores before any tree.
        self.start: Floats = np.empty(0)
        self._comparison, self._patience, self._report = comparison, patience, report
        self._min_rounds, self._max_rounds = int(_MIN_ROUNDS * slowness), int(MAX_ROUNDS * slowness)

    def __call__(self, standings: Sequence[Sequence[Sequence[Floats]]]) -> list[int]:
        for entrant, by_fold in zip(self.entrants, standings, strict=True):
            if not by_fold:
                continue
            losses, scores = zip(*by_fold, strict=True)
            joined = np.concatenate(scores).reshape(self._comparison.n_rows, -1)
            if len(losses[0]):
                entrant.record(self._comparison.fold_weights @ losses, joined)
            else:
                self.start = joined
        steps = max(len(each.by_step) for each in self.entrants)
        if self._report:
            self._report(steps)
        stage = max(min(steps, _STAGE_ROUNDS), _FIRST_STAGE_ROUNDS, int(_STAGE_FRACTION * steps))
        stage = min(stage, self._max_rounds - steps)
        if not steps:
            return [stage * each.stride for each in self.entrants]
        leading = min(each.by_step.min() for each in self.entrants)
        return [
            stage * each.stride * (len(each.by_step) == steps and self._goes_on(each, leading))
            for each in self.entrants
        ]

    def _goes_on(self, entrant: _Entrant, leading: float) -> bool:
        curve, steps = entrant.by_step, len(entrant.by_step)
        if (
            self._patience is not None
            and entrant.stride * (steps - curve.argmin()) > self._patience
        ):
            return False
        if len(entrant.losses) >= self._max_rounds:
            return False
        if 0 <= leading <= _PERFECT * curve[0]:
            return False
        if steps < self._min_rounds:
            return True
        best, since = curve.min(), steps - max(self._min_rounds // 2, steps // 4)
        then = max(stage for stage in entrant.stages if stage <= since)
        entrant.stages = {stage: x for stage, x in entrant.stages.items() if stage >= then}
        if best == leading and self._patience is not None:
            return True
        gain = curve[:since].min() - best
        if not (gain > 0 and best - _HOPE * gain <= leading):
            return False
        scores, losses = (entrant.stages[then], entrant.stages[steps]), curve[[then - 1, -1]]
        return bool(
            gain > _MIN_GAIN * abs(best)
            or self._comparison.significance(*scores, *losses) > _MIN_SIGNIFICANCE
        )
