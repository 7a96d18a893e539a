"""The `groups` and `time` of a table's rows, which decide how they are held out."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright._data.iso_text import from_iso_text
from treewright._data.predictors import read_keys
from treewright._data.reading import Source
from treewright._data.values import Floats, Labels, Level, Mask

EVERY_ROW = slice(None)
_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)$")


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


def read_times(source: Source, time: Any, rows: Mask | slice = EVERY_ROW) -> Floats:
    """By a column's name or an array."""
    values = source.read(time) if isinstance(time, str) else source.read_beside(time, "time")
    if isinstance(values, Labels) and not values.ordered:
        is_zoned = any(_ZONE.search(str(level)) for level in values.levels[-1:])
        name, words = (
            time if isinstance(time, str) else "time",
            "numbers, dates or ordered categories",
        )
        values = from_iso_text(values, "utc" if is_zoned else "datetime", name, words)
    if n_missing := np.count_nonzero(values.missing()[rows]):
        raise ValueError(f"time is missing in {n_missing:,} rows; remove them")
    return (values.codes.astype(float) if isinstance(values, Labels) else values.floats())[rows]
