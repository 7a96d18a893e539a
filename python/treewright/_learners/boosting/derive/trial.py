"""Whether derived columns help, by the folds on which the other settings were chosen.

Each fold proposes and learns columns from its own rows, so that the held-out rows judge the whole
procedure, and the loss on them is honest.
"""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from treewright import _core
from treewright._data.values import Floats
from treewright._holdout.folds import Fold
from treewright._learners.boosting.derive import proposals
from treewright._learners.boosting.derive.columns import (
    Column,
    Maker,
    own_values,
    widened,
    with_columns,
    with_values,
)
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._learners.boosting.race import MAX_ROUNDS, Comparison, Result
from treewright._settings.boost import BoostSettings
from treewright._settings.derive import read_recipes

T = TypeVar("T")
Check: TypeAlias = Callable[[int], None]

# Fewer rows cannot tell a useful column from a lucky one.
MIN_ROWS = 150
# Derived columns must lower the loss by this fraction, and by so many standard errors.
_MIN_GAIN, _MIN_ERRORS = 0.01, 2.0
# A blend has more trees, so it must beat the better of its two models by this fraction.
_MIN_BLEND_GAIN = 0.015
# The model must also beat a constant by so many standard errors, which noise never does.
_MIN_SIGNAL = 4.0
# The other folds are spared unless the first few show this fraction of the least gain.
_FIRST_FOLDS, _PROMISE = 2, 0.5
_MIN_PATIENCE, _MIN_ROUNDS = 30, 300


class _FoldFit(NamedTuple):
    # The held-out loss after each round.
    curve: Floats
    # From a number of rounds to the held-out scores, by no more rounds than this fold's best.
    scores: Callable[[int], Floats]


class _Option(NamedTuple):
    result: Result
    is_blend: bool
    # The fall in the loss, as a fraction of it and in standard errors.
    gain: float
    errors: float


@dataclass(frozen=True)
class Trial:
    # As the user gave them.
    settings: BoostSettings
    objective: Objective
    judging: Judging
    # The best fit on the user's own columns.
    plain: Result
    threads: int

    def run(self) -> Result | None:
        """A winner with `derive` and `blend`, or `None` if the plain fit will do."""
        settings, judging, schema = self.settings, self.judging, self.objective.schema
        is_given, folds = bool(read_recipes(schema, settings.derive)), judging.folds
        may_choose = (
            (settings.derive is None or settings.derive is True)
            and self.objective.init is None
            and judging.training.table.n_rows >= MIN_ROWS
            and proposals.has_candidates(schema, settings.combinable(schema))
        )
        if not is_given and not may_choose:
            return None
        # Periods differ, so that the first say little of the last.
        may_stop = may_choose and judging.training.times is None and self._has_row_losses
        n_first = max(_FIRST_FOLDS, len(folds) // 2) if may_stop else len(folds)
        fits = self._fit_folds(folds[:n_first])
        if folds[n_first:]:
            if self._best_option(fits).gain < _PROMISE * _MIN_GAIN:
                return None
            fits += self._fit_folds(folds[n_first:])
        best = self._best_option(fits)
        is_clear = best.errors >= _MIN_ERRORS and best.result.significance >= _MIN_SIGNAL
        if not is_given and not (is_clear and best.gain >= _MIN_GAIN):
            return None
        columns = self._columns(Maker(schema, judging.training, settings.drawn_seed), _never_stop)
        if not columns:
            return None
        derive = [each.recipe.written(schema) for each in columns]
        winner = replace(self.plain.winner, derive=derive, blend=best.is_blend)
        return best.result._replace(winner=winner)

    @property
    def _has_row_losses(self) -> bool:
        return self.objective.has_row_losses(self.plain.winner)

    def _columns(self, maker: Maker, check: Check) -> list[Column]:
        if given := read_recipes(maker.schema, self.settings.derive):
            return list(map(maker.make, given))
        return proposals.propose(maker, self.settings.combinable(maker.schema), check)

    def _fit_folds(self, folds: Sequence[Fold]) -> list[_FoldFit]:
        threads = max(1, self.threads // len(folds))
        return _side_by_side([partial(self._fit_fold, x, threads) for x in folds], self.threads)

    def _fit_fold(self, fold: Fold, threads: int, check: Check) -> _FoldFit:
        rows, held = self.judging.training.take(fold[0]), self.judging.judged.take(fold[1])
        columns = self._columns(Maker(self.objective.schema, rows, self.settings.drawn_seed), check)
        schema = with_columns(self.objective.schema, columns)
        rows = widened(rows, own_values(columns, rows.table, threads))
        held = with_values(schema, threads, held)
        rounds = self.plain.rounds
        settings = replace(
            self.plain.winner,
            n_trees=max(_MIN_ROUNDS, min(round(1.25 * rounds), MAX_ROUNDS), rounds),
            patience=max(_MIN_PATIENCE, rounds // 8),
        )
        bins = _core.bin_table(rows, settings.max_bins, threads)
        engine = replace(self.objective, schema=schema).fit(
            settings, rows, held, bins, threads, check
        )
        assert engine.validation_curve is not None

        def scores(rounds: int) -> Floats:
            return engine.predict_first(
                held.table, self.threads, min(rounds, engine.n_rounds), "scores"
            )

        return _FoldFit(engine.validation_curve, scores)

    def _best_option(self, fits: list[_FoldFit]) -> _Option:
        """The model with derived columns or the blend, on as many folds as there are fits."""
        judging, plain = self.judging._replace(folds=self.judging.folds[: len(fits)]), self.plain
        truth = self.objective.part(judging.judged, self.threads).truth[judging.held_out]
        row_losses = self.objective.row_losses(plain.winner, truth)
        comparison, before = Comparison(judging, row_losses), plain.scores[: len(truth)]
        longest = max(len(each.curve) for each in fits)
        curves = [np.pad(each.curve, (0, longest - len(each.curve)), "edge") for each in fits]
        curve = np.sum(comparison.fold_weights[:, None] * curves, axis=0)
        rounds = int(curve.argmin()) + 1
        scores = np.concatenate([each.scores(rounds) for each in fits])

        def loss_of(scores: Floats, otherwise: float) -> float:
            return (
                otherwise
                if row_losses is None
                else float(np.average(row_losses(scores), weights=judging.weights))
            )

        was = loss_of(before, float(plain.curve.min()))
        # A fold's scores stop at its own best round, which flatters them by this much.
        flattery = max(0.0, curve.min() - loss_of(scores, curve.min()))

        def option(scores: Floats, curve: Floats, rounds: int, *, is_blend: bool) -> _Option:
            loss = float(curve[rounds - 1])
            errors = comparison.significance(before, scores, was, loss)
            errors *= (
                (was - loss) / (was - loss_of(scores, loss))
                if was > max(loss, loss_of(scores, loss))
                else 0
            )
            # The gains over a constant and over the plain model are nearly independent.
            result = Result(
                plain.winner, curve, rounds, scores, math.hypot(plain.significance, errors)
            )
            return _Option(result, is_blend, (was - loss) / abs(was) if was else 0.0, errors)

        alone = option(scores, curve, rounds, is_blend=False)
        if self.settings.blend is False or row_losses is None or judging.validation is not None:
            return alone
        # A blend's loss is known only where both its models end.
        mixed, halfway = (before + scores) / 2, np.full((plain.rounds + rounds) // 2, np.nan)
        halfway[-1] = loss_of(mixed, math.nan) + flattery / 2
        blend = option(mixed, halfway, len(halfway), is_blend=True)
        is_better = blend.gain >= max(alone.gain, 0) + _MIN_BLEND_GAIN
        return blend if self.settings.blend or is_better else alone


def _never_stop(_: int) -> None:
    pass


def _side_by_side(tasks: Sequence[Callable[[Check], T]], threads: int) -> list[T]:
    """Only the main thread hears of Ctrl-C, so it stops the others through their checks."""
    if min(threads, len(tasks)) == 1:
        return [task(_never_stop) for task in tasks]
    is_over = threading.Event()

    def check(_: int) -> None:
        if is_over.is_set():
            raise KeyboardInterrupt

    with ThreadPoolExecutor(min(threads, len(tasks))) as pool:
        try:
            return list(pool.map(lambda task: task(check), tasks))
        finally:
            is_over.set()
