"""From a learner's arguments to a schema and the coded rows that it may learn from."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data import formula
from treewright._data.formula import Term
from treewright._data.predictors import read_predictors, warn_of_odd_text
from treewright._data.reading import Source, as_frame
from treewright._data.response import Task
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
_QUIETLY_DROPPED_FRACTION = 1 / 3


class Training(NamedTuple):
    table: Coded
    response: Floats | NDArray[np.int32]
    n_classes: int
    weights: Floats | None

    def take(self, keep: Mask) -> "Training":
        weights = None if self.weights is None else self.weights[keep]
        return Training(self.table.take(keep), self.response[keep], self.n_classes, weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return _aligned_training, (*self.table, self.response, self.n_classes, self.weights)


def _aligned_training(
    columns: Sequence[NDArray[Any]],
    levels: list[int | None],
    n_rows: int,
    response: NDArray[Any],
    n_classes: int,
    weights: Floats | None,
) -> Training:
    return Training(
        Coded(
            columns if isinstance(columns, Columns) else aligned_columns(columns, levels),
            levels,
            n_rows,
        ),
        aligned_array(response),
        n_classes,
        None if weights is None else aligned_array(weights),
    )


class Prepared(NamedTuple):
    schema: Schema
    training: Training
    n_dropped: int
    # Which rows of the data are in `training`.
    kept: Mask
    # The weight of every row of the data, kept or not.
    given_weights: Floats | None

    @property
    def n_rows(self) -> int:
        return self.training.table.n_rows


def prepare(
    formula_or_x: Any, data_or_y: Any, task: Task | None, weights: Any, unusable: Unusable = None
) -> Prepared:
    check_task(task)
    weights_column = weights if isinstance(weights, str) else None
    arrange = _from_formula if isinstance(formula_or_x, str) else _from_x_and_y
    source, terms, response_term, response, is_named = arrange(
        formula_or_x, data_or_y, weights_column
    )
    require_predictors(terms)
    if source.n_rows > MAX_ROWS:
        raise ValueError(f"the data has {source.n_rows:,} rows; the most is {MAX_ROWS:,}")
    row_weights = read_weights(source, weights)
    kept, n_dropped = _rows_to_learn_from(response, row_weights, response_term.column)
    is_whole = bool(kept.all())

    predictors, columns = read_predictors(source, terms, None if is_whole else kept)
    response = response if is_whole else response.take(kept)
    warn_of_odd_text(response_term.column, response, stacklevel=5)
    variable = describe_response(response_term, response, task)
    schema = Schema(tuple(predictors), variable, is_named, weights_column)
    table = Coded(columns, schema.levels, len(response))
    training = _with_response(schema, table, response, row_weights, kept)
    prepared = _finish(schema, training, row_weights, kept, n_dropped, unusable)
    n_lost = table.n_rows - prepared.training.table.n_rows
    if unusable == "incomplete" and n_lost > _QUIETLY_DROPPED_FRACTION * table.n_rows:
        lost = f"{n_lost:,} of {table.n_rows:,} rows are dropped because they miss a predictor"
        warnings.warn(f"{lost}, {_advice_on_gaps(schema, table)}", stacklevel=4)
    return prepared


def prepare_again(
    schema: Schema, data: Any, truth: Any, weights: Any, unusable: Unusable
) -> Prepared:
    """Training rows coded by a schema that already exists."""
    source = schema.source(data)
    response = schema.read_response(source, truth)
    row_weights = read_weights(source, weights)
    kept, n_dropped = _rows_to_learn_from(response, row_weights, schema.response.column)
    training = code_rows(schema, source, response, row_weights, kept)
    return _finish(schema, training, row_weights, kept, n_dropped, unusable)


def check_task(task: Task | None) -> None:
    if task is not None:
        _checks.choice("task", task, get_args(Task))


def code_rows(
    schema: Schema, source: Source, response: Values, weights: Floats | None, kept: Mask
) -> Training:
    table = schema.code(source)
    if not kept.all():
        table, response = table.take(kept), response.take(kept)
    return _with_response(schema, table, response, weights, kept)


def _with_response(
    schema: Schema, table: Coded, response: Values, weights: Floats | None, kept: Mask
) -> Training:
    """Of the arguments, only `weights` still has the rows that are not kept."""
    coded = schema.code_response(response)
    return Training(table, coded, schema.n_classes, None if weights is None else weights[kept])


def require_predictors(terms: list[Term]) -> None:
    if not terms:
        raise ValueError("there are no predictors; name at least one column besides the response")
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
    floats = np.ascontiguousarray(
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


_Arranged: TypeAlias = tuple[Source, list[Term], Term, Values, bool]


def _from_formula(text: str, data: Any, weights_column: str | None) -> _Arranged:
    parsed = formula.parse(text)
    source = Source(data)
    terms = terms_in(source, parsed, weights_column)
    source.load([parsed.response.column, *(term.column for term in terms), weights_column])
    return source, terms, parsed.response, source.read(parsed.response.column), True


def terms_in(source: Source, parsed: formula.Formula, weights_column: str | None) -> list[Term]:
    source.require([*source.names, *parsed.named_columns()])
    return parsed.predictors(source.names, weights_column)


def _from_x_and_y(x: Any, y: Any, weights_column: str | None) -> _Arranged:
    if isinstance(y, str):
        raise TypeError("give the formula first and then the data, as in ('y ~ .', data)")
    source = Source(x)
    source.require(source.names)
    if (frame := as_frame(y)) is not None and len(frame.columns) == 1:
        y = frame.get_column(frame.columns[0])
    given_name = getattr(y, "name", None)
    is_named = isinstance(given_name, str) and given_name != ""
    name = str(given_name) if is_named else "y"
    response = source.read_beside(y, name)
    if is_named and name in source:
        if _are_equal(response, source.read(name)):
            raise ValueError(f"the response {name!r} is also a column of X; drop it from X")
        # Derived from that column, as in X.age > 40.
        is_named = False
    terms = [Term(column) for column in source.names if column != weights_column]
    return source, terms, Term(name), response, is_named


def _are_equal(first: Values, second: Values) -> bool:
    a, b = first.as_labels(), second.as_labels()
    return list(a.levels) == list(b.levels) and np.array_equal(a.codes, b.codes)


def _rows_to_learn_from(response: Values, weights: Floats | None, name: str) -> tuple[Mask, int]:
    kept, n_dropped = usable_rows(response, weights)
    require_rows(int(np.count_nonzero(kept)), n_dropped, name)
    return kept, n_dropped


def usable_rows(response: Values, weights: Floats | None) -> tuple[Mask, int]:
    """A row of weight zero counts as deleted, and a row without a response as dropped."""
    exists = np.ones(len(response), bool) if weights is None else weights > 0
    kept = exists & ~response.missing()
    return kept, int(np.count_nonzero(exists) - np.count_nonzero(kept))


def require_rows(n_kept: int, n_dropped: int, response: str) -> None:
    if not n_kept and n_dropped:
        raise ValueError(f"the response {response!r} is missing in every row")
    if not n_kept:
        raise ValueError("the data has no rows")


def describe_response(term: Term, values: Values, task: Task | None) -> Variable:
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
) -> Prepared:
    table = training.table
    check_response_size(schema, response_size(schema, training.response))
    if unusable is not None:
        allowed = 0 if unusable == "incomplete" else len(table.columns) - 1
        is_usable = _core.count_missing(table) <= allowed
        if not is_usable.any():
            raise _no_usable_rows(schema, table, unusable)
        if not is_usable.all():
            training = training.take(is_usable)
            n_dropped += table.n_rows - training.table.n_rows
            kept[kept] = is_usable
    return Prepared(schema, training, n_dropped, kept, weights)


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
