"""Names and values as SQL, such that the database reads back exactly what was meant."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from treewright._data.values import Level
from treewright._export.sql.dialect import Dialect

# SQLite 3.40 misreads decimals below about 1e-290.
_SMALLEST_DECIMAL = 1e-280


class Syntax:
    def __init__(self, dialect: Dialect, columns: list[str], *, uses_lists: bool) -> None:
        """`uses_lists` is for an ensemble in DuckDB, which takes longer to plan such an expression
        than to answer thousands of rows. So everything is then written in the fewest tokens."""
        self.dialect, self.uses_lists = dialect, uses_lists
        self._names = Counter(map(self._folded, columns))
        # A start for names of our own, which must not hide a column.
        self.prefix = "tw_"
        while any(name.startswith(self.prefix.encode()) for name in self._names):
            self.prefix += "_"

    def column(self, name: str) -> str:
        if "\0" in name:
            raise ValueError(f"SQL cannot name the column {name!r}; rename it and fit again")
        if self._names[self._folded(name)] > 1:
            kept = self.dialect.name_bytes
            habit = f"cuts names to {kept} bytes" if kept else "ignores case in names"
            raise ValueError(
                f"{self.dialect.title} {habit}, so it cannot tell {name!r} from another column;"
                " rename one and fit again"
            )
        quote = self.dialect.name_quote
        return quote + name.replace(quote, quote * 2) + quote

    def value(self, value: Level) -> str:
        match value:
            case bool() if str(value).lower().encode() in self._names:
                # SQLite would read the column of that name.
                return f"(1 = {value:d})"
            case bool():
                return str(value).upper()
            case int():
                return str(value)
            case float() if self.dialect.is_strict:
                return f"'{float(value)!r}'::{self.dialect.double_type}"
            case float() if self.uses_lists and math.isfinite(value):
                return _shortest(value)
            case float():
                return _double(value)
            case _:
                return self._text(value)

    def bound(self, value: float) -> str:
        """A number to compare a column with. The cast makes SQLite read text as a number.

        NaN sorts above infinity, and in SQLite so does any text that is no number.
        """
        is_typed = self.dialect.is_strict or self.uses_lists
        return self.value(value) if is_typed else self.as_double(self.value(value))

    def compare(self, left: str, operator: str, right: str) -> str:
        # Run together, an operator and a minus sign would be read as one operator.
        is_tight = self.uses_lists and not right.startswith("-")
        return ("" if is_tight else " ").join((left, operator, right))

    def is_number(self, operand: str) -> str:
        return f"{operand} <= {self.bound(math.inf)}"

    def as_double(self, operand: str) -> str:
        return f"CAST({operand} AS {self.dialect.double_type})"

    def as_text(self, operand: str) -> str:
        if self.uses_lists:
            return f"{operand}::TEXT COLLATE C"
        return self.dialect.exact_text.format(operand)

    def is_in(self, operand: str, values: Sequence[Level]) -> str:
        texts = [self.value(each) for each in values]
        if len(texts) == 1:
            return self.compare(operand, "=", texts[0])
        if not self.uses_lists:
            return f"{operand} IN ({', '.join(texts)})"
        # Not `IN`, for which DuckDB plans a comparison for each value, or a join.
        if all(isinstance(value, str) and "|" not in value for value in values):
            return f"list_has(split({self._text('|'.join(map(str, values)))},'|'),{operand})"
        return f"list_has([{','.join(texts)}],{operand})"

    def _text(self, text: str) -> str:
        quoted = "'" + text.replace("'", "''") + "'"
        if "\0" in text:
            if (nul := self.dialect.nul_character) is None:
                raise ValueError(
                    f"{self.dialect.title} cannot hold the NUL in {text!r}; remove it and fit again"
                )
            return quoted.replace("\0", f"' || {nul} || '")
        if self.dialect.is_strict and "\\" in text:
            # This form means the same whatever `standard_conforming_strings` is.
            return "E" + quoted.replace("\\", "\\\\")
        return quoted

    def _folded(self, name: str) -> bytes:
        """Only the case of ASCII letters is ever ignored."""
        encoded, kept = name.encode(errors="surrogatepass"), self.dialect.name_bytes
        return encoded[:kept] if kept else encoded.lower()


def indented(lines: Iterable[str]) -> Iterator[str]:
    """Line by line as they were made, since a level may hold a line break."""
    return (f"  {line}" for line in lines)


def _shortest(value: float) -> str:
    """With an exponent, without which DuckDB would read a decimal type."""
    mantissa, _, exponent = repr(float(value)).removesuffix(".0").partition("e")
    fraction = mantissa.partition(".")[2]
    if not fraction:
        return f"{mantissa}e{exponent or 0}"
    whole = f"{int(mantissa.replace('.', ''))}e{int(exponent or 0) - len(fraction)}"
    return min(f"{mantissa}e{exponent or 0}", whole, key=len)


def _double(value: float) -> str:
    """As both DuckDB and SQLite read it exactly."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if 0 < abs(value) < _SMALLEST_DECIMAL:
        return f"({_double(math.ldexp(value, 186))}{f' / {2**62}' * 3})"
    text = repr(float(value))
    spacing = Fraction(abs(value - math.nextafter(value, 0)))
    # SQLite's parser can round the wrong way when a decimal is nearly halfway between two doubles.
    if abs(Fraction(text) - Fraction(value)) > spacing * Fraction(9, 20):
        return f"{value:.17e}"
    return text if "e" in text else text.removesuffix(".0") + "e0"
