"""What a model remembers of one column, and how it codes that column's values."""

import datetime as dt
import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from treewright import _core
from treewright._cached import cached_property
from treewright._data.column_warnings import gist, warn_of_respelling
from treewright._data.formula import CALENDAR_PARTS, Term
from treewright._data.iso_text import from_iso_text
from treewright._data.storage import Entries, Stored, fits_floats, is_read_in_place
from treewright._data.values import (
    MICROSECONDS_PER_DAY,
    Floats,
    Labels,
    Level,
    Mask,
    Numbers,
    Scale,
    Values,
    from_objects,
    is_missing,
    recode,
    too_close,
)
from treewright._data.zones import Clock, clock_of

Kind: TypeAlias = Scale | Literal["factor", "ordered"]

# Kinds with the same words may stand in for each other at prediction.
_WORDS: dict[str, str] = {
    "number": "numbers",
    "date": "dates without a time zone",
    "datetime": "dates without a time zone",
    "utc": "times with a time zone",
    "duration": "durations",
    "time": "times of day",
}
# The kinds that each transform can give.
_KINDS: dict[str | None, tuple[str, ...]] = {
    None: (*get_args(Scale), "factor", "ordered"),
    "log": ("number",),
    "sqrt": ("number",),
    "factor": ("factor",),
    **dict.fromkeys(CALENDAR_PARTS, ("number",)),
}
_EPOCHS = {"datetime": dt.datetime(1970, 1, 1), "utc": dt.datetime(1970, 1, 1, tzinfo=dt.UTC)}
_MICROSECOND = dt.timedelta(microseconds=1)


class PicklesFieldsOnly:
    """For a dataclass whose cached properties may be large, or may not pickle."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Variable(PicklesFieldsOnly):
    column: str
    transform: str | None
    kind: Kind
    levels: tuple[Level, ...] = ()
    # A factor that another library was given as numbers. A fraction is dropped, and the last
    # level stands for every number that is no level.
    holds_codes: bool = False
    # For a calendar part, such as `hour(t)`, the kind of the column itself.
    time_kind: Scale | None = None
    # The time zone that the column had in the fit, whose clock gives its calendar parts.
    zone: str | None = None

    @classmethod
    def of_numbers(cls, columns: Iterable[str]) -> list["Variable"]:
        """One for each column. A frozen class's `__init__` would outlast a wide table's fit."""
        variables = []
        for column in columns:
            variable = object.__new__(cls)
            own = variable.__dict__
            own["column"], own["transform"], own["kind"] = column, None, "number"
            variables.append(variable)
        return variables

    @classmethod
    def restore(cls, levels: list[Any], **rest: Any) -> "Variable":
        """Undoes `asdict`, for a saved header that may hold anything."""
        variable = cls(**rest, levels=tuple(levels))
        is_valid = (
            isinstance(variable.column, str)
            and variable.kind in _KINDS[variable.transform]
            and (variable.has_levels or not levels)
            and all(isinstance(level, Level) and not is_missing(level) for level in levels)
            and len(variable.positions) == len(levels)
            and variable.time_kind in _time_kinds(variable.transform)
            and isinstance(variable.zone, str | None)
            and isinstance(variable.holds_codes, bool)
            and (not variable.holds_codes or _are_codes(variable))
        )
        if not is_valid:
            raise ValueError(f"column {variable.column!r} is not described properly")
        return variable

    @property
    def name(self) -> str:
        return f"{self.transform}({self.column})" if self.transform else self.column

    @property
    def has_levels(self) -> bool:
        return self.kind in ("factor", "ordered")

    @property
    def n_levels(self) -> int | None:
        """`None` unless it is an unordered factor: the engine takes the rest as numbers."""
        return len(self.levels) if self.kind == "factor" else None

    @property
    def is_plain_number(self) -> bool:
        """Whether a number is its own code."""
        return self.kind == "number" and self.transform is None

    @cached_property
    def untransformed(self) -> "Variable":
        """The column as it comes, for a variable that has no levels."""
        return replace(self, transform=None, kind=self.time_kind or self.kind, time_kind=None)

    @property
    def origin(self) -> str:
        """Predictors of one origin, such as `x` and `log(x)`, cannot change apart. A calendar part
        can: any hour goes with any weekday."""
        return self.column if self.time_kind is None else self.name

    @property
    def clock(self) -> Clock:
        return clock_of(self.zone)

    @cached_property
    def positions(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _sorts(self) -> set[bool]:
        return {isinstance(level, str) for level in self.levels}

    @cached_property
    def _by_gist(self) -> dict[str, str]:
        return {gist(level): level for level in self.levels if isinstance(level, str)}

    def code(self, values: Values) -> Floats | NDArray[np.int32]:
        """Level codes for a factor and numbers for the rest. A level never seen is missing."""
        if self.time_kind is not None:
            return self._calendar_part(self.untransformed.code(values))
        if not self.has_levels:
            return self._numbers(values)
        codes = self.level_codes(values)
        return np.where(codes < 0, np.nan, codes) if self.kind == "ordered" else codes

    def store(self, values: Values | Entries) -> Stored:
        """As `code`, but plain numbers stay in the form in which the engine can read them."""
        if isinstance(values, Entries):
            return values if self.is_plain_number else self.code(Numbers(values.dense()))
        if self.is_plain_number and isinstance(values, Numbers) and values.gaps is None:
            return values.values if is_read_in_place(values.values) else self.code(values)
        return self.code(values)

    def code_one(self, value: object) -> float:
        if is_missing(value):
            return math.nan
        if self.is_plain_number and isinstance(value, np.number) and value.dtype.kind in "fiu":
            return float(value)
        if self.time_kind is not None:
            return float(self._calendar_part([self.untransformed.code_one(value)])[0])
        if type(value) is dt.datetime:
            scale = "datetime" if value.tzinfo is None else "utc"
            if _WORDS[scale] == _WORDS.get(self.kind):
                return float((value - _EPOCHS[scale]) // _MICROSECOND)
        if isinstance(value, str) and self.levels and isinstance(self.levels[0], str):
            if value not in self.positions:
                self._warn_if_respelt([value])
            return self.positions.get(value, math.nan)
        code = self.code(from_objects([value], self.column))[0]
        return math.nan if self.has_levels and code < 0 else float(code)

    def level_codes(self, values: Values) -> NDArray[np.int32]:
        labels = values.as_labels()
        if self.holds_codes and not any(isinstance(level, str) for level in labels.levels):
            whole, last = np.trunc(np.array(labels.levels, float)).tolist(), len(self.levels) - 1
            return recode(labels.codes, [self.positions.get(code, last) for code in whole])
        if self.levels == tuple(labels.levels):
            return np.require(labels.codes, np.int32, ["C", "A"])
        new_codes = [self.positions.get(level, -1) for level in labels.levels]
        if -1 in new_codes:
            self._check_unseen(labels, np.less(new_codes, 0))
        return recode(labels.codes, new_codes)

    def _calendar_part(self, times: Any) -> Floats:
        calendar = {"part": self.transform, **self.clock._asdict()}
        return _core.calendar_part(np.ascontiguousarray(times, np.float64), calendar)

    def _check_unseen(self, labels: Labels, is_unseen: Mask) -> None:
        sorts = {isinstance(level, str) for level in labels.levels}
        if self._sorts and self._sorts.isdisjoint(sorts) and not labels.missing().all():
            raise TypeError(
                f"column {self.column!r} had levels such as {self.levels[0]!r} when the model was"
                f" fitted, but now holds {labels.levels[labels.codes.max()]!r}; convert it"
            )
        held = np.flatnonzero(is_unseen & labels.is_used())
        self._warn_if_respelt(labels.levels[code] for code in held.tolist())

    def _warn_if_respelt(self, unseen: Iterable[Level]) -> None:
        for level in unseen:
            if isinstance(level, str) and (known := self._by_gist.get(gist(level))) is not None:
                warn_of_respelling(self.column, str(level), known)
                return

    def _numbers(self, values: Values) -> Floats:
        if isinstance(values, Labels) and not any(isinstance(x, str) for x in values.levels):
            values = Numbers(np.array([*values.levels, np.nan], np.float64)[values.codes])
        if isinstance(values, Labels) and self.kind not in ("number", "factor", "ordered"):
            values = from_iso_text(values, self.kind, self.column, _WORDS[self.kind])
        found = "text" if isinstance(values, Labels) else _WORDS[values.scale]
        if isinstance(values, Labels) or found != _WORDS[self.kind]:
            if values.missing().all():
                return np.full(len(values), np.nan)
            raise TypeError(
                f"column {self.column!r} must hold {_WORDS[self.kind]}, not {found}; convert it"
            )
        floats = values.floats()
        if self.transform is None:
            return floats
        if (floats < 0).any():
            raise ValueError(f"{self.name} needs values of 0 or more, not {np.nanmin(floats):g}")
        with np.errstate(divide="ignore"):
            return np.log(floats) if self.transform == "log" else np.sqrt(floats)


def _are_codes(variable: Variable) -> bool:
    are_whole = all(type(level) is int and abs(level) <= 2**53 for level in variable.levels)
    return variable.kind == "factor" and bool(variable.levels) and are_whole


def describe(term: Term, values: Values | Entries) -> Variable:
    """The variable that a column of training values makes."""
    if term.transform in CALENDAR_PARTS:
        return _describe_calendar_part(term, values)
    if term.transform in ("log", "sqrt") or isinstance(values, Entries):
        return Variable(*term, "number")
    if isinstance(values, Labels) or term.transform == "factor":
        labels = values.as_labels()
        is_ordered = labels.ordered and term.transform is None
        if is_ordered and labels.order_problem:
            raise ValueError(
                f"the chunks of column {term.column!r} {labels.order_problem}; give every chunk"
                " the same categories, or drop the order"
            )
        return Variable(*term, "ordered" if is_ordered else "factor", tuple(labels.levels))
    if values.scale == "number" and fits_floats(values.values):
        return Variable(*term, "number")
    floats = values.floats()
    _require_distinct(term.column, values, floats)
    is_date = values.scale == "datetime" and not (floats % MICROSECONDS_PER_DAY > 0).any()
    return Variable(*term, "date" if is_date else values.scale, zone=values.zone)


def _describe_calendar_part(term: Term, values: Values | Entries) -> Variable:
    if not isinstance(values, Numbers):
        # Text is read as ISO 8601 without a zone, or refused by name.
        return Variable(*term, "number", time_kind="datetime")
    name = f"{term.transform}({term.column})"
    if values.scale not in _time_kinds(term.transform):
        raise TypeError(f"{name} needs dates, not {_WORDS[values.scale]}; convert the column")
    if values.scale == "utc" and values.zone is None:
        raise ValueError(
            f"{name} needs one time zone that has a name, but the column has several offsets or an"
            " unknown zone; convert it, as with pandas' .dt.tz_convert('Europe/Paris')"
        )
    return Variable(*term, "number", time_kind=values.scale, zone=values.zone)


def _time_kinds(transform: str | None) -> tuple[Scale | None, ...]:
    if transform not in CALENDAR_PARTS:
        return (None,)
    return (
        ("datetime", "utc", "time") if transform in ("hour", "timeofday") else ("datetime", "utc")
    )


def _require_distinct(column: str, values: Numbers, floats: Floats) -> None:
    has_nanoseconds = values.scale != "number" and "ns" in values.values.dtype.name
    if not has_nanoseconds and not (np.abs(floats) >= 2**53).any():
        return
    present = ~np.isnan(floats)
    exact: NDArray[Any] = np.unique(values.values[present])
    if (np.diff(Numbers(exact, scale=values.scale).floats()) == 0).any():
        raise too_close(column)
