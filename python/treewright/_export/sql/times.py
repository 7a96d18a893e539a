"""Comparisons of dates, times and durations."""

import bisect
import datetime as dt
import re

from treewright._data.values import Level
from treewright._data.variable import Variable
from treewright._export.sql.syntax import Syntax

_EPOCH = dt.datetime(1970, 1, 1)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d)(:\d\d)?(\.\d+)?)?")
_CLOCK = re.compile(r"(\d\d?:\d\d:\d\d)(\.\d{6})?")
_DAYS = re.compile(rf"-?\d+ days?, {_CLOCK.pattern}")


def comparison(variable: Variable, edge: float, syntax: Syntax) -> tuple[str, str]:
    """The column and a bound, such that `column < bound` holds for the values up to `edge`."""
    column = syntax.column(variable.column)
    if variable.kind == "duration" and not syntax.dialect.has_intervals:
        raise ValueError(
            f"{syntax.dialect.title} has no type for durations such as {variable.column!r}; fit on"
            " a number of seconds instead"
        )
    try:
        nanoseconds = _first_nanosecond_above(edge)
        # DuckDB's intervals and zoned times hold whole microseconds.
        microseconds = -(-nanoseconds // 1000)
        if variable.kind == "duration":
            return column, f"INTERVAL '{microseconds} microseconds'"
        if variable.kind == "utc" and syntax.dialect.has_time_zones:
            return column, f"TIMESTAMP WITH TIME ZONE '{_text(microseconds * 1000)}+00'"
        # As text, which is how SQLite keeps them. With no zeros at its end, the bound sorts
        # before every other spelling of itself.
        bound = re.sub(r"( 00:00:00|:00)$", "", _text(nanoseconds))
    except OverflowError:
        raise ValueError(
            f"a split on {variable.column!r} is outside the years 1 to 9999, which SQL cannot write"
        ) from None
    if variable.kind == "time":
        return f"CAST({column} AS TEXT)", f"'{bound[11:] or '00:00'}'"
    if variable.kind == "utc":
        # `datetime` moves a time to UTC but rounds it, so the fraction is carried around it.
        rest = f"substr({column}, 20)"
        zone = f"ltrim({rest}, '.0123456789')"
        seconds = f"datetime(substr({column}, 1, 19) || {zone})"
        return f"{seconds} || replace({rest}, {zone}, '')", f"'{bound}'"
    return f"replace(CAST({column} AS TEXT), 'T', ' ')", f"'{bound}'"


def spellings(variable: Variable, level: Level) -> list[Level]:
    """A level, and if it stands for a time in `factor(...)`, how else SQLite may hold it."""
    if variable.transform != "factor" or not isinstance(level, str):
        return [level]
    if _DAYS.fullmatch(level):
        raise ValueError(
            f"SQL cannot read the levels of {variable.name}, such as {level!r}; fit on the"
            " durations themselves, or on a number of days"
        )
    others = []
    if match := _MOMENT.fullmatch(level):
        day, minute, second, fraction = match.groups()
        clock = f"{minute or '00:00'}{second or ':00'}{fraction.ljust(7, '0') if fraction else ''}"
        others = [f"{day} {clock}", f"{day}T{clock}", f"{day} {clock}+00:00"]
    elif match := _CLOCK.fullmatch(level):
        clock, fraction = match[1].zfill(8), match[2]
        others = [clock + fraction] if fraction else [clock, f"{clock}.000000"]
    return [level, *(other for other in others if other not in variable.positions)]


def _first_nanosecond_above(edge: float) -> int:
    """Undoes `Numbers.floats`, in whose microseconds neighbouring nanoseconds round together."""
    reach = 1000 * (2 + int(abs(edge) * 2**-50))
    near = range(int(edge) * 1000 - reach, int(edge) * 1000 + reach)
    return near[bisect.bisect(near, edge, key=lambda ns: float(ns // 1000) + ns % 1000 / 1000)]


def _text(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 10**9)
    moment = _EPOCH + dt.timedelta(seconds=seconds)
    return f"{moment}{f'.{fraction:09d}'.rstrip('0') if fraction else ''}"
