"""Numbers as R prints them: to significant digits, and in columns with common decimals."""

import math
from collections.abc import Iterable


def signif(value: float, digits: int) -> float:
    """Rounds to significant digits by scaling, so that halves fall as they do in R."""
    if value == 0 or not math.isfinite(value):
        return value
    shift = digits - 1 - math.floor(math.log10(abs(value)))
    if abs(shift) > 22:
        return float(f"{value:.{digits - 1}e}")
    if shift >= 0:
        return round(value * 10.0**shift) / 10.0**shift
    return round(value / 10.0**-shift) * 10.0**-shift


def column(
    values: Iterable[float], digits: int = 7, *, pad: bool = True, shortest: bool = False
) -> list[str]:
    """The fewest decimals that show every value to `digits` significant digits.

    With `shortest`, it takes exponents whenever they save room, and not only at the extremes.
    """
    numbers = [value + 0.0 for value in values]
    shapes = [_shape(value, digits) for value in numbers if math.isfinite(value)] or [(1, 0)]
    decimals = max(0, *(used - exponent - 1 for used, exponent in shapes))
    whole_digits = max(1, *(exponent + 1 for _, exponent in shapes))
    mantissa = max(used for used, _ in shapes) - 1
    saves_room = whole_digits + decimals + (decimals > 0) > mantissa + (mantissa > 0) + 5
    if whole_digits > 15 or decimals > 15 or (shortest and saves_room):
        texts = [f"{value:.{mantissa}e}" for value in numbers]
    else:
        texts = [f"{value:.{decimals}f}" for value in numbers]
    width = max(map(len, texts), default=0) * pad
    return [text.rjust(width) for text in texts]


def rounded_column(values: Iterable[float], digits: int, *, shortest: bool = False) -> list[str]:
    return column((signif(value, digits) for value in values), digits, shortest=shortest)


def number(value: float, digits: int = 4) -> str:
    return rounded_column([value], digits)[0]


def count(value: float) -> str:
    """A count is never rounded; a sum of weights may have to be."""
    return str(round(value)) if value == round(value) and value < 1e15 else number(value, 7)


def _shape(value: float, digits: int) -> tuple[int, int]:
    """The significant digits left once trailing zeros go, and the power of ten."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return max(1, len(mantissa.replace(".", "").rstrip("0"))), int(exponent)
