"""From a learner's arguments to a schema and the coded rows that it may learn from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.arguments import Arranged, arrange
from treewright._data.design import group_keys, read_groups, read_times
from treewright._data.formula import PlainTerms, Term
from treewright._data.outcome import Exposure, Outcome, is_duration, read_exposure
from treewright._data.predictors import read_predictors, warn_of_odd_text
from treewright._data.reading import Source
from treewright._data.response import ResponseKind, Task
from treewright._data.schema import Coded, Schema
from treewright._data.storage import (
    Columns,
    aligned_array,
    aligned_columns,
)
from treewright._data.values import Floats, Mask, Numbers, Values
from treewright._data.variable import Variable

# Which rows a learner cannot use: those that miss any predictor, or those that miss all.
Unusable: TypeAlias = Literal["incomplete", "empty"] | None

MAX_ROWS = 2**30
# Squares of sums of weight × response must neither overflow nor vanish.
RESPONSE_RANGE = 1e80
WEIGHT_RANGE = 1e30
_QUIETLY_DROPPED_FRACTION = 0.1


class Training(NamedTuple):
    table: Coded
    response: Floats | NDArray[np.int32]
    n_classes: int
    weights: Floats | None
    # What the response, a count or a total, was gathered over.
    exposure: Floats | None = None
    # Whether the response, a time, ended in an event.
    events: Mask | None = None
    # Rows with one key are held out together.
    groups: NDArray[np.uint64] | None = None
    # The held-out rows are later than those that are learned from.
    times: Floats | None = None

    @property
    def kind(self) -> ResponseKind:
        return ResponseKind.of(self.n_classes, self.exposure, self.events)

    def take(self, rows: Mask | NDArray[np.intp]) -> "Training":
        """Positions may repeat, but not fall."""
        optional: list[Any] = [None if each is None else each[rows] for each in self[3:]]
        return Training(self.table.take(rows), self.response[rows], self.n_classes, *optional)

    def __reduce__(self) -> tuple[Any, ...]:
        return _aligned_training, (*self.table, *self[1:])


def concatenate(pieces: list[Training]) -> Training:
    if len(pieces) == 1:
        return pieces[0]
    tables, responses, _, *optional = zip(*pieces, strict=True)
    columns = [np.concatenate(each) for each in zip(*(t.columns for t in tables), strict=True)]
    joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in optional]
    return Training(
        Coded(columns, tables[0].levels, len(columns[0])),
        np.concatenate(responses),
        pieces[0].n_classes,
        *joined,
    )


def _aligned_training(
    columns: Sequence[NDArray[Any]],
    levels: list[int | None],
    n_rows: int,
    response: NDArray[Any],
    n_classes: int,
    *optional: Any,
) -> Training:
    aligned: list[Any] = [None if each is None else aligned_array(each) for each in optional]
    return Training(
        Coded(
            columns if isinstance(columns, Columns) else aligned_columns(columns, levels),
            levels,
            n_rows,
        ),
        aligned_array(response),
        n_classes,
        *aligned,
    )


class Prepared(NamedTuple):
    schema: Schema
    training: Training
    n_dropped: int
    # Which rows of the data are in `training`.
    kept: Mask
    # The weight of every row of the data, kept or not.
    given_weights: Floats | None
    # How many of the dropped rows have a response and some predictor.
    n_incomplete: int = 0

    @property
    def n_rows(self) -> int:
        return self.training.table.n_rows


def prepare(
    formula_or_x: Any,
    data_or_y: Any,
    task: Task | None,
    weights: Any,
    unusable: Unusable = None,
    *,
    exposure: Any = None,
    groups: Any = None,
    time: Any = None,
    threads: int = 1,
) -> Prepared:
    check_task(task)
    weights_column, exposure_column, groups_column, time_column = (
        each if isinstance(each, str) else None for each in (weights, exposure, groups, time)
    )
    given = arrange(formula_or_x, data_or_y, weights_column, exposure_column, groups_column)
    source, outcome, name = given.source, given.outcome, given.response.column
    require_predictors(given.terms)
    if source.n_rows > MAX_ROWS:
        raise ValueError(f"the data has {source.n_rows:,} rows; the most is {MAX_ROWS:,}")
    row_weights = read_weights(source, weights)
    event, exposed = given.event, None
    if event is not None and outcome.events is not None:
        event = event.settled(outcome.events)
    if exposure is not None:
        amounts = read_exposure(source, exposure)
        outcome = replace(outcome, exposure=amounts)
        exposed = Exposure(exposure_column, is_duration(amounts))
    kept, n_dropped = _rows_to_learn_from(outcome, row_weights, name)
    is_whole = bool(kept.all())

    predictors, columns = read_predictors(
        source,
        given.terms,
        None if is_whole else kept,
        threads,
        time if isinstance(time, str) else None,
    )
    outcome = outcome if is_whole else outcome.take(kept)
    warn_of_odd_text(name, outcome.values)
    variable = _describe_outcome(given, outcome, task)
    schema = Schema(
        tuple(predictors),
        variable,
        given.response_is_named,
        weights_column,
        exposed,
        event,
        groups_column=groups_column,
        time_column=time_column,
    )
    table = Coded(columns, schema.levels, len(outcome))
    training = _with_outcome(schema, table, outcome, row_weights, kept)
    training = with_design(training, source, kept, groups, time)
    prepared = _finish(schema, training, row_weights, kept, n_dropped, unusable, threads)
    if event is not None and not np.any(prepared.training.events):
        raise ValueError(
            f"no row has an event ({event.column} == {event.mark!r}), so there is nothing to learn"
            " from; every time is censored"
        )
    n_lost = table.n_rows - prepared.training.table.n_rows
    if unusable == "incomplete" and n_lost > _QUIETLY_DROPPED_FRACTION * table.n_rows:
        lost = f"{n_lost:,} of {table.n_rows:,} rows are dropped because they miss a predictor"
        _checks.warn(f"{lost}, {_advice_on_gaps(schema, table)}")
    return prepared


def prepare_again(
    schema: Schema, data: Any, truth: Any, weights: Any, unusable: Unusable, *, exposure: Any = None
) -> Prepared:
    """Training rows coded by a schema that already exists."""
    source = schema.source(data)
    outcome = schema.read_outcome(source, truth, exposure)
    row_weights = read_weights(source, weights)
    kept, n_dropped = _rows_to_learn_from(outcome, row_weights, schema.response.column)
    training = code_rows(schema, source, outcome, row_weights, kept)
    return _finish(schema, training, row_weights, kept, n_dropped, unusable)


def with_design(training: Training, source: Source, kept: Mask, groups: Any, time: Any) -> Training:
    """With the rows' `groups` or `time`, each a column's name or an array."""
    if groups is not None and time is not None:
        raise ValueError("time cannot go with groups; name the one in which new rows will differ")
    return training._replace(
        groups=None if groups is None else group_keys(read_groups(source, groups, kept)),
        times=None if time is None else read_times(source, time, kept),
    )


def check_task(task: Task | None) -> None:
    if task is not None:
        _checks.choice("task", task, get_args(Task))


def code_rows(
    schema: Schema, source: Source, outcome: Outcome, weights: Floats | None, kept: Mask
) -> Training:
    table = schema.code(source)
    if not kept.all():
        table, outcome = table.take(kept), outcome.take(kept)
    return _with_outcome(schema, table, outcome, weights, kept)


def _with_outcome(
    schema: Schema, table: Coded, outcome: Outcome, weights: Floats | None, kept: Mask
) -> Training:
    """Of the arguments, only `weights` still has the rows that are not kept."""
    response, exposure, events = schema.code_outcome(outcome)
    weights = None if weights is None else weights[kept]
    return Training(table, response, schema.n_classes, weights, exposure, events)


def require_predictors(terms: Sequence[Term]) -> None:
    if not terms:
        raise ValueError("there are no predictors; name at least one column besides the response")
    if isinstance(terms, PlainTerms):
        return
    if len({Variable(*t, "number").name if t.transform else t.column for t in terms}) < len(terms):
        raise ValueError(
            "two predictors have one name, such as a column called 'log(x)' and log(x)"
        )


def read_weights(source: Source, weights: Any) -> Floats | None:
    floats = weights_of_part(source, weights)
    if floats is not None and len(floats):
        check_heaviest(floats.max(), weights)
    return floats


def weights_of_part(source: Source, weights: Any) -> Floats | None:
    """Makes only the checks that hold row by row."""
    if weights is None:
        return None
    is_column = isinstance(weights, str)
    values = source.read(weights) if is_column else source.read_beside(weights, "weights")
    floats = np.array(
        Variable(weights if is_column else "weights", None, "number").code(values), np.float64
    )
    if not (np.isfinite(floats) & (floats >= 0)).all():
        name = _name_of_weights(weights)
        raise ValueError(f"{name} must be finite and 0 or more, with none missing")
    return floats


def check_heaviest(heaviest: float, weights: Any) -> None:
    name = _name_of_weights(weights)
    if heaviest == 0:
        raise ValueError(f"{name} are all zero; at least one must be positive")
    if not 1 / WEIGHT_RANGE <= heaviest <= WEIGHT_RANGE:
        raise ValueError(f"the largest of the {name} must be within 1e-30 to 1e30; rescale them")


def _name_of_weights(weights: Any) -> str:
    return f"weights ({weights!r})" if isinstance(weights, str) else "weights"


def _rows_to_learn_from(response: Outcome, weights: Floats | None, name: str) -> tuple[Mask, int]:
    kept, n_dropped = usable_rows(response, weights)
    has_parts = response.events is not None or response.exposure is not None
    if has_parts and n_dropped and not kept.any():
        part = "exposure" if response.events is None else "event"
        raise ValueError(f"no row has both the response {name!r} and its {part}")
    require_rows(int(np.count_nonzero(kept)), n_dropped, name)
    return kept, n_dropped


def usable_rows(response: Values | Outcome, weights: Floats | None) -> tuple[Mask, int]:
    """A row of weight zero counts as deleted, and a row without a response as dropped."""
    exists = np.ones(len(response), bool) if weights is None else weights > 0
    kept = exists & ~response.missing()
    return kept, int(np.count_nonzero(exists) - np.count_nonzero(kept))


def require_rows(n_kept: int, n_dropped: int, response: str) -> None:
    if not n_kept and n_dropped:
        raise ValueError(f"the response {response!r} is missing in every row")
    if not n_kept:
        raise ValueError("the data has no rows")


def _describe_outcome(given: Arranged, outcome: Outcome, task: Task | None) -> Variable:
    term = given.response
    if given.event is not None:
        if outcome.exposure is not None:
            raise ValueError("a survival time takes no exposure; leave out exposure=")
        if task not in (None, "survival"):
            raise ValueError(f"a survival time is no response for task={task!r}")
        return Variable(*term, "duration" if is_duration(outcome.values) else "number")
    if outcome.exposure is None:
        return describe_response(term, outcome.values, task)
    if task not in (None, "regression") or term.transform == "factor":
        raise ValueError("with exposure=, the response must be a count or a total, not classes")
    return describe_response(term, outcome.values, "regression")


def describe_response(term: Term, values: Values, task: Task | None) -> Variable:
    if task == "survival":
        raise ValueError("task='survival' needs an event too; write 'Surv(time, event) ~ .'")
    is_numeric = isinstance(values, Numbers) and values.scale == "number"
    if term.transform is not None:
        implied = "classification" if term.transform == "factor" else "regression"
        if task not in (None, implied):
            raise ValueError(f"{term.transform}({term.column}) is no response for task={task!r}")
        task = "classification" if term.transform == "factor" else "regression"
    if task == "regression" or (task is None and is_numeric):
        return Variable(*term, "number")
    levels = tuple(values.as_labels().levels)
    if any(level in (np.inf, -np.inf) for level in levels):
        raise ValueError(f"the response {term.column!r} has infinite values; remove those rows")
    return Variable(*term, "factor", levels)


def _finish(
    schema: Schema,
    training: Training,
    weights: Floats | None,
    kept: Mask,
    n_dropped: int,
    unusable: Unusable,
    threads: int = 1,
) -> Prepared:
    table = training.table
    check_response_size(schema, response_size(schema, training.response))
    n_incomplete = 0
    columns = table.columns
    if unusable is not None and not (isinstance(columns, Columns) and columns.is_surely_complete()):
        n_missing = _core.count_missing(table, threads)
        has_some = n_missing < len(table.columns)
        is_usable = n_missing == 0 if unusable == "incomplete" else has_some
        n_incomplete = int(np.count_nonzero(has_some & ~is_usable))
        if not is_usable.any():
            raise _no_usable_rows(schema, table, unusable)
        if not is_usable.all():
            training = training.take(is_usable)
            n_dropped += table.n_rows - training.table.n_rows
            kept[kept] = is_usable
    return Prepared(schema, training, n_dropped, kept, weights, n_incomplete)


def response_size(schema: Schema, response: NDArray[Any]) -> float:
    """How far a coded response reaches from zero. Every class in it must be known."""
    if schema.n_classes and response.min() < 0:
        raise ValueError(
            f"the response {schema.response.name!r} has a class that the model was not fitted on"
        )
    return float(max(response.max(), -response.min()))


def check_response_size(schema: Schema, size: float) -> None:
    if size != 0 and not 1 / RESPONSE_RANGE <= size <= RESPONSE_RANGE:
        name = schema.response.name
        raise ValueError(f"the response {name!r} must reach within 1e-80 to 1e80; rescale it")


def _no_usable_rows(schema: Schema, table: Coded, unusable: Unusable) -> ValueError:
    if unusable == "empty":
        return ValueError("every predictor is missing in every row")
    return ValueError(f"every row misses a predictor, {_advice_on_gaps(schema, table)}")


def _advice_on_gaps(schema: Schema, table: Coded) -> str:
    gaps = [
        np.count_nonzero(np.isnan(column) if levels is None else column < 0)
        for column, levels in zip(table.columns, table.levels, strict=True)
    ]
    worst = schema.names[int(np.argmax(gaps))]
    return f"most often {worst!r}; leave it out, or use cart, which keeps such rows"
