"""How `boost` chooses what the user left out. docs/boosting.md gives the method."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._fitted.boost import Tuning
from treewright._learners.boosting import held_out
from treewright._learners.boosting.candidates import LARGE_ROWS, candidates_for
from treewright._learners.boosting.held_out import Fold
from treewright._learners.boosting.hooks import Extras
from treewright._learners.boosting.race import Race, trusted_rounds
from treewright._learners.boosting.sample import Sample
from treewright._progress import progress_bar
from treewright._settings.boost import BoostSettings

# Candidates race at a high learning rate, and the winner is refitted at a lower one.
RACE_RATE = 0.12
MAX_RACE_ROUNDS = 1000
MIN_RATE, MAX_RATE = 0.02, 0.3
# The final model's size, which decides how long it takes to fit and to predict with.
TREES, MAX_TREES = 600, 1000
MAX_ROW_TREES = 4e8
# The best number of rounds grows about as this power of the rows.
ROUNDS_BY_ROWS = 0.35
LEAVES_BY_ROWS = 0.25


class Choice(NamedTuple):
    """The settings of the final fit, which with validation rows has yet to stop early."""

    settings: BoostSettings
    tuning: Tuning

    def record(self, engine: _core.Booster) -> tuple[BoostSettings, dict[str, Any]]:
        """The settings that repeat the final fit, and its facts."""
        tuning, curve = self.tuning, engine.validation_curve
        if curve is not None:
            tuning = tuning._replace(loss=float(curve[engine.n_rounds - 1]))
        settings = replace(self.settings, n_trees=engine.n_rounds, patience=None, metric=None)
        return settings, {"tuning": tuning}


def choose(
    settings: BoostSettings,
    extras: Extras,
    sample: Sample,
    bins: _core.Bins,
    threads: int,
    progress: bool | None,
) -> Choice:
    sample, weight_kept = sample.truncated()
    folds, words = _folds(settings, sample)
    judged = sample.validation or sample.training
    n_learned = float(np.mean([len(rows) for rows, _ in folds]))
    rate = settings.learning_rate or RACE_RATE
    # A sample that had to keep most rows, for the sake of a rare class, has little to learn from.
    is_large = sample.n_rows >= LARGE_ROWS and sample.training.table.n_rows < 0.7 * sample.n_rows
    candidates = candidates_for(settings, n_learned, rate, is_large=is_large)
    parts = extras.part(sample.training, threads), extras.part(judged, threads)
    fold_parts = [(parts[0].take(learned), parts[1].take(held)) for learned, held in folds]
    weights = np.ones(judged.table.n_rows) if judged.weights is None else judged.weights
    fold_weights = np.array([weights[rows].sum() for _, rows in folds])
    # A user's low rate takes more rounds to get as far.
    slowness = min(max(RACE_RATE / rate, 1), 10)
    max_rounds = int(MAX_RACE_ROUNDS * slowness)
    with progress_bar(progress, max_rounds, "round") as report:
        race = Race(len(candidates), fold_weights, max_rounds, settings.patience, slowness, report)
        _core.race_boost(
            (sample.training, sample.validation),
            folds,
            [[extras.hooks(*fold) for fold in fold_parts] for _ in candidates],
            bins,
            [extras.plan(each) for each in candidates],
            race,
            threads,
        )
    winner, curve = candidates[race.winner], race.curves[race.winner]
    rounds = trusted_rounds(curve, sum(len(held) for _, held in folds))
    is_quantile = settings.loss == "quantile"
    if is_quantile and settings.shift is None:
        fitted = replace(winner, n_trees=rounds, patience=None)
        winner = replace(winner, shift=_calibration(fitted, extras, sample, folds, bins, threads))
    growth = sample.n_rows / n_learned
    rounds_for_all = rounds * growth**ROUNDS_BY_ROWS
    if is_large and "max_leaves" in settings.left_out and winner.max_leaves:
        # Larger trees take in the further rows more cheaply than further rounds do.
        winner = replace(winner, max_leaves=round(winner.max_leaves * growth**LEAVES_BY_ROWS))
        rounds_for_all /= growth ** (LEAVES_BY_ROWS / 2)
    # A quantile's shift holds only for the rate that it was found at.
    if settings.learning_rate is None and not is_quantile:
        rate, rounds_for_all = _final_rate(rate, rounds_for_all, extras.schema, sample.n_rows)
    winner = replace(winner, learning_rate=rate, n_trees=round(rounds_for_all), patience=None)
    if settings.l2 is None and winner.l2 and weight_kept < 1:
        # It is in rows of the mean weight, which the heaviest will raise again.
        winner = replace(winner, l2=float(f"{winner.l2 * weight_kept:.2g}"))
    if sample.validation is not None:
        patience = settings.patience or max(20, round(rounds_for_all / 4))
        winner = replace(winner, n_trees=round(1.5 * rounds_for_all), patience=patience)
    chosen = ["n_trees", *(name for name in settings.left_out if is_quantile or name != "shift")]
    return Choice(winner, Tuning(chosen, len(candidates), words, float(curve.min())))


def _folds(settings: BoostSettings, sample: Sample) -> tuple[list[Fold], str]:
    """The folds, and their description."""
    training, seed = sample.training, settings.drawn_seed
    n_rows = training.table.n_rows
    of_sample = f" of a sample of {n_rows:,} rows" * (n_rows < sample.n_rows)
    if sample.validation is not None:
        sizes = (n_rows, sample.validation.table.n_rows)
        everything = (np.arange(sizes[0], dtype=np.uint32), np.arange(sizes[1], dtype=np.uint32))
        return [everything], "the validation rows"
    if settings.validation is not None:
        is_held = held_out.draw_held_out(training, settings.validation, [seed, 0])
        held_out.require_held_out(int(is_held.sum()), n_rows, settings.validation)
        return [held_out.as_fold(is_held)], f"a fraction of {settings.validation:g}{of_sample}"
    # Few rows need many folds, to leave enough to learn from. Many rows need only some of theirs.
    count, used = (10, 10) if n_rows < 200 else (4, 4) if n_rows < 15_000 else (5, 2)
    folds = held_out.stratified_folds(training, count, seed)[:used]
    return folds, f"{len(folds)}{f' of {count}' * (used < count)} folds{of_sample}"


def _final_rate(rate: float, rounds: float, schema: Schema, n_rows: int) -> tuple[float, float]:
    """The lowest rate, with its rounds, that goes as far within the bounds on size."""
    outputs = schema.n_classes if schema.n_classes > 2 else 1
    affordable = max(MAX_ROW_TREES / n_rows, 200)
    distance = rate * rounds
    slower = max(distance * outputs / min(TREES, affordable), MIN_RATE)
    rate = min(max(min(slower, rate), distance / min(MAX_TREES, affordable)), MAX_RATE)
    rate = float(f"{rate:.2g}")
    return rate, max(1, min(distance / rate, 1.1 * min(MAX_TREES, affordable)))


def _calibration(
    settings: BoostSettings,
    extras: Extras,
    sample: Sample,
    folds: list[Fold],
    bins: _core.Bins,
    threads: int,
) -> float:
    """The quantile of the held-out residuals, as in conformalised quantile regression.

    A quantile fits its training rows too well, and so covers fewer new ones than it should.
    """
    training, judged = sample.training, sample.validation or sample.training
    residuals, weights = [], []
    for learned, held in folds:
        own, rows = training.take(_mask(learned, training)), judged.take(_mask(held, judged))
        hooks, offsets = (
            extras.hooks(extras.part(own, threads), None),
            extras.part(rows, threads).offsets,
        )
        engine = _core.fit_boost(own, None, hooks, bins, extras.plan(settings), threads, None)
        answers = engine.predict(rows.table, threads) + (0 if offsets is None else offsets[:, 0])
        residuals.append(rows.response - answers)
        weights.append(np.ones(len(held)) if rows.weights is None else rows.weights)
    level, amounts = settings.quantile, np.concatenate(weights)
    return float(
        np.quantile(np.concatenate(residuals), level, method="inverted_cdf", weights=amounts)
    )


def _mask(rows: Any, table: Training) -> Any:
    return np.bincount(rows, minlength=table.table.n_rows) > 0
