"""How `boost` chooses what the user left out. docs/boosting.md gives the method."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._fitted.boost import SelfTuning
from treewright._holdout import sampling
from treewright._holdout.rows import Rows
from treewright._learners.boosting.candidates import LARGE_ROWS, candidates_for
from treewright._learners.boosting.derive.selection import ColumnSelector
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._learners.boosting.outliers import (
    balanced,
    capped_weights,
    outlier_bounds,
    unclipped,
)
from treewright._learners.boosting.race import RACE_RATE, Comparison, RaceResult, race
from treewright._settings.boost import BoostSettings
from treewright._settings.losses import LOSSES

MIN_RATE, MAX_RATE = 0.02, 0.3
# The final model's size, which decides how long it takes to fit and to predict with.
TREES, MAX_TREES = 600, 1000
MAX_ROW_TREES = 4e8
# The best number of rounds grows about as this power of the rows.
ROUNDS_BY_ROWS = 0.35
LEAVES_BY_ROWS = 0.25
# A sample grows by this factor while its signal is within so many standard errors of nothing.
_SAMPLE_GROWTH, _CLEAR_SIGNAL = 4, 8
_MAX_SAMPLE_CELLS = 20_000_000
# In standard errors.
_CLEAR_LEAD = 2


class Choice(NamedTuple):
    # Those of the final fit, which with validation rows has yet to stop early.
    settings: BoostSettings
    tuning: SelfTuning
    # The race that chose them.
    judging: Judging
    result: RaceResult
    # The held-out loss without derived columns.
    plain_loss: float


@dataclass(frozen=True)
class Tuner:
    settings: BoostSettings
    objective: Objective
    rows: Rows
    validation: Rows | None
    bins: _core.Bins
    threads: int
    progress: bool | None
    # Whether any groups are only copies of one row.
    are_copies: bool

    def choose(self) -> Choice:
        settings, n_rows = self.settings, self.rows.n_rows
        judging, weight_kept = self._judging(sampling.MAX_ROWS)
        # A sample that kept most rows, for the sake of a rare class, has little to learn from.
        is_large = n_rows >= LARGE_ROWS and judging.training.table.n_rows < 0.7 * n_rows
        rate = settings.learning_rate or RACE_RATE
        candidates = candidates_for(settings, judging, rate, is_large=is_large)
        n_candidates, result = len(candidates), self.race(candidates, judging)
        if resistant := self._with_clipped_outliers(candidates, judging, result):
            candidates, result = resistant
        while result.significance < _CLEAR_SIGNAL and (size := self._larger_size(judging)):
            # A faint signal needs more rows to show, and seldom needs larger trees.
            judging, weight_kept = self._judging(size)
            rivals = [each for each in candidates if each in (candidates[0], result.winner)]
            result = self.race(rivals, judging)
        plain_loss = unclipped(result, judging, self.objective).loss
        judging, result = self._with_derived_columns(result, judging)
        result = unclipped(result, judging, self.objective)

        final = self._for_every_row(result, judging, is_large=is_large)
        if settings.l2 is None and final.l2 and weight_kept < 1:
            # l2 is in units of the mean weight, which is higher once the weights are not capped.
            final = replace(final, l2=float(f"{final.l2 * weight_kept:.2g}"))
        if settings.loss == "quantile" and settings.shift is None:
            final = replace(final, shift=self._coverage_shift(judging, result))
        chosen = [
            "n_trees",
            *(name for name in settings.left_out if name != "shift" or final.shift),
        ]
        chosen += [
            x for x in ("clip", "shared_splits") if getattr(final, x) != getattr(settings, x)
        ]
        record = self._record(chosen, n_candidates, judging, result)
        return Choice(final, record, judging, result, plain_loss)

    def _record(
        self, chosen: list[str], n_candidates: int, judging: Judging, result: RaceResult
    ) -> SelfTuning:
        words, n_sampled = judging.words(are_copies=self.are_copies), judging.training.table.n_rows
        if n_sampled < self.rows.n_rows and self.validation is None:
            words += f", in a sample of {n_sampled:,} rows"
        is_finite = np.isfinite(result.curve).all()
        curve = [float(f"{loss:.6g}") for loss in result.curve] if is_finite else None
        return SelfTuning(chosen, n_candidates, words, result.loss, curve, result.rounds)

    def _with_clipped_outliers(
        self, candidates: list[BoostSettings], judging: Judging, plain: RaceResult
    ) -> tuple[list[BoostSettings], RaceResult] | None:
        """The race again on clipped responses, if a few outliers hold most of the loss."""
        if not LOSSES[str(self.settings.loss)].is_of_mean or self.settings.clip:
            return None
        if not (clip := outlier_bounds(plain.winner, self.rows, judging, plain.scores)):
            return None
        candidates = [replace(each, clip=clip) for each in candidates]
        result = self.race(candidates, judging)
        truth = judging.truth
        comparison = Comparison(judging, self.objective.row_losses(plain.winner, truth))
        # If the plain fit clearly does better, the large responses are the signal.
        scores, loss = balanced(result, judging), unclipped(result, judging, self.objective).loss
        is_signal = comparison.significance(scores, plain.scores, loss, plain.loss) > _CLEAR_LEAD
        return None if is_signal else (candidates, result)

    def race(self, candidates: list[BoostSettings], judging: Judging) -> RaceResult:
        judging = judging.clipped(candidates[0].clip)
        return race(candidates, self.objective, judging, self.bins, self.threads, self.progress)

    def _with_derived_columns(
        self, plain: RaceResult, judging: Judging
    ) -> tuple[Judging, RaceResult]:
        clipped = judging.clipped(plain.winner.clip)
        selector = ColumnSelector(self.settings, self.objective, clipped, plain, self.threads)
        if better := selector.run():
            return judging.first(len(better[0].folds)), better[1]
        derive = False if self.settings.derive is False else None
        return judging, plain._replace(winner=replace(plain.winner, derive=derive, blend=None))

    def error_on_new_groups(self, choice: Choice, grouped: Training) -> float:
        """The winner's least loss with these groups held out, over that with rows held out."""
        judging = Judging.on_folds(grouped, self.settings.drawn_seed)
        result = replace(self, progress=False).race([choice.result.winner], judging)
        result = unclipped(result, judging, self.objective)
        return result.loss / choice.plain_loss if choice.plain_loss > 0 else np.inf

    def _judging(self, max_rows: int) -> tuple[Judging, float]:
        """With the fraction of the sample's weight that is left once the heaviest are capped."""
        seed, fraction = self.settings.drawn_seed, self.settings.validation
        training = sampling.sample(self.rows, seed, max_rows)
        if self.validation is not None:
            validation = sampling.sample(self.validation, seed, max_rows)
            return Judging.on_validation(training, validation), 1.0
        training, weight_kept = capped_weights(training)
        if fraction is None:
            return Judging.on_folds(training, seed), weight_kept
        return Judging.on_share(training, fraction, seed), weight_kept

    def _larger_size(self, judging: Judging) -> int | None:
        table = judging.training.table
        most = min(self.rows.n_rows, _MAX_SAMPLE_CELLS // len(table.columns))
        return min(_SAMPLE_GROWTH * table.n_rows, most) if most > 1.5 * table.n_rows else None

    def _for_every_row(
        self, result: RaceResult, judging: Judging, *, is_large: bool
    ) -> BoostSettings:
        """The winner, scaled up for the rows that the folds and the sample left out."""
        settings, winner, n_rows = self.settings, result.winner, self.rows.n_rows
        rate, growth = settings.learning_rate or RACE_RATE, n_rows / judging.n_learned
        rounds = result.rounds * growth**ROUNDS_BY_ROWS
        if is_large and "max_leaves" in settings.left_out and winner.max_leaves:
            # Larger trees take in the further rows more cheaply than further rounds do.
            winner = replace(winner, max_leaves=round(winner.max_leaves * growth**LEAVES_BY_ROWS))
            rounds /= growth ** (LEAVES_BY_ROWS / 2)
        # A blend's two models share the bounds on size.
        rounds *= 2 if winner.blend else 1
        # A quantile's shift holds only for the rate that it was found at.
        if settings.learning_rate is None and settings.loss != "quantile":
            rate, rounds = _final_rate(rate, rounds, self.objective.schema, n_rows)
        rounds = max(rounds, 2) if winner.blend else rounds
        if self.validation is None:
            return replace(winner, learning_rate=rate, n_trees=round(rounds), patience=None)
        patience = settings.patience or max(20, round(rounds / 4))
        return replace(winner, learning_rate=rate, n_trees=round(1.5 * rounds), patience=patience)

    def _coverage_shift(self, judging: Judging, result: RaceResult) -> float:
        """The quantile of the held-out residuals, as in conformalised quantile regression.

        A quantile fits its training rows too well, and so covers fewer new ones than it should.
        """
        residuals = judging.truth - result.scores[:, 0]
        level = self.settings.quantile
        return float(np.quantile(residuals, level, method="inverted_cdf", weights=judging.weights))


def _final_rate(rate: float, rounds: float, schema: Schema, n_rows: int) -> tuple[float, float]:
    """The lowest rate, with its rounds, that goes as far within the bounds on size."""
    outputs = schema.n_classes if schema.n_classes > 2 else 1
    affordable = max(MAX_ROW_TREES / n_rows, 200)
    distance = rate * rounds
    slower = max(distance * outputs / min(TREES, affordable), MIN_RATE)
    rate = min(max(min(slower, rate), distance / min(MAX_TREES, affordable)), MAX_RATE)
    rate = float(f"{rate:.2g}")
    return rate, max(1, min(distance / rate, 1.1 * min(MAX_TREES, affordable)))
