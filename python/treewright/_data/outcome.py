"""A response with what qualifies it: whether its time ended in an event, or its exposure."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treewright._data.column_warnings import warn_of_respelt_event
from treewright._data.formula import Formula
from treewright._data.reading import Source
from treewright._data.values import MICROSECONDS_PER_DAY, Floats, Level, Mask, Numbers, Values
from treewright._data.variable import Variable

EXPOSURE_RANGE = 1e30


@dataclass(frozen=True)
class Outcome:
    """A response as read, and not yet coded. A row that lacks any part lacks its response."""

    values: Values
    events: Values | None = None
    exposure: Values | None = None

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> Mask:
        missing = self.values.missing()
        for part in (self.events, self.exposure):
            missing = missing if part is None else missing | part.missing()
        return missing

    def take(self, keep: Mask) -> "Outcome":
        events, exposure = self.events, self.exposure
        return Outcome(
            self.values.take(keep),
            None if events is None else events.take(keep),
            None if exposure is None else exposure.take(keep),
        )


@dataclass(frozen=True)
class Event:
    """The column that tells an event from a censored time."""

    column: str
    # The value that marks an event: 1, R's 2, or the one that the formula compares with.
    mark: Level = 1
    # Whether every other value is a censored time, and not just `mark - 1`.
    is_compared: bool = False

    def __post_init__(self) -> None:
        is_valid = isinstance(self.mark, Level) if self.is_compared else self.mark in (1, 2)
        if not is_valid or not isinstance(self.column, str):
            raise ValueError("the event is not described properly")

    @classmethod
    def of(cls, formula: Formula) -> "Event | None":
        column, mark = formula.event, formula.event_mark
        if column is None:
            return None
        return cls(column) if mark is None else cls(column, mark, is_compared=True)

    def settled(self, values: Values) -> "Event":
        """As in R, a column of ones and twos has 2 for an event."""
        held = set(_held(values))
        return replace(self, mark=2) if not self.is_compared and {2} <= held <= {1, 2} else self

    def code(self, values: Values) -> Mask:
        labels, held = values.as_labels(), _held(values)
        are_flags = all(isinstance(level, bool) for level in held)
        mark = True if are_flags and self.mark not in (0, 1) else self.mark
        allowed = (0, 1) if mark == 1 else (1, 2)
        if not self.is_compared and not set(held) <= set(allowed):
            example = f"{held[-1]:g}" if isinstance(held[-1], float) else repr(held[-1])
            coding = "0 and 1, booleans, or R's 1 and 2" if mark == 1 else "1 and 2, as in the fit"
            raise ValueError(
                f"the event {self.column!r} must hold {coding}, but it holds"
                f" {', '.join(map(repr, held[:5]))}{', ...' * (len(held) > 5)}; say which value"
                f" marks an event, as in Surv(time, {self.column} == {example})"
            )
        if held and all(isinstance(level, str) != isinstance(mark, str) for level in held):
            raise ValueError(
                f"the event {self.column!r} holds values such as {held[0]!r}, so no row has an"
                f" event ({self.column} == {mark!r}); compare it with a value of its own type"
            )
        if isinstance(mark, str):
            warn_of_respelt_event(self.column, held, mark)
        is_event: Mask = np.array([level == mark for level in labels.levels], bool)[labels.codes]
        return is_event


@dataclass(frozen=True)
class Exposure:
    # `None` if the fit was given an array.
    column: str | None
    # Durations count in days.
    is_duration: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.column, str | None):
            raise TypeError("the exposure is not described properly")

    def code(self, values: Values) -> Floats:
        name = "exposure" if self.column is None else self.column
        amounts = in_days(
            Variable(name, None, "duration" if self.is_duration else "number"), values
        )
        is_wrong = ~((amounts >= 1 / EXPOSURE_RANGE) & (amounts <= EXPOSURE_RANGE))
        if is_wrong.any():
            subject = "the exposure" if self.column is None else f"the exposure {name!r}"
            raise ValueError(
                f"{subject} must be positive (from"
                f" 1e-30 to 1e30), but {np.count_nonzero(is_wrong):,} of its values are not, such"
                f" as {amounts[is_wrong][0]:g}; remove those rows"
            )
        return amounts


def read_exposure(source: Source, exposure: Any) -> Values:
    """`exposure` is a column's name or an array."""
    is_column = isinstance(exposure, str)
    return source.read(exposure) if is_column else source.read_beside(exposure, "exposure")


def is_duration(values: Values) -> bool:
    return isinstance(values, Numbers) and values.scale == "duration"


def in_days(variable: Variable, values: Values) -> Floats:
    """Numbers stay as they are."""
    floats = np.ascontiguousarray(variable.code(values), np.float64)
    return floats / MICROSECONDS_PER_DAY if variable.kind == "duration" else floats


def survival_fields(y: Any) -> tuple[str, str] | None:
    """The names of the time and the event, if `y` is a structured array like scikit-survival's."""
    names = y.dtype.names if isinstance(y, np.ndarray) else None
    if names is None:
        return None
    flags = [name for name in names if y.dtype[name].kind == "b"]
    if len(names) != 2 or len(flags) != 1:
        raise TypeError(
            "a structured response must have two fields, a boolean event and then a time, not"
            f" {y.dtype}"
        )
    return next(name for name in names if name not in flags), flags[0]


def _held(values: Values) -> list[Level]:
    labels = values.as_labels()
    return [level for level, used in zip(labels.levels, labels.is_used(), strict=True) if used]
