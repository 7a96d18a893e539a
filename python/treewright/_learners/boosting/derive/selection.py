"""Whether derived columns help, by the folds on which the other settings were chosen.

Each fold proposes and learns columns from its own rows, so that the held-out rows judge the whole
procedure, and the loss on them is honest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeAlias

from treewright import _core
from treewright._data.values import Floats
from treewright._holdout.folds import Fold
from treewright._learners.boosting.derive import proposals
from treewright._learners.boosting.derive.columns import (
    LearnedColumn,
    Maker,
    own_values,
    widened,
    with_columns,
    with_values,
)
from treewright._learners.boosting.derive.side_by_side import Check, side_by_side
from treewright._learners.boosting.derive.verdicts import FoldFit, Verdict, Verdicts
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._learners.boosting.race import MAX_ROUNDS, MIN_SIGNAL, RaceResult
from treewright._settings.boost import BoostSettings
from treewright._settings.derive import Recipe, read_recipes

Proposer: TypeAlias = Callable[[Maker, Check], list[LearnedColumn]]

# Fewer rows cannot tell a useful column from a lucky one.
MIN_ROWS = 150
# Derived columns must lower the loss by this fraction, and by so many standard errors.
_MIN_GAIN, _MIN_SIGNIFICANCE = 0.01, 2.0
# Each of a blend's models gets half of the final trees. So it must beat the better of the two by
# this fraction, and they may need only so many rounds each.
_MIN_BLEND_GAIN, _MAX_BLEND_ROUNDS = 0.015, 600
# Half of the folds settle the matter if they show less than half of what is needed, or if they
# hold so many rows and show a gain of so many standard errors.
_SETTLING_ROWS, _SETTLING_SIGNIFICANCE = 2500, 3.0
# A fold may take this many rounds, however few the plain fit took.
_MIN_ROUNDS, _MIN_PATIENCE = 300, 30


@dataclass(frozen=True)
class ColumnSelector:
    # As the user gave them.
    settings: BoostSettings
    objective: Objective
    judging: Judging
    # The best fit on the user's own columns.
    plain: RaceResult
    threads: int

    def run(self) -> tuple[Judging, RaceResult] | None:
        """The folds used, and a winner with `derive` and `blend`; `None` if none is better."""
        schema, best, least_gain = self.objective.schema, None, _MIN_GAIN
        if given := read_recipes(schema, self.settings.derive):
            best = self._verdict(self._fit(partial(_as_given, given), self.judging.folds))
        for verdict in map(self._judge, self._proposers()):
            is_clear = verdict.significance >= _MIN_SIGNIFICANCE
            has_signal = verdict.result.significance >= MIN_SIGNAL
            if is_clear and has_signal and verdict.gain >= least_gain and verdict.recipes:
                best, least_gain = verdict, verdict.gain + _MIN_GAIN
        if best is None:
            return None
        derive = [each.written(schema) for each in best.recipes]
        winner = replace(self.plain.winner, derive=derive, blend=best.is_blend)
        return best.judging, best.result._replace(winner=winner)

    def _proposers(self) -> list[Proposer]:
        """The simplest first."""
        schema, rows, derive = self.objective.schema, self.judging.training, self.settings.derive
        is_open = (derive is None or derive is True) and self.objective.init is None
        sets = self.settings.combinable(schema)
        if not is_open or rows.table.n_rows < MIN_ROWS:
            return []
        if self.settings.max_depth == 1 or self.settings.max_leaves == 2:
            # Whoever asks for stumps wants an additive model.
            sets = [[at] for at in dict.fromkeys(chain(*sets))]
        found: list[Proposer] = []
        parts = proposals.calendar_parts(schema, sets)
        # Other columns may drift, which no proposal can see, and hide what the calendar gains.
        if parts and rows.times is not None:
            found.append(partial(_as_given, parts))
        if proposals.can_combine(schema, sets) or (parts and not found):
            found.append(partial(proposals.propose, sets))
        return found

    def _judge(self, proposer: Proposer) -> Verdict:
        folds = self.judging.folds
        # Periods differ, so that the first say little of the last.
        is_sequential = self.judging.training.times is None and self._has_row_losses
        n_first = max(2, len(folds) // 2) if is_sequential else len(folds)
        fits = self._fit(proposer, folds[:n_first])
        first = self._verdict(fits)
        is_clear = (
            len(first.result.scores) >= _SETTLING_ROWS
            and first.significance >= _SETTLING_SIGNIFICANCE
        )
        is_hopeless = first.gain < _MIN_GAIN / 2 or first.significance < _MIN_SIGNIFICANCE / 2
        if not folds[n_first:] or is_hopeless or is_clear:
            return first
        return self._verdict(fits + self._fit(proposer, folds[n_first:]))

    @property
    def _has_row_losses(self) -> bool:
        return self.objective.has_row_losses(self.plain.winner)

    def _fit(self, proposer: Proposer, folds: Sequence[Fold]) -> list[FoldFit]:
        threads = max(1, self.threads // len(folds))
        tasks = [partial(self._fit_fold, proposer, fold, threads) for fold in folds]
        return side_by_side(tasks, self.threads)

    def _fit_fold(self, proposer: Proposer, fold: Fold, threads: int, check: Check) -> FoldFit:
        rows, held = self.judging.training.take(fold[0]), self.judging.judged.take(fold[1])
        columns = proposer(Maker(self.objective.schema, rows, self.settings.drawn_seed), check)
        schema = with_columns(self.objective.schema, columns)
        rows = widened(rows, own_values(columns, rows.table, threads))
        held, rounds = with_values(schema, threads, held), self.plain.rounds
        settings = replace(
            self.plain.winner,
            n_trees=max(_MIN_ROUNDS, rounds, min(round(1.25 * rounds), MAX_ROUNDS)),
            patience=max(_MIN_PATIENCE, rounds // 8),
        )
        bins = _core.bin_table(rows, settings.bin_limit, threads)
        objective, table = replace(self.objective, schema=schema), held.table
        engine = objective.fit(settings, rows, held, bins, threads, check)
        assert engine.validation_curve is not None

        def scores(rounds: int) -> Floats:
            return engine.predict_first(table, threads, min(rounds, engine.n_rounds), "scores")

        return FoldFit([each.recipe for each in columns], engine.validation_curve, scores)

    def _verdict(self, fits: list[FoldFit]) -> Verdict:
        """That of the model with derived columns or of the blend, on the first folds."""
        judging, asked = self.judging.first(len(fits)), self.settings.blend
        verdicts = Verdicts(fits, judging, self.plain, self.objective)
        alone = verdicts.alone()
        # A blend cannot stop early on the user's validation rows.
        if asked is False or not self._has_row_losses or judging.validation is not None:
            return alone
        blend = verdicts.blend()
        is_better = blend.gain >= max(alone.gain, 0) + _MIN_BLEND_GAIN
        return blend if asked or (is_better and blend.result.rounds <= _MAX_BLEND_ROUNDS) else alone


def _as_given(recipes: list[Recipe], maker: Maker, _: Check) -> list[LearnedColumn]:
    return list(map(maker.make, recipes))
