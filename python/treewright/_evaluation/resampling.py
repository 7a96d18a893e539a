"""Fitting a learner on each fold of a table, side by side where that pays."""

import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from treewright import _checks, _core
from treewright._data.outcome import read_exposure
from treewright._data.training import describe_response, read_weights, usable_rows
from treewright._data.values import Floats, Mask, Values
from treewright._evaluation.fold_table import FoldTable
from treewright._evaluation.folds import make_folds
from treewright._fitted.record import Facade, Fitted, record_of
from treewright._holdout.folds import Positions

T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=Facade)

# The keywords that name a column or hold a number for each row, which is divided with the rows.
ROW_KEYWORDS = ("weights", "exposure")
# Generous costs of a fold. Those that run at one time may take half of the free memory.
_BYTES_PER_CELL = 24
_BYTES_PER_LEAF = 200


class FitRefusedError(ValueError):
    """The learner would not fit; a fault in the scoring is no such thing."""


class FittedFold(NamedTuple):
    model: Fitted
    # The held-out rows: their positions, their table and what it may lack.
    rows: Positions
    data: Any
    truth: Any
    weights: Floats | None
    exposure: Values | None


def fit(learner: Callable[..., ModelT], formula: Any, data: Any, settings: Any) -> ModelT:
    try:
        return learner(formula, data, **settings)
    except ValueError as error:
        raise FitRefusedError(str(error)) from error


def shared_settings(
    learner: Callable[..., Any], given: Mapping[str, Any], seed: int | None, positive: Any
) -> tuple[int, dict[str, Any]]:
    """A seed, and the keywords with which every fit draws alike and shows no bar of its own."""
    if not callable(learner):
        raise TypeError(
            f"learner must be a function such as treewright.tree, not {type(learner).__name__}"
        )
    accepted, settings = inspect.signature(learner).parameters, dict(given)
    # A partial function may have settings of its own.
    own = {name: each.default for name, each in accepted.items() if each.default is not each.empty}
    read_here = (*ROW_KEYWORDS, "task", "n_jobs")
    settings = {name: own[name] for name in read_here if own.get(name) is not None} | settings
    if positive is not None and "positive" in accepted:
        settings["positive"] = positive
        settings |= {"task": settings.get("task") or "classification"} if "task" in accepted else {}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    is_passed = "seed" in accepted or (takes_any and seed is not None)
    seed = _checks.seed(own.get("seed") if seed is None else seed)
    if is_passed:
        settings["seed"] = seed
    if "progress" in accepted:
        settings["progress"] = False
    return seed, settings


class Resampler:
    """A table and its folds, on which a learner can be run with any settings."""

    def __init__(
        self,
        learner: Callable[..., Facade],
        formula: Any,
        data: Any,
        settings: Mapping[str, Any],
        folds: Any,
        groups: Any,
        time: Any,
        seed: int,
        varied: Mapping[str, list[Any]] | None = None,
    ) -> None:
        """The rows are scored with the row keywords in `settings`. `varied` will be run too."""
        self._learner = learner
        named = [folds, groups, time]
        for name in ROW_KEYWORDS:
            named += [settings.get(name), *(varied or {}).get(name, ())]
        # A user's function may treat its table as what it is, and read any column.
        module = getattr(learner, "func", learner).__module__
        as_given = isinstance(formula, str) and not module.startswith("treewright._learners")
        also = [each for each in named if isinstance(each, str)]
        self.table = table = FoldTable(formula, data, also, as_given=as_given)
        self.weights: Floats | None = read_weights(table.source, settings.get("weights"))
        self.outcome = outcome = table.outcome
        if (exposure := settings.get("exposure")) is not None:
            self.outcome = replace(outcome, exposure=read_exposure(table.source, exposure))
        self.usable, _ = usable_rows(self.outcome, self.weights)
        self._events: Mask | None = None
        strata: Any = None
        if table.event is not None and outcome.events is not None:
            self._events = self.usable.copy()
            event = table.event.settled(outcome.events)
            self._events[self.usable] = event.code(outcome.events.take(self.usable))
            strata = self._events.astype(np.intp)
        elif describe_response(table.response, outcome.values, settings.get("task")).levels:
            strata = outcome.values.as_labels().codes
        self.folds = make_folds(
            table.source,
            self.usable,
            strata,
            folds=folds,
            groups=groups,
            time=time,
            seed=seed,
            copies=table.copies,
        )
        # A learner that holds rows out for itself must do so as these folds do.
        accepted = inspect.signature(learner).parameters
        given = {"groups": groups, "time": time}
        self.design: dict[str, Any] = {
            name: each if isinstance(each, str) else table.source.read_beside(each, name)
            for name, each in given.items()
            if each is not None and name in accepted and accepted[name].default is None
        }

    def run(
        self,
        settings: Mapping[str, Any],
        judge: Callable[[FittedFold], T],
        report: Callable[[int], None] | None = None,
    ) -> list[T]:
        """What `judge` makes of each fold. No model is kept, and threads change no result."""
        exposure: Any = self.outcome.exposure
        by_row: dict[str, Any] = {"exposure": exposure}
        if not isinstance(settings.get("weights"), str):
            by_row["weights"] = read_weights(self.table.source, settings.get("weights"))
        arrays = [name for name in ROW_KEYWORDS if not isinstance(settings.get(name), str | None)]
        takes_threads = "n_jobs" in inspect.signature(self._learner).parameters

        def run_fold(index: int, threads: int) -> tuple[T, int]:
            train, test = self.folds[index]
            if self.table.as_given:
                train, test = np.sort(train), np.sort(test)
            train = train[self.usable[train]]
            # Censored rows alone, in R's coding by 1 and 2, would be read as events.
            if self._events is not None and not self._events[train].any():
                raise FitRefusedError("a fold has no event to learn from; use other folds")
            own: dict[str, Any] = {name: by_row[name].take(train) for name in arrays}
            own |= {
                key: x if isinstance(x, str) else x.take(train) for key, x in self.design.items()
            }
            own |= {"n_jobs": threads} if takes_threads else {}
            first, second = self.table.arguments(train)
            model = record_of(fit(self._learner, first, second, {**settings, **own}))
            weights = None if self.weights is None else self.weights[test]
            exposed = None if exposure is None else exposure.take(test)
            rows, truth = self.table.rows(test), self.table.truth_beside(test)
            result = judge(FittedFold(model, test, rows, truth, weights, exposed))
            return result, 0 if index else model.size

        # The first fold runs alone, which shows how much memory a model takes.
        cores = _checks.threads(settings.get("n_jobs"))
        first, leaves = run_fold(0, cores)
        n_bytes = _BYTES_PER_CELL * self.table.n_cells + _BYTES_PER_LEAF * leaves
        room = _core.available_memory() // (2 * n_bytes)
        width = max(1, min(cores, room)) if takes_threads else 1
        n_rest = len(self.folds) - 1
        n_last = n_rest % width
        # The folds that are left over after the last full wave share all the cores.
        threads = [cores // width] * (n_rest - n_last) + [cores // max(1, n_last)] * n_last
        results, pool = [first], ThreadPoolExecutor(width)
        try:
            for result, _ in (pool.map if width > 1 else map)(
                run_fold, range(1, n_rest + 1), threads
            ):
                results.append(result)
                if report:
                    report(len(results))
        finally:
            # Not waiting lets Ctrl-C through at once.
            pool.shutdown(wait=False, cancel_futures=True)
        return results
