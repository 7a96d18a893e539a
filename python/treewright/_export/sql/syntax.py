"""Names and values as SQL, such that the database reads back exactly what was meant."""

import math
from collections import Counter
from fractions import Fraction

from treewright._data.values import Level
from treewright._export.sql.dialect import Dialect

# Both databases read this as infinity. DuckDB puts NaN above it, and SQLite stores NaN as NULL.
INFINITY = "9e999"
# SQLite 3.40 misreads decimals below about 1e-290.
_SMALLEST_DECIMAL = 1e-280


class Syntax:
    def __init__(self, dialect: Dialect, columns: list[str]) -> None:
        self.dialect = dialect
        self._names = Counter(map(_folded, columns))

    def column(self, name: str) -> str:
        if "\0" in name:
            raise ValueError(f"SQL cannot name the column {name!r}; rename it and fit again")
        if self._names[_folded(name)] > 1:
            raise ValueError(
                f"SQL ignores case in names, so it cannot tell {name!r} from another column;"
                " rename one and fit again"
            )
        quote = self.dialect.name_quote
        return quote + name.replace(quote, quote * 2) + quote

    def unused_prefix(self) -> str:
        """A start for names of our own, which must not hide a column."""
        prefix = "tw_"
        while any(name.startswith(prefix.encode()) for name in self._names):
            prefix += "_"
        return prefix

    def value(self, value: Level) -> str:
        match value:
            case bool() if str(value).lower().encode() in self._names:
                # SQLite would read the column of that name.
                return f"(1 = {value:d})"
            case bool():
                return str(value).upper()
            case int():
                return str(value)
            case float():
                return double(value)
            case _:
                nul = self.dialect.nul_character
                quoted = "'" + value.replace("'", "''") + "'"
                return quoted.replace("\0", f"' || {nul} || '")


def double(value: float) -> str:
    """With an exponent, without which DuckDB would read a decimal type."""
    if math.isinf(value):
        return INFINITY if value > 0 else f"-{INFINITY}"
    if 0 < abs(value) < _SMALLEST_DECIMAL:
        return f"({double(math.ldexp(value, 186))}{f' / {2**62}' * 3})"
    text = repr(float(value))
    spacing = Fraction(abs(value - math.nextafter(value, 0)))
    # SQLite's parser can round the wrong way when a decimal is nearly halfway between two doubles.
    if abs(Fraction(text) - Fraction(value)) > spacing * Fraction(9, 20):
        return f"{value:.17e}"
    return text if "e" in text else text.removesuffix(".0") + "e0"


def _folded(name: str) -> bytes:
    """Both databases ignore the case of ASCII letters alone."""
    return name.encode(errors="surrogatepass").lower()
