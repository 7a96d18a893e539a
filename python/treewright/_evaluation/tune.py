"""Trying every combination of settings on quiz data."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from narwhals.dependencies import is_into_series

from treewright import _checks
from treewright._evaluation.measure import own_measure, plain_measure
from treewright._fitted.candidates import Attempt
from treewright._fitted.record import Facade, record_of
from treewright._progress import progress_bar
from treewright._text import numbers
from treewright._text.report import Block, Grid, Report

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
    # The model with the least quiz error; among equals, the smallest.
    best: ModelT
    # The combinations that the learner would not fit, with its reasons.
    refused: list[tuple[dict[str, Any], str]]
    # What the error is, in words.
    measure: str

    @property
    def choice(self) -> Attempt:
        """The row of the table that `best` belongs to."""
        return best_of(self.table)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Quiz error against size."""
        from treewright._plots import errors

        return errors.tuning(self.table, self.choice, self.measure, ax=ax)

    def _blocks(self) -> list[Block]:
        choice, shown = self.choice, self.table
        if len(shown) > _MAX_ROWS_SHOWN:
            shown = sorted(shown, key=_rank)[:_MAX_ROWS_SHOWN]
        errors = numbers.column((row.error for row in shown), 4)
        rows = [
            [*map(_brief, row.settings.values()), str(row.size), error, "*" * (row is choice)]
            for row, error in zip(shown, errors, strict=True)
        ]
        blocks: list[Block] = [
            f"Tuning for {record_of(self.best).response}; quiz error is the {self.measure}",
            Grid([*choice.settings, "leaves", "quiz error", "best"], rows),
        ]
        if len(shown) < len(self.table):
            blocks.append(f"The best {len(shown)} of {len(self.table):,} combinations; see table")
        for settings, reason in self.refused[:_MAX_REFUSALS_SHOWN]:
            words = ", ".join(f"{name}={_brief(value)}" for name, value in settings.items())
            blocks.append(f"Not fitted ({words}): {reason}")
        if (hidden := len(self.refused) - _MAX_REFUSALS_SHOWN) > 0:
            blocks.append(f"... and {hidden:,} more not fitted; see refused")
        return blocks


def tune(
    learner: Callable[..., ModelT],
    formula: str,
    train: Any,
    quiz: Any,
    *,
    progress: bool | None = None,
    **grid: Any,
) -> Tuning[ModelT]:
    """Fits `learner` on `train` with every combination of settings, and scores each on `quiz`.

    A list, tuple, range or array gives the values to try; anything else, and one set of weights or
    priors or one loss matrix, is passed to every fit. A random learner gets the same seed each
    time. Combinations that the learner refuses are listed, and the rest go on.
    """
    if not callable(learner):
        raise TypeError(f"learner must be a function such as treewright.tree, not {learner!r}")
    check_formula(formula)
    varied = {name: _values(name, given) for name, given in grid.items() if _is_axis(name, given)}
    fixed = {name: given for name, given in grid.items() if name not in varied}
    accepted = inspect.signature(learner).parameters
    if "seed" in accepted and "seed" not in varied and fixed.get("seed") is None:
        # A partial function may have a seed of its own.
        own = accepted["seed"].default
        fixed["seed"] = _checks.seed(own if isinstance(own, int) else None)
    if "progress" in accepted:
        fixed["progress"] = False
    total = math.prod(map(len, varied.values()))
    _checks.whole("the number of combinations", total, 1, MAX_COMBINATIONS)
    has_one_loss = all(len(varied.get(name, ())) <= 1 for name in ("loss", "quantile"))
    measure_of = own_measure if has_one_loss else plain_measure

    table: list[Attempt] = []
    refused: list[tuple[dict[str, Any], str]] = []
    best: tuple[Attempt, ModelT] | None = None
    with progress_bar(progress, total, "fit") as report:
        for done, values in enumerate(itertools.product(*varied.values()), 1):
            settings = dict(zip(varied, values, strict=True))
            try:
                model = learner(formula, train, **fixed, **settings)
            except ValueError as error:
                refused.append((settings, str(error)))
            else:
                fitted = record_of(model)
                table.append(Attempt(settings, fitted.size, measure_of(fitted).score(fitted, quiz)))
                # Only the best model is kept, as a grid of forests would fill the memory.
                if best is None or _rank(table[-1]) < _rank(best[0]):
                    best = table[-1], model
            if report:
                report(done)
    if best is None:
        raise ValueError(refused[0][1])
    return Tuning(table, best[1], refused, measure_of(record_of(best[1])).name)


def check_formula(formula: object) -> None:
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ .', not {type(formula).__name__}")


def best_of(attempts: Iterable[Attempt]) -> Attempt:
    return min(attempts, key=_rank)


def _rank(attempt: Attempt) -> tuple[float, int]:
    return attempt.error, attempt.size


def _is_axis(name: str, given: Any) -> bool:
    is_x_and_y = isinstance(given, tuple) and name == "validation" and not np.isscalar(given[0])
    if is_x_and_y or not _is_run(given) or (name == "weights" and is_into_series(given)):
        return False
    if name == "loss":
        return not all(map(_is_run_of_numbers, given))
    return name not in ("weights", "priors") or not _is_run_of_numbers(given)


def _is_run(given: Any) -> bool:
    return isinstance(given, list | tuple | range | np.ndarray) or is_into_series(given)


def _is_run_of_numbers(given: Any) -> bool:
    return _is_run(given) and all(isinstance(each, int | float | np.number) for each in given)


def _values(name: str, given: Any) -> list[Any]:
    _checks.whole(f"the number of values for {name}", len(given), 1, MAX_COMBINATIONS)
    return [each.item() if isinstance(each, np.generic) else each for each in given]


def _brief(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= 40 else f"{text[:37]}..."
