"""The parts of a date or of the clock, as SQL."""

import json

from treewright._data.variable import Variable
from treewright._export.sql.syntax import Syntax
from treewright._export.sql.times import refusal_of_numbers, without_fraction

_EXTRACTED = {
    "weekday": "(extract(isodow FROM {0}) - 1)",
    "hour": "extract(hour FROM {0})",
    "month": "extract(month FROM {0})",
    "yearday": "extract(doy FROM {0})",
    "timeofday": "(CAST(floor(extract(epoch FROM CAST({0} AS TIME))) AS float8) / 3600)",
}
# For SQLite. DuckDB can also run those of a date.
_FORMATTED = {
    "weekday": "((CAST(strftime('%w', {0}) AS INTEGER) + 6) % 7)",
    "hour": "CAST(strftime('%H', {0}) AS INTEGER)",
    "month": "CAST(strftime('%m', {0}) AS INTEGER)",
    "yearday": "CAST(strftime('%j', {0}) AS INTEGER)",
    "timeofday": "((strftime('%s', {0}) % 86400 + 86400) % 86400 / 3600e0)",
}


def calendar(times: Variable, part: str, syntax: Syntax) -> str:
    """That part of a column of times as a number, or NULL, which needs no parentheses."""
    column, dialect = syntax.column(times.column), syntax.dialect
    if not dialect.has_time_types:
        value = _FORMATTED[part].format(_local_in_sqlite(times, column))
        return f"CASE {refusal_of_numbers(times, syntax)} ELSE {value} END"
    if times.kind == "utc":
        transitions, offsets = times.clock
        instant = f"CAST({column} AS TIMESTAMP WITH TIME ZONE)"
        if transitions:
            return _EXTRACTED[part].format(f"timezone({syntax.value(str(times.zone))}, {instant})")
        # These databases would take the sign of a name such as '+05:30' the other way.
        ahead = f"INTERVAL '{offsets[0] / 1e6:.0f} seconds'"
        return _EXTRACTED[part].format(f"(timezone('UTC', {instant}) + {ahead})")
    if dialect.is_strict or syntax.uses_lists or part == "timeofday":
        own_type = "TIME" if times.kind == "time" else "TIMESTAMP"
        return _EXTRACTED[part].format(f"CAST({column} AS {own_type})")
    # SQLite runs a single tree's SQL for DuckDB too.
    text = f"CAST({column} AS TEXT)"
    if part == "hour":
        # The zero is the hour of a date.
        return f"CAST('0' || substr({text}, {1 if times.kind == 'time' else 12}, 2) AS INTEGER)"
    return _FORMATTED[part].format(f"date(substr({text}, 1, 10))")


def _local_in_sqlite(times: Variable, column: str) -> str:
    """The arguments that give `strftime` the time on the column's clock, which it may not round."""
    if times.kind != "utc":
        return f"substr({column}, 1, {8 if times.kind == 'time' else 19})"
    seconds = f"CAST(strftime('%s', {without_fraction(column)}) AS INTEGER)"
    transitions, offsets = ([round(each / 1e6) for each in listed] for listed in times.clock)
    if not transitions:
        return f"{seconds} + {offsets[0]}, 'unixepoch'"
    # Inside the subquery, a column called `value` or `key` would be hidden by those of `json_each`.
    instant, changes = f"(SELECT {seconds} AS at)", f"json_each('{_compact(transitions)}')"
    n_passed = f"(SELECT count(*) FROM {instant} AS one, {changes} AS t WHERE t.value <= one.at)"
    offset = f"json_extract('{_compact(offsets)}', '$[' || {n_passed} || ']')"
    return f"{seconds} + {offset}, 'unixepoch'"


def _compact(numbers: list[int]) -> str:
    return json.dumps(numbers, separators=(",", ":"))
