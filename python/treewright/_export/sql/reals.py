"""PostgreSQL's `real` columns.

A driver gives the real nearest to 0.1 as 0.1, but PostgreSQL compares it as 0.10000000149. Where
that matters, the literal is left without a type, so that it is rounded as the column's values were.
"""

import math
from collections.abc import Sequence

import numpy as np

from treewright._data.values import Level

# A real, or the mean of two, has fewer significant bits than this. Few other doubles do.
_BITS_OF_REALS = 36
_LARGEST = float(np.finfo(np.float32).max)


def branches(column: str, greatest_low: float) -> tuple[str, str] | None:
    """The low and the high condition, unless comparing doubles does as well."""
    least_high = math.nextafter(greatest_low, math.inf)
    # A model that was fitted on single precision has met the exact values of reals.
    if abs(greatest_low) > _LARGEST or _has_few_bits(greatest_low) or _has_few_bits(least_high):
        return None
    nearest = np.float32(greatest_low)
    is_low = float(str(nearest)) <= greatest_low
    if is_low == (float(nearest) <= greatest_low):
        return None
    low, high, bound = ("<=", ">", greatest_low) if is_low else ("<", ">=", least_high)
    return f"{_floating(column)} {low} '{bound!r}'", f"{_floating(column)} {high} '{bound!r}'"


def are_decimals_of_reals(levels: Sequence[Level]) -> bool:
    """Whether a driver may have given these for reals that are not exactly them."""
    floats = [level for level in levels if isinstance(level, float) and abs(level) <= _LARGEST]
    reals = np.array(floats, np.float32)
    return [float(str(real)) for real in reals] == list(levels) != reals.tolist()


def is_in(column: str, levels: Sequence[Level]) -> str:
    listed = ", ".join(f"'{level!r}'" for level in levels)
    return f"{_floating(column)} IN ({listed})"


def _floating(column: str) -> str:
    """A real stays one, and any other number becomes a double."""
    return f"{column} * '1'::real"


def _has_few_bits(number: float) -> bool:
    return math.ldexp(math.frexp(number)[0], _BITS_OF_REALS).is_integer()
