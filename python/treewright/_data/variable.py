"""What a model remembers of one column, and how it codes that column's values."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from treewright._data.formula import Term
from treewright._data.values import (
    MICROSECONDS_PER_DAY,
    Floats,
    Labels,
    Level,
    Numbers,
    Scale,
    Values,
    from_objects,
    is_missing,
    recode,
    too_close,
)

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
}


@dataclass(frozen=True)
class Variable:
    column: str
    transform: str | None
    kind: Kind
    levels: tuple[Level, ...] = ()

    @classmethod
    def restore(cls, levels: list[Any], **fields: Any) -> "Variable":
        """Undoes `asdict`, for a saved header that may hold anything."""
        variable = cls(**fields, levels=tuple(levels))
        is_valid = (
            isinstance(variable.column, str)
            and variable.kind in _KINDS[variable.transform]
            and (variable.has_levels or not levels)
            and all(isinstance(level, Level) and not is_missing(level) for level in levels)
            and len(variable.positions) == len(levels)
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

    @cached_property
    def positions(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def code(self, values: Values) -> Floats | NDArray[np.int32]:
        """Level codes for a factor and numbers for the rest. A level never seen is missing."""
        if not self.has_levels:
            return self._numbers(values)
        codes = self.level_codes(values)
        return np.where(codes < 0, np.nan, codes) if self.kind == "ordered" else codes

    def code_one(self, value: object) -> float:
        if is_missing(value):
            return math.nan
        if self.kind == "number" and self.transform is None and isinstance(value, np.number):
            return float(value)
        if isinstance(value, str) and self.levels and isinstance(self.levels[0], str):
            return self.positions.get(value, math.nan)
        code = self.code(from_objects([value], self.column))[0]
        return math.nan if self.has_levels and code < 0 else float(code)

    def level_codes(self, values: Values) -> NDArray[np.int32]:
        labels = values.as_labels()
        new_codes = [self.positions.get(level, -1) for level in labels.levels]
        known_sorts = {isinstance(level, str) for level in self.levels}
        sorts = {isinstance(level, str) for level in labels.levels}
        if known_sorts and known_sorts.isdisjoint(sorts) and not labels.missing().all():
            raise TypeError(
                f"column {self.column!r} had levels such as {self.levels[0]!r} when the model was"
                f" fitted, but now holds {labels.levels[0]!r}; convert it"
            )
        return recode(labels.codes, new_codes)

    def _numbers(self, values: Values) -> Floats:
        if isinstance(values, Labels) and not any(isinstance(x, str) for x in values.levels):
            values = Numbers(np.array([*values.levels, np.nan], np.float64)[values.codes])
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


def describe(term: Term, values: Values) -> Variable:
    """The variable that a column of training values makes."""
    if term.transform in ("log", "sqrt"):
        return Variable(*term, "number")
    if isinstance(values, Labels) or term.transform == "factor":
        labels = values.as_labels()
        is_ordered = labels.ordered and term.transform is None
        return Variable(*term, "ordered" if is_ordered else "factor", tuple(labels.levels))
    if values.values.dtype.kind == "f":
        return Variable(*term, "number")
    floats = values.floats()
    _require_distinct(term.column, values, floats)
    is_date = values.scale == "datetime" and not (floats % MICROSECONDS_PER_DAY > 0).any()
    return Variable(*term, "date" if is_date else values.scale)


def _require_distinct(column: str, values: Numbers, floats: Floats) -> None:
    has_nanoseconds = values.scale != "number" and "ns" in values.values.dtype.name
    if not has_nanoseconds and not (np.abs(floats) >= 2**53).any():
        return
    present = ~np.isnan(floats)
    exact: NDArray[Any] = np.unique(values.values[present])
    if (np.diff(Numbers(exact, scale=values.scale).floats()) == 0).any():
        raise too_close(column)
