"""Trying every combination of settings on quiz rows or on folds."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from narwhals.dependencies import is_into_series

from treewright import _checks
from treewright._evaluation.measure import (
    Measure,
    MetricLike,
    mean_and_se,
    measure_for,
    plain_measure,
)
from treewright._evaluation.metrics import LOSS_KEYWORDS, metric_of_loss
from treewright._evaluation.resampling import (
    ROW_KEYWORDS,
    FitRefusedError,
    Resampler,
    fit,
    shared_settings,
)
from treewright._evaluation.rows import answers_of, rows_to_score
from treewright._fitted.record import Facade, Fitted, record_of
from treewright._fitted.tree import FittedTree
from treewright._progress import progress_bar
from treewright._results.candidates import Attempt
from treewright._text import numbers
from treewright._text.report import Block, Grid, Report, brief

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelT = TypeVar("ModelT", bound=Facade)

MAX_COMBINATIONS = 100_000
_MAX_ROWS_SHOWN = 40
_MAX_REFUSALS_SHOWN = 3


@dataclass(frozen=True, repr=False)
class Tuning(Report, Generic[ModelT]):
    # In the order of the grid, in which the last keyword changes fastest.
    table: list[Attempt]
    # The model with the least error; among equals, the smallest. With folds, it is fitted on all.
    best: ModelT
    # The combinations that the learner would not fit, with its reasons.
    refused: list[tuple[dict[str, Any], str]]
    # What the error is, in words.
    measure: str
    # `None` if there were quiz rows.
    n_folds: int | None = None

    @property
    def choice(self) -> Attempt:
        """The row of the table that `best` belongs to."""
        return best_of(self.table)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The error against a single tree's size, or against an ensemble's settings."""
        from treewright._plots import errors

        judge = "Cross-validated" if self.n_folds else "Quiz"
        if isinstance(record_of(self.best), FittedTree) or not self.choice.settings:
            return errors.tuning(self.table, self.choice, self.measure, ax=ax, judge=judge)
        return errors.by_settings(self.table, self.choice, self.measure, ax=ax, judge=judge)

    def _blocks(self) -> list[Block]:
        choice, shown = self.choice, self.table
        if len(shown) > _MAX_ROWS_SHOWN:
            shown = sorted(shown, key=_rank)[:_MAX_ROWS_SHOWN]
        error = "cv error" if self.n_folds else "quiz error"
        columns = {"leaves": [str(row.size) for row in shown]}
        columns[error] = numbers.column((row.error for row in shown), 4)
        if self.n_folds:
            columns["cv se"] = numbers.column((row.se or 0 for row in shown), 2)
        columns["best"] = ["*" * (row is choice) for row in shown]
        rows = [
            [*map(brief, row.settings.values()), *figures]
            for row, *figures in zip(shown, *columns.values(), strict=True)
        ]
        folds = f" on {self.n_folds} folds" if self.n_folds else ""
        measure = self.measure if self.measure.startswith("1 - ") else f"the {self.measure}"
        blocks: list[Block] = [
            f"Tuning for {record_of(self.best).response}{folds}; {error} is {measure}",
            Grid([*choice.settings, *columns], rows),
        ]
        if len(shown) < len(self.table):
            blocks.append(f"The best {len(shown)} of {len(self.table):,} combinations; see table")
        for settings, reason in self.refused[:_MAX_REFUSALS_SHOWN]:
            words = ", ".join(f"{name}={brief(value)}" for name, value in settings.items())
            blocks.append(f"Not fitted ({words}): {reason}")
        if (hidden := len(self.refused) - _MAX_REFUSALS_SHOWN) > 0:
            blocks.append(f"... and {hidden:,} more not fitted; see refused")
        return blocks


def tune(
    learner: Callable[..., ModelT],
    formula: Any,
    train: Any,
    quiz: Any = None,
    folds: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    metric: MetricLike = None,
    positive: Any = None,
    progress: bool | None = None,
    **grid: Any,
) -> Tuning[ModelT]:
    """Fits `learner` with every combination of settings, and scores each on `quiz` or by `folds`.

    It takes `(formula, train)` or `(X, y)`. `quiz` is a table, `(X, y)` or `(X, y, weights)`.

    A list, tuple, range or array gives the values to try; anything else, and one set of weights or
    priors or one loss matrix, is passed to every fit. A random learner gets the same seed each
    time. Combinations that the learner refuses are listed, and the rest go on. `folds`, `groups`,
    `time`, `metric` and `positive` are as for `cross_validate`.
    """
    if (quiz is None) == (folds is None) or isinstance(quiz, int):
        raise TypeError("tune needs either quiz rows or folds, such as folds=5, and not both")
    if folds is None and (groups is not None or time is not None):
        raise TypeError("groups and time shape the folds; pass folds= in place of quiz rows")
    varied = {name: _values(name, given) for name, given in grid.items() if _is_axis(name, given)}
    given = {name: value for name, value in grid.items() if name not in varied}
    seed, fixed = shared_settings(learner, given, given.pop("seed", None), positive)
    fixed = {name: value for name, value in fixed.items() if name not in varied}
    total = math.prod(map(len, varied.values()))
    _checks.whole("the number of combinations", total, 1, MAX_COMBINATIONS)
    has_one_loss = _share_a_loss(varied)
    # Errors under different weights could not be compared.
    has_one_weighting = len(varied.get("weights", ())) <= 1
    if "exposure" in varied:
        raise ValueError("rates over different exposures cannot be compared; give one exposure")
    if folds is None and not isinstance(fixed.get("exposure"), str | None):
        raise TypeError("with quiz rows, exposure must name a column of both tables")
    only = {name: values[0] for name, values in varied.items() if len(values) == 1}
    is_parts = isinstance(quiz, tuple) and len(quiz) in (2, 3)
    quiz, quiz_truth, quiz_weights = (*quiz, None)[:3] if is_parts else (quiz, None, None)
    has_array = not isinstance((fixed | only).get("weights"), str | None)
    if folds is None and has_array and quiz_weights is None:
        warnings.warn(
            "the fits are weighted and the quiz rows are not; name a column of weights that both"
            " tables have, or pass the quiz as (X, y, weights)",
            stacklevel=2,
        )
    resampler = None
    if folds is not None:
        resampler = Resampler(
            learner, formula, train, fixed | only, folds, groups, time, seed, varied=varied
        )

    def measure_of(model: Fitted) -> Measure:
        if metric in (None, "loss") and not has_one_loss:
            return plain_measure(model)
        return measure_for(model, metric, positive)

    def error_of(
        model: Fitted, data: Any, truth: Any, weights: Any, exposure: Any = None
    ) -> tuple[int, float]:
        measure = measure_of(model)
        weights = False if weights is None and not has_one_weighting else weights
        table, observed = rows_to_score(model.schema, data, truth, weights, exposure)
        value = measure.value(observed, answers_of(model, table, model.threads()))
        return model.size, measure.as_loss(value)

    def attempt(settings: dict[str, Any]) -> tuple[Attempt, ModelT | None]:
        if resampler is None:
            model = fit(learner, formula, train, fixed | settings)
            score = error_of(record_of(model), quiz, quiz_truth, quiz_weights)
            return Attempt(settings, *score), model
        results = resampler.run(
            fixed | settings, lambda x: error_of(x.model, x.data, x.truth, x.weights, x.exposure)
        )
        size = round(np.mean([size for size, _ in results]))
        return Attempt(settings, size, *mean_and_se([error for _, error in results])), None

    table: list[Attempt] = []
    refused: list[tuple[dict[str, Any], str]] = []
    best: tuple[Attempt, ModelT | None] | None = None
    with progress_bar(progress, total, "fit" if folds is None else "combination") as report:
        for done, values in enumerate(itertools.product(*varied.values()), 1):
            settings = dict(zip(varied, values, strict=True))
            try:
                row, model = attempt(settings)
            except FitRefusedError as error:
                refused.append((settings, str(error)))
            else:
                table.append(row)
                # Only the best model is kept, as a grid of forests would fill the memory.
                if best is None or _rank(row) < _rank(best[0]):
                    best = row, model
            if report:
                report(done)
    if best is None:
        raise ValueError(refused[0][1])
    row, model = best
    if math.isnan(row.error):
        raise ValueError("the metric is undefined on the held-out rows, as AUC is on one class")
    if model is None:
        design = {"groups": groups, "time": time}
        passed_on = {name: design[name] for name in (resampler.design if resampler else ())}
        model = learner(formula, train, **fixed, **passed_on, **row.settings)
    n_folds = None if resampler is None else len(resampler.folds)
    return Tuning(table, model, refused, measure_of(record_of(model)).name, n_folds)


def best_of(attempts: Iterable[Attempt]) -> Attempt:
    return min(attempts, key=_rank)


def _rank(attempt: Attempt) -> tuple[float, int]:
    return math.inf if math.isnan(attempt.error) else attempt.error, attempt.size


def _share_a_loss(varied: dict[str, list[Any]]) -> bool:
    by_criterion = {metric_of_loss({"criterion": each}) for each in varied.get("criterion", ())}
    return all(len(x) <= 1 for x in (by_criterion, *(varied.get(x, ()) for x in LOSS_KEYWORDS)))


def _is_axis(name: str, given: Any) -> bool:
    is_x_and_y = isinstance(given, tuple) and name == "validation" and not np.isscalar(given[0])
    if is_x_and_y or not _is_run(given) or (name in ROW_KEYWORDS and is_into_series(given)):
        return False
    if name == "loss":
        return not all(map(_is_run_of_numbers, given))
    return name not in (*ROW_KEYWORDS, "priors") or not _is_run_of_numbers(given)


def _is_run(given: Any) -> bool:
    return isinstance(given, list | tuple | range | np.ndarray) or is_into_series(given)


def _is_run_of_numbers(given: Any) -> bool:
    return _is_run(given) and all(isinstance(each, int | float | np.number) for each in given)


def _values(name: str, given: Any) -> list[Any]:
    _checks.whole(f"the number of values for {name}", len(given), 1, MAX_COMBINATIONS)
    return [each.item() if isinstance(each, np.generic) else each for each in given]
