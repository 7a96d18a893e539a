"""Derived columns, each worked out once for a row and given a short name."""

from collections.abc import Callable, Sequence
from math import isqrt
from typing import TypeAlias

import numpy as np

from treewright._data.derived import OPERAND_RANGE, Derived
from treewright._data.schema import Schema
from treewright._data.values import Floats, Level
from treewright._export.sql.arithmetic import Bindings
from treewright._export.sql.calendar import calendar
from treewright._export.sql.syntax import Syntax

# From a predictor and some of its levels to the condition that a row has one of them.
IsAmong: TypeAlias = Callable[[int, Sequence[Level]], str]


class DerivedColumns:
    def __init__(self, schema: Schema, syntax: Syntax, is_among: IsAmong) -> None:
        self._schema, self._syntax, self._is_among = schema, syntax, is_among
        self._inputs, self._values = Bindings("input", syntax), Bindings("derived", syntax)
        self._ranked: dict[int, Floats] = {}

    def compared(self, nth: int, edge: float) -> tuple[str, float]:
        """A name that holds a number or NULL, and its greatest value where the column is low."""
        derived = self._schema.derived[nth]
        name = self._values.name(nth, lambda: self._expression(nth, derived))
        if derived.kind == "lookup":
            edge = float(np.searchsorted(self._ranked[nth], edge, "right")) - 0.5
        return name, edge

    def around(self, expression: str) -> str:
        """The expression, with the names that it was given defined."""
        return self._inputs.around(self._values.around(expression))

    def _expression(self, nth: int, derived: Derived) -> str:
        formula, value = derived.formula, self._syntax.value
        if derived.kind == "calendar":
            variable = self._schema.predictors[derived.inputs[0]]
            return self._syntax.as_double(calendar(variable, formula["part"], self._syntax))
        inputs = [self._input(at) for at in derived.inputs]
        if derived.kind == "lookup":
            return self._rank(nth, derived, inputs)
        if derived.kind == "linear":
            terms = zip(formula["weights"], inputs, formula["stand_ins"], strict=True)
            return " + ".join(
                f"{value(float(w))} * COALESCE({x}, {value(float(y))})" for w, x, y in terms
            )
        first, second, operator = *inputs, formula["operator"]
        return (
            f"{first} / NULLIF({second}, 0)" if operator == "/" else f"{first} {operator} {second}"
        )

    def _input(self, predictor: int) -> str:
        is_factor = self._schema.predictors[predictor].has_levels
        return self._inputs.name(
            predictor, lambda: (self._code if is_factor else self._operand)(predictor)
        )

    def _operand(self, predictor: int) -> str:
        """NULL unless it may enter arithmetic."""
        syntax = self._syntax
        column = syntax.column(self._schema.predictors[predictor].column)
        # Through text, PostgreSQL's `real` 0.1 is the 0.1 that a driver gives.
        number = syntax.as_double(f"CAST({column} AS TEXT)" if syntax.dialect.is_strict else column)
        least, most = map(syntax.value, OPERAND_RANGE)
        is_usable = f"(abs({number}) BETWEEN {least} AND {most} OR {number} = 0)"
        if not syntax.dialect.has_time_types:
            # SQLite's cast makes a zero of any text.
            is_usable += f" AND {syntax.is_number(column)}"
        return f"CASE WHEN {is_usable} THEN {number} END"

    def _code(self, predictor: int) -> str:
        """A level's position, as its row and column in a square, since a database is slow to read
        a `WHEN` for each. NULL for any other value."""
        levels = self._schema.predictors[predictor].levels
        side = isqrt(len(levels)) + 1
        rows = {start: levels[start : start + side] for start in range(0, len(levels), side)}
        columns = {start: levels[start::side] for start in range(min(side, len(levels)))}

        def case(parts: dict[int, Sequence[Level]]) -> str:
            whens = (f"WHEN {self._is_among(predictor, x)} THEN {n}" for n, x in parts.items())
            return f"CASE {' '.join(whens)} END" if parts else "NULL"

        return self._syntax.as_double(f"{case(dict(rows))} + {case(dict(columns))}")

    def _rank(self, nth: int, derived: Derived, codes: list[str]) -> str:
        """The rank of a lookup's value among all that it has, which is all that a split needs.

        Two texts of cells of one width hold the keys and the ranks, for a database reads one long
        literal far faster than thousands. The cell before the first key is the fallback's.
        """
        keys, levels = derived.unpacked("keys").tolist(), derived.formula["levels"]
        values = np.r_[derived.formula["fallback"], derived.unpacked("values")]
        self._ranked[nth], ranks = np.unique(values, return_inverse=True)
        key = codes[0]
        for code, count in zip(codes[1:], levels[1:], strict=True):
            key = f"({key}) * {count} + {code}"
        # Added to every key, so that all have as many digits.
        lead = 10 ** len(str(int(np.prod(levels, dtype=float))))
        width = len(str(lead)) + 1
        of_keys = " " * (width - 1) + "".join(f",{lead + each}" for each in keys)
        of_ranks = "".join(f"{rank:0{width}d}" for rank in ranks.tolist())
        wanted = f"',' || CAST(CAST({key} AS BIGINT) + {lead} AS TEXT)"
        found = f"COALESCE({self._syntax.dialect.find_text}('{of_keys}', {wanted}), 0)"
        return self._syntax.as_double(f"substr('{of_ranks}', {found} + 1, {width})")
