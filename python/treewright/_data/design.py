"""The `groups` and `time` of a table's rows, which decide how they are held out."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.column_warnings import lookalikes
from treewright._data.iso_text import from_iso_text
from treewright._data.reading import Source
from treewright._data.values import Floats, Labels, Level, Mask, Scale, Values

EVERY_ROW = slice(None)
_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)$")


def read_keys(source: Source, given: Any, argument: str) -> Labels:
    """Groups, folds or strata, by a column's name or as an array. Equal labels go together."""
    is_column = isinstance(given, str)
    labels = (source.read(given) if is_column else source.read_beside(given, argument)).as_labels()
    if problem := lookalikes(labels.levels):
        _checks.warn(f"{f'column {given!r}' if is_column else argument} {problem}")
    return labels


def read_groups(source: Source, groups: Any, rows: Mask | slice = EVERY_ROW) -> Labels:
    """By a column's name or an array."""
    labels = read_keys(source, groups, "groups")
    codes = labels.codes[rows]
    if n_missing := np.count_nonzero(codes < 0):
        raise ValueError(
            f"groups is missing in {n_missing:,} of {len(codes):,} rows, which could belong to"
            " any group; give them a group, or remove them"
        )
    return Labels(codes, labels.levels)


def group_keys(groups: Labels) -> NDArray[np.uint64]:
    """A hash of each row's label, on which the partitions of a table agree."""
    digests = b"".join(blake2b(_spelt(level), digest_size=8).digest() for level in groups.levels)
    return np.frombuffer(digests, "<u8")[groups.codes]


def _spelt(level: Level) -> bytes:
    is_whole = isinstance(level, float) and level.is_integer()
    return ascii(int(level) if is_whole else level).encode()


def as_times(values: Values, name: str) -> Values:
    """A column that the user named as the time. Text in it can only be ISO 8601."""
    if not isinstance(values, Labels) or values.ordered:
        return values
    scale: Scale = "utc" if any(_ZONE.search(str(x)) for x in values.levels[-1:]) else "datetime"
    return from_iso_text(values, scale, name, "numbers, dates or ordered categories")


def read_times(source: Source, time: Any, rows: Mask | slice = EVERY_ROW) -> Floats:
    """By a column's name or an array."""
    values = source.read(time) if isinstance(time, str) else source.read_beside(time, "time")
    values = as_times(values, time if isinstance(time, str) else "time")
    if n_missing := np.count_nonzero(values.missing()[rows]):
        raise ValueError(f"time is missing in {n_missing:,} rows; remove them")
    return (values.codes.astype(float) if isinstance(values, Labels) else values.floats())[rows]
