"""Comparisons of dates, times and durations."""

import bisect
import datetime as dt
import re
from collections.abc import Callable, Sequence

from treewright._data.values import Level
from treewright._data.variable import Variable
from treewright._export.sql.syntax import Syntax

_EPOCH = dt.datetime(1970, 1, 1)
# In microseconds, a little less than 64 bits of nanoseconds reach from 1970.
_NS_RANGE = 9e15
_ZONED = "TIMESTAMP WITH TIME ZONE"
# A factor knows a time only by its text, which is one of these.
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d)(:\d\d)?(\.\d+)?)?")
_CLOCK = re.compile(r"((?:1?\d|2[0-3]):[0-5]\d:[0-5]\d)(\.\d{6})?")
_SPAN = re.compile(rf"(-?\d+ days?, )?{_CLOCK.pattern}")


def branches(variable: Variable, edge: float, syntax: Syntax) -> list[str]:
    """The conditions for the values up to `edge`, and for those above it."""
    operand, bound = _comparison(variable, edge, syntax)
    if syntax.uses_lists and variable.kind in ("date", "datetime") and abs(edge) < _NS_RANGE:
        # Far quicker than comparing text. Only a time beyond nanoseconds' range needs the second.
        column, moment = syntax.column(variable.column), _text(_first_nanosecond_above(edge))
        near, far = f"TRY_CAST({column} AS TIMESTAMP_NS)", f"{column}::DATE"
        return [f"COALESCE({near}{x}'{moment}',{far}{x}'1970-1-1')" for x in ("<", ">=")]
    return [f"{operand} < {bound}", f"{operand} >= {bound}"]


def _comparison(variable: Variable, edge: float, syntax: Syntax) -> tuple[str, str]:
    """The column and a bound, such that `column < bound` holds for the values up to `edge`."""
    column, dialect = syntax.column(variable.column), syntax.dialect
    if variable.kind == "duration" and not dialect.has_time_types:
        raise ValueError(
            f"{dialect.title} has no type for durations such as {variable.column!r}; fit on"
            " a number of seconds instead"
        )
    try:
        nanoseconds = _first_nanosecond_above(edge)
        # Intervals, zoned times and all of PostgreSQL's times hold whole microseconds.
        microseconds = -(-nanoseconds // 1000)
        if variable.kind == "duration":
            return column, f"INTERVAL '{microseconds} microseconds'"
        rounded, exact = _text(microseconds * 1000), _text(nanoseconds)
    except OverflowError:
        raise ValueError(
            f"a split on {variable.column!r} is outside the years 1 to 9999, which SQL cannot write"
        ) from None
    if variable.kind == "utc" and dialect.has_time_types:
        return column, f"{_ZONED} '{rounded}+00'"
    if dialect.is_strict:
        is_clock = variable.kind == "time"
        return column, f"TIME '{rounded[11:]}'" if is_clock else f"TIMESTAMP '{rounded}'"
    # As text, which is how SQLite keeps them. With no zeros at its end, the bound sorts before
    # every other spelling of itself.
    bound = re.sub(r"( 00:00:00|:00)$", "", exact)
    text = f"CAST({column} AS TEXT)"
    if variable.kind == "time":
        bound = bound[11:] or "00:00"
    else:
        text = _in_utc(column) if variable.kind == "utc" else f"replace({text}, 'T', ' ')"
    if not dialect.has_time_types:
        text = f"CASE {refusal_of_numbers(variable, syntax)} ELSE {text} END"
    return f'({text}) COLLATE "binary"', f"'{bound}'"


def test_of_levels(variable: Variable, syntax: Syntax) -> Callable[[Sequence[Level]], str] | None:
    """What asks whether the column is among some of the levels; `None` unless they are times."""
    texts = list(map(str, variable.levels))
    are_moments = all(map(_is_moment, texts))
    if not are_moments and not all(map(_SPAN.fullmatch, texts)):
        return None
    if long := next((text for text in texts if "day" in text), None):
        raise ValueError(
            f"SQL cannot read the levels of {variable.name}, such as {long!r}; fit on the"
            " durations themselves, or on a number of days"
        )
    forms = {text: (_moment_forms if are_moments else _clock_forms)(text) for text in texts}
    if len({each[0] for each in forms.values()}) < len(forms):
        # Only a column of text can hold one time in two spellings.
        return None
    column, dialect = syntax.column(variable.column), syntax.dialect
    text, own_type = dialect.time_text.format(column), _ZONED if are_moments else "INTERVAL"
    if are_moments and not dialect.has_time_types:
        text = _in_utc(column)
    typed = f"CAST({text} AS {own_type})" if dialect.is_strict else column

    def is_among(levels: Sequence[Level]) -> str:
        chosen = [forms[str(level)] for level in levels]
        clauses = [] if dialect.is_strict else [refusal_of_numbers(variable, syntax)]
        if dialect.has_time_types:
            # The text of these types depends on the session, or on how a value was made.
            values = ", ".join(syntax.value(each[0]) for each in chosen)
            has_type = f"{dialect.type_name.format(column)} = '{own_type}'"
            clauses.append(f"WHEN {has_type} THEN {typed} IN ({values})")
        spellings = list(dict.fromkeys(form for each in chosen for form in each))
        return f"CASE {' '.join(clauses)} ELSE {syntax.is_in(text, spellings)} END"

    return is_among


def _is_moment(text: str) -> bool:
    try:
        return bool(_MOMENT.fullmatch(text) and dt.datetime.fromisoformat(text))
    except ValueError:
        return False


def _moment_forms(level: str) -> list[str]:
    """The ways in which a moment is written; first in UTC, as a zoned type reads it."""
    match = _MOMENT.fullmatch(level)
    assert match
    day, minute, second, fraction = match.groups()
    clocks = _with_fractions(f"{minute or '00:00'}{second or ':00'}", fraction)
    zoned = [f"{day} {clock}+00:00" for clock in clocks]
    return [*zoned, *(f"{day}{gap}{clock}" for gap in " T" for clock in clocks), level]


def _clock_forms(level: str) -> list[str]:
    match = _CLOCK.fullmatch(level)
    assert match
    return [*_with_fractions(match[1].zfill(8), match[2]), level]


def _with_fractions(clock: str, fraction: str | None) -> list[str]:
    digits = (fraction or ".")[1:].rstrip("0")
    padded = (f"{clock}.{digits.ljust(width, '0')}" for width in (3, 6, 9))
    return [f"{clock}.{digits}" if digits else clock, *padded]


def _in_utc(column: str) -> str:
    """SQLite's `datetime` moves a time to UTC but rounds it, so the fraction goes around it."""
    fraction = f"replace(substr({column}, 20), {_zone(column)}, '')"
    return f"datetime({without_fraction(column)}) || {fraction}"


def without_fraction(column: str) -> str:
    """SQLite's text of a time with a zone, cut to whole seconds."""
    return f"substr({column}, 1, 19) || {_zone(column)}"


def _zone(column: str) -> str:
    return f"ltrim(substr({column}, 20), '.0123456789')"


def refusal_of_numbers(variable: Variable, syntax: Syntax) -> str:
    """A `WHEN` that stops SQLite at a time held as a number, whose unit nothing tells.

    An expression cannot raise an error, but the one for a bad JSON path quotes the path.
    """
    column = syntax.column(variable.column)
    message = syntax.value(f"column {variable.column} must hold times as ISO 8601 text, not ")
    error = f"json_extract('{{}}', {message} || {column}) IS NULL"
    return f"WHEN typeof({column}) IN ('integer', 'real') THEN {error}"


def _first_nanosecond_above(edge: float) -> int:
    """Undoes `Numbers.floats`, in whose microseconds neighbouring nanoseconds round together."""
    reach = 1000 * (2 + int(abs(edge) * 2**-50))
    near = range(int(edge) * 1000 - reach, int(edge) * 1000 + reach)
    return near[bisect.bisect(near, edge, key=lambda ns: float(ns // 1000) + ns % 1000 / 1000)]


def _text(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 10**9)
    moment = _EPOCH + dt.timedelta(seconds=seconds)
    return f"{moment}{f'.{fraction:09d}'.rstrip('0') if fraction else ''}"
