"""Sums and functions of many long expressions, within every database's limits on depth."""

from collections.abc import Callable, Sequence
from functools import partial

from treewright._export.sql.syntax import Syntax

# SQLite's functions take 127 arguments.
_MAX_ARGUMENTS = 100
# PostgreSQL's `exp` raises an error where it would overflow or underflow.
_MAX_EXPONENT = 700


def add_in_order(terms: Sequence[str], syntax: Syntax) -> str:
    """From first to last, as `predict` does. Any other grouping would round differently."""
    if syntax.uses_lists:
        return f"list_sum({_list(terms)})"
    if len(terms) <= (length := syntax.dialect.max_chain):
        return _chain(terms)
    # Not `sum`, which SQLite compensates from version 3.43.
    table, step, total = (syntax.prefix + name for name in ("sums", "step", "total"))
    starts = range(0, len(terms), length)
    steps = (
        f"WHEN {number} THEN {_chain([total, *terms[start : start + length]])}"
        for number, start in enumerate(starts)
    )
    return "\n".join(
        [
            f"(WITH RECURSIVE {table}({step}, {total}) AS (",
            f"SELECT 0, {syntax.value(0.0)} UNION ALL SELECT {step} + 1, CASE {step}",
            *steps,
            f"END FROM {table} WHERE {step} < {len(starts)}",
            f") SELECT {total} FROM {table} WHERE {step} = {len(starts)})",
        ]
    )


class Bindings:
    """Short names for some values, each of which is written and worked out once."""

    def __init__(self, label: str, syntax: Syntax) -> None:
        self._row, self._syntax = syntax.prefix + label, syntax
        self._names: dict[int, str] = {}
        self._values: list[str] = []

    def name(self, key: int, value: Callable[[], str]) -> str:
        if key not in self._names:
            self._values.append(value())
            form = "{}[{}]" if self._syntax.uses_lists else "{}_{}"
            self._names[key] = form.format(self._row, len(self._values))
        return self._names[key]

    def around(self, body: str) -> str:
        """An expression in which the names that `body` uses are defined."""
        if not self._values:
            return body
        if self._syntax.uses_lists:
            return f"([{body} FOR {self._row} IN [{_list(self._values)}]])[1]"
        pairs = zip(self._values, self._names.values(), strict=True)
        columns = ",\n".join(f"{value} AS {name}" for value, name in pairs)
        # The offset keeps the planner from putting each value back in place of its name.
        return f"(SELECT {body} FROM (SELECT\n{columns}\nLIMIT 1 OFFSET 0) AS {self._row})"


def let(values: Sequence[str], body: Callable[[list[str]], str], syntax: Syntax) -> str:
    """`body` of short names for the values."""
    scores = Bindings("scores", syntax)
    return scores.around(
        body([scores.name(nth, partial(str, value)) for nth, value in enumerate(values)])
    )


def first_largest(scores: Sequence[str], labels: Sequence[str], syntax: Syntax) -> str:
    pairs = zip(scores, labels, strict=True)
    choices = " ".join(f"WHEN {score} THEN {label}" for score, label in pairs)
    return f"CASE {_greatest(scores, syntax)} {choices} END"


def softmax(excesses: Sequence[str], syntax: Syntax) -> str:
    """A class's probability, from the excess of each other class's score over its own."""
    least, greatest = syntax.dialect.least, syntax.dialect.greatest
    odds = [f"exp({greatest}({least}({x}, {_MAX_EXPONENT}), -{_MAX_EXPONENT}))" for x in excesses]
    one = syntax.value(1.0)
    return f"({one} / {add_in_order([one, *odds], syntax)})"


def _greatest(values: Sequence[str], syntax: Syntax) -> str:
    if len(values) > _MAX_ARGUMENTS:
        values = [_greatest(values[start::2], syntax) for start in (0, 1)]
    # With one argument, SQLite's `max` is the aggregate.
    return f"{syntax.dialect.greatest}({', '.join(values)})" if len(values) > 1 else values[0]


def _chain(terms: Sequence[str]) -> str:
    return "(" + "\n+ ".join(terms) + ")"


def _list(values: Sequence[str]) -> str:
    return "[" + ",\n".join(values) + "]"
