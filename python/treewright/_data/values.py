"""One column's values, freed of the library that held them."""

import datetime as dt
import decimal
import numbers
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray

from treewright._data.zones import zone_name

Level: TypeAlias = str | bool | int | float
Scale: TypeAlias = Literal["number", "date", "datetime", "utc", "duration", "time"]
_Sort: TypeAlias = Scale | Literal["text", "boolean", "complex"]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

MICROSECONDS_PER_DAY = 86_400_000_000


@dataclass(frozen=True)
class Numbers:
    """Numbers or times in their own dtype. NaN and NaT are missing, as is what `gaps` marks."""

    values: NDArray[Any]
    gaps: Mask | None = None
    scale: Scale = "number"
    # For the scale "utc", the zone whose clock the column shows, if it has one with a name.
    zone: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> Mask:
        marked: Mask = np.isnan(self.values)
        return marked if self.gaps is None else marked | self.gaps

    def take(self, keep: Mask) -> "Numbers":
        gaps = None if self.gaps is None else self.gaps[keep]
        return Numbers(self.values[keep], gaps, self.scale, self.zone)

    def floats(self) -> Floats:
        """Times become microseconds, from 1970 or from midnight, whatever their unit was."""
        if self.scale == "number":
            floats = np.require(self.values, np.float64, "A")
            return floats if self.gaps is None else np.where(self.gaps, np.nan, floats)
        coarse = self.values.astype(f"{self.values.dtype.char}8[us]")
        floats = coarse.astype(np.int64).astype(np.float64)
        if self.values.dtype != coarse.dtype:
            floats += (self.values - coarse) / np.timedelta64(1, "us")
        return np.where(self.missing(), np.nan, floats)

    def as_labels(self) -> "Labels":
        if (missing := self.missing()).any():
            distinct, found = _distinct(self.values[~missing])
            codes = np.full(len(self), -1, np.int32)
            codes[~missing] = found
        else:
            distinct, codes = _distinct(self.values)
        if self.scale in ("date", "datetime", "utc"):
            return Labels(codes, np.datetime_as_string(distinct, unit="auto").tolist())
        if self.scale != "number":
            return Labels(codes, [str(span) for span in distinct.astype("m8[us]").tolist()])
        return Labels(codes, distinct.tolist())


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """As `np.unique` with the inverse, which small whole numbers give without a sort."""
    if (
        values.dtype.kind in "iu"
        and len(values)
        and 0 <= values.min() <= values.max() < len(values)
    ):
        numbers = values.astype(np.intp, copy=False)
        is_used = np.bincount(numbers) > 0
        return np.flatnonzero(is_used), (is_used.cumsum(dtype=np.int32) - 1).take(numbers)
    distinct, found = np.unique(values, return_inverse=True)
    return distinct, found.astype(np.int32)


@dataclass(frozen=True)
class Labels:
    """Positions in `levels`, with -1 for a missing value."""

    codes: NDArray[np.int32]
    levels: Sequence[Level]
    declared: bool = False
    ordered: bool = False
    # Why the order is not to be trusted. Only a fit minds, since a prediction goes by labels.
    order_problem: str | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def missing(self) -> Mask:
        return self.codes < 0

    def is_used(self) -> Mask:
        """Whether any row has each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0

    def take(self, keep: Mask) -> "Labels":
        """The rows kept; a level that was not declared goes with its last row."""
        codes = self.codes[keep]
        if self.declared:
            return replace(self, codes=codes)
        is_used = Labels(codes, self.levels).is_used()
        levels = [level for level, used in zip(self.levels, is_used, strict=True) if used]
        return Labels(recode(codes, np.cumsum(is_used) - 1), levels)

    def as_labels(self) -> "Labels":
        return self


Values: TypeAlias = Numbers | Labels


def recode(codes: NDArray[Any], new_codes: Sequence[int] | NDArray[Any]) -> NDArray[np.int32]:
    """Replaces each code by its entry in `new_codes`; -1 stays."""
    if np.array_equal(new_codes, np.arange(len(new_codes))):
        return np.require(codes, np.int32, ["C", "A"])
    recoded: NDArray[np.int32] = np.append(np.asarray(new_codes, np.int32), np.int32(-1)).take(
        codes
    )
    return recoded


def is_missing(value: object) -> bool:
    pandas = get_pandas()
    if value is None or value is np.ma.masked or (pandas is not None and value is pandas.NA):
        return True
    return isinstance(value, numbers.Number | dt.date | np.generic) and bool(value != value)


def as_level(value: object) -> Level:
    """Anything but text, a number or a boolean is known by its text, and a time by one spelling."""
    sort = _sort_of(value)
    if sort not in ("text", "boolean", "number", "complex"):
        return Numbers(np.array([_numpy_time(value)]), scale=sort).as_labels().levels[0]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, decimal.Decimal):
        is_whole = value.is_finite() and abs(value) >= 2**53 and value == int(value)
        return int(value) if is_whole else float(value)
    return value if isinstance(value, bool | int | float) else str(value)


def from_array(array: NDArray[Any], name: str) -> Values:
    plain = np.asarray(array)
    gaps = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    match array.dtype.kind:
        case "f" if array.itemsize > 8:
            return from_objects(list(array), name)
        case "f" | "i" | "u":
            return Numbers(plain, gaps)
        case "b":
            return from_booleans(plain, gaps)
        case "M":
            return Numbers(plain, gaps, "datetime")
        case "m":
            return Numbers(plain, gaps, "duration")
        case _:
            return from_objects(array.tolist(), name)


def from_booleans(array: NDArray[Any], gaps: Mask | None) -> Labels:
    codes = array.astype(np.int32)
    return Labels(codes if gaps is None else np.where(gaps, -1, codes), [False, True], True)


def from_objects(objects: Sequence[object], name: str) -> Values:
    types = set(map(type, objects))
    if types <= {float, np.float64}:
        return Numbers(np.array(objects, np.float64))
    if type(np.ma.masked) in types:
        objects = [None if value is np.ma.masked else value for value in objects]
    try:
        positions = {value: code for code, value in enumerate(dict.fromkeys(objects))}
    except TypeError:
        raise unusable(name, "lists or other nested values") from None
    codes = np.fromiter(map(positions.__getitem__, objects), np.int32, len(objects))
    return from_distinct(codes, list(positions), name)


def from_distinct(codes: NDArray[Any], distinct: Sequence[Any], name: str) -> Values:
    """A column given as positions among its distinct Python values, which decide its type."""
    present = [
        code for code, value in enumerate(distinct) if type(value) is str or not is_missing(value)
    ]
    examples = {_sort_of(distinct[code]): distinct[code] for code in present}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise TypeError(
            f"column {name!r} mixes values such as {first!r} and {second!r}; convert it to one type"
        )
    sort: _Sort = next(iter(examples), "text")
    if sort == "text":
        refuse_bytes(distinct, name)
        present.sort(key=lambda code: str(distinct[code]))
    new_codes = np.full(len(distinct), -1)
    new_codes[present] = np.arange(len(present))
    codes = recode(codes, new_codes)
    values = [distinct[code] for code in present]
    match sort:
        case "text":
            return Labels(codes, [str(value) for value in values])
        case "boolean":
            return from_booleans(np.array(values)[codes], codes < 0)
        case "complex":
            raise unusable(name, "complex numbers")
        case "number":
            array = np.array(values)
            if array.dtype.kind not in "iu":
                array = array.astype(np.float64)
                large = array[np.abs(array) >= 2**53]
                if len(np.unique(large)) < len(large):
                    raise too_close(name)
            return Numbers(array[codes], codes < 0)
        case _:
            zones = set(map(zone_name, _distinct_zones(values))) if sort == "utc" else set()
            zone = zones.pop() if len(zones) == 1 else None
            return Numbers(_numpy_times(values, name)[codes], codes < 0, sort, zone)


def from_decimals(floats: Floats, exact: Callable[[], Sequence[object]], name: str) -> Values:
    """Decimals or wide integers. Their `exact` values are needed only where floats merge some."""
    return from_objects(exact(), name) if (np.abs(floats) >= 2**53).any() else Numbers(floats)


def from_categories(
    codes: NDArray[Any], categories: Sequence[object], name: str, ordered: bool
) -> Labels:
    """Arrow allows a null or a repeat among the categories."""
    refuse_bytes(categories, name)
    labels = [
        each if type(each) is str else None if is_missing(each) else as_level(each)
        for each in categories
    ]
    levels = [level for level in dict.fromkeys(labels) if level is not None]
    positions: dict[object, int] = {level: code for code, level in enumerate(levels)}
    codes = recode(codes, [positions.get(label, -1) for label in labels])
    return Labels(codes, levels, declared=True, ordered=ordered)


def compact(codes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each code's position among the codes in use, and those codes; -1 stays."""
    used = np.unique(codes[codes >= 0])
    return np.where(codes < 0, -1, np.searchsorted(used, codes)), used


def from_calendar_spans(months: Any, days: Any, nanoseconds: Any) -> NDArray[Any]:
    """SQL's intervals as durations. A month is 30 days, as when DuckDB or PostgreSQL compare."""
    whole_days = 30 * np.asarray(months, np.int64) + days
    return np.asarray(whole_days * MICROSECONDS_PER_DAY + nanoseconds // 1000).astype("m8[us]")


def refuse_bytes(distinct: Sequence[object], name: str) -> None:
    """The text of bytes would be "b'a'", which matches nothing anywhere else."""
    if any(issubclass(sort, bytes) for sort in set(map(type, distinct))):
        raise TypeError(f"column {name!r} holds bytes; decode it, as with pandas' .str.decode")


def too_close(name: str) -> ValueError:
    return ValueError(
        f"column {name!r} has values too close together to tell apart in 64-bit floating point;"
        " subtract its smallest value from it, or round it"
    )


def unusable(name: str, contents: str) -> TypeError:
    return TypeError(
        f"column {name!r} holds {contents}, but a value in the data argument must be a string, a"
        " real number, a boolean or a time; convert the column or leave it out"
    )


def _sort_of(value: object) -> _Sort:
    match value:
        case str():
            return "text"
        case bool() | np.bool_():
            return "boolean"
        case dt.timedelta() | np.timedelta64():
            return "duration"
        case numbers.Real() | decimal.Decimal():
            return "number"
        case numbers.Complex():
            return "complex"
        case dt.datetime() if value.tzinfo is not None:
            return "utc"
        case dt.date() | np.datetime64():
            return "datetime"
        case dt.time():
            return "time"
        case _ if hasattr(value, "start_time"):  # A pandas period.
            return "datetime"
        case tuple() if hasattr(value, "months"):  # An Arrow interval.
            return "duration"
        case _:
            return "text"


def _distinct_zones(times: Sequence[Any]) -> list[dt.tzinfo]:
    """By identity, since dateutil's zones cannot be hashed."""
    return list({id(time.tzinfo): time.tzinfo for time in times}.values())


def _numpy_times(values: Sequence[object], name: str) -> NDArray[Any]:
    """Times in the finest of their units, or in microseconds if one is too far off for that."""
    times = [_numpy_time(value) for value in values]
    if {np.datetime_data(time.dtype)[0] for time in times}.isdisjoint(("ns", "ps", "fs", "as")):
        return np.array(times)
    unit = f"{times[0].dtype.char}8[us]"
    coarse = np.array([time.astype(unit) for time in times])
    # Before version 2.6, numpy wraps around instead of raising.
    with suppress(OverflowError):
        if np.array_equal((finest := np.array(times)).astype(unit), coarse):
            return finest
    exact = {
        (rounded, (time - rounded) / np.timedelta64(1, "us"))
        for time, rounded in zip(times, coarse, strict=True)
    }
    if len(np.unique(coarse)) < len(exact):
        raise too_close(name)
    return coarse


def _numpy_time(value: Any) -> Any:
    value = getattr(value, "start_time", value)
    if hasattr(value, "to_numpy"):  # A pandas scalar, which may hold nanoseconds.
        return value.to_numpy()
    if isinstance(value, tuple):
        return from_calendar_spans(*value)[()]
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
    if isinstance(value, dt.timedelta | np.timedelta64):
        return np.timedelta64(value)
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(value)
