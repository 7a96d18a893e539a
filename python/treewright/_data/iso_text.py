"""Dates, times and durations from ISO 8601 text, in which JSON and CSV carry them."""

import datetime as dt
import re
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._data.values import Labels, Numbers, Scale, Values, from_distinct

_MISSING = ("", "NaT")
_MONTH = re.compile(r"\d{4}-\d\d")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")
# Python's parser drops the digits past a microsecond.
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
_AMOUNT = r"(\d+(?:\.\d+)?)"
# Years and months are left out, since they have no fixed length.
_DURATION = re.compile(
    rf"(-?)P(?=.)(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?(?:T(?=.)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?"
)
_EXAMPLES: dict[str, str] = {
    "date": "2024-03-30",
    "datetime": "2024-03-30T14:05:00",
    "utc": "2024-03-30T14:05:00+01:00",
    "duration": "P2DT3H",
    "time": "14:05:00",
}


class _WellFormedError(ValueError):
    """For text that has the form of ISO 8601. The message says what to do."""


def from_iso_text(labels: Labels, scale: Scale, column: str, words: str) -> Values:
    """`words` describes what the column must hold."""
    parsed = []
    for level, is_used in zip(labels.levels, labels.is_used(), strict=True):
        text = str(level).strip()
        try:
            parsed.append(_parse(text, scale) if is_used and text not in _MISSING else None)
        except (ValueError, OverflowError) as error:
            usual = f"convert it, or write it in ISO 8601, as in {_EXAMPLES[scale]!r}"
            remedy = str(error) if isinstance(error, _WellFormedError) else usual
            raise TypeError(
                f"column {column!r} must hold {words}, not text such as {level!r}; {remedy}"
            ) from None
    values = from_distinct(labels.codes, parsed, column)
    return replace(values, scale=scale) if isinstance(values, Numbers) else values


def _parse(text: str, scale: Scale) -> Any:
    if scale == "duration":
        if (match := _DURATION.fullmatch(text)) is None:
            raise ValueError
        units = ("weeks", "days", "hours", "minutes", "seconds")
        span = dt.timedelta(**dict(zip(units, map(float, match.groups("0")[1:]), strict=True)))
        return -span if match[1] else span
    if scale == "time":
        return dt.time.fromisoformat(text)
    try:
        moment = dt.datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text)
    except ValueError:
        if _MOMENT.fullmatch(text):
            raise _WellFormedError("correct it, since the calendar has no such time") from None
        raise
    if moment.tzinfo is None and scale == "utc":
        raise _WellFormedError("add its offset from UTC, such as 'Z' or '+01:00'")
    if moment.tzinfo is not None and scale != "utc":
        raise _WellFormedError("give the local time, without its offset or 'Z'")
    if scale == "utc":
        moment = moment.astimezone(dt.UTC).replace(tzinfo=None)
    digits = _NANOSECONDS.search(text)
    if digits is None or not int(digits[1]):
        return moment
    return np.datetime64(moment) + np.timedelta64(int(digits[1].ljust(3, "0")), "ns")
