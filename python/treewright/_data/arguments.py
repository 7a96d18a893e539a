"""A learner's first two arguments, `(formula, data)` or `(X, y)`, as predictors and a response."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treewright._data import formula
from treewright._data.formula import PlainTerms, Term
from treewright._data.outcome import Event, Outcome, survival_fields
from treewright._data.reading import Source, as_frame
from treewright._data.values import Values


class Arranged(NamedTuple):
    source: Source
    terms: Sequence[Term]
    response: Term
    event: Event | None
    outcome: Outcome
    response_is_named: bool


def arrange(formula_or_x: Any, data_or_y: Any, *set_aside: str | None) -> Arranged:
    """`set_aside` names columns that are read too, but are no predictors unless a formula asks."""
    read = _from_formula if isinstance(formula_or_x, str) else _from_x_and_y
    return read(formula_or_x, data_or_y, *set_aside)


def terms_in(source: Source, parsed: formula.Formula, *set_aside: str | None) -> list[Term]:
    source.require([*source.names, *parsed.named_columns()])
    return parsed.predictors(source.names, *set_aside)


def _from_formula(text: str, data: Any, *set_aside: str | None) -> Arranged:
    parsed = formula.parse(text)
    source = Source(data)
    terms = terms_in(source, parsed, *set_aside)
    source.load([*parsed.response_columns, *(term.column for term in terms), *set_aside])
    outcome = Outcome(*map(source.read, parsed.response_columns))
    return Arranged(source, terms, parsed.response, Event.of(parsed), outcome, True)


def _from_x_and_y(x: Any, y: Any, *set_aside: str | None) -> Arranged:
    if isinstance(y, str):
        raise TypeError("give the formula first and then the data, as in ('y ~ .', data)")
    source = Source(x)
    if not source.is_nameless:
        source.require(source.names)
    names = source.names
    if set(set_aside) - {None}:
        names = [column for column in names if column not in set_aside]
    terms = PlainTerms(names)
    if (fields := survival_fields(y)) is not None:
        parts = {name: source.read_beside(y[name], name) for name in fields}
        time, event = fields
        is_named = _is_own_name(source, time, parts[time]) & _is_own_name(
            source, event, parts[event]
        )
        return Arranged(source, terms, Term(time), Event(event), Outcome(*parts.values()), is_named)
    if (frame := as_frame(y)) is not None and len(frame.columns) == 1:
        y = frame.get_column(frame.columns[0])
    given_name = getattr(y, "name", None)
    is_named = isinstance(given_name, str) and given_name != ""
    name = str(given_name) if is_named else "y"
    response = source.read_beside(y, name)
    is_named = is_named and _is_own_name(source, name, response)
    return Arranged(source, terms, Term(name), None, Outcome(response), is_named)


def _is_own_name(source: Source, name: str, response: Values) -> bool:
    """Whether `name` stands for the response, and not for a column of X, as in X.age > 40."""
    if name not in source:
        return True
    ours, theirs = response.as_labels(), source.read(name).as_labels()
    if list(ours.levels) == list(theirs.levels) and np.array_equal(ours.codes, theirs.codes):
        raise ValueError(f"the response {name!r} is also a column of X; drop it from X")
    return False
