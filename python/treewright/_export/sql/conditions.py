"""The conditions under which a row leaves a node by each branch."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.values import Level
from treewright._export.edges import edge, untransformed
from treewright._export.sql import times
from treewright._export.sql.syntax import Syntax
from treewright._text.conditions import condition


class Exits(NamedTuple):
    # For a row that takes no branch; `None` if every row takes one.
    stays: str | None
    # These hold only for the rows that do not stay.
    branches: list[str]


class _Question(NamedTuple):
    is_known: str
    is_unknown: str
    # These are right only where the value is known.
    branches: list[str]
    # The branches whose condition may also hold for a value that is not known.
    leaky: tuple[int, ...] = ()


class Conditions:
    def __init__(self, schema: Schema, syntax: Syntax) -> None:
        self._predictors, self._syntax = schema.predictors, syntax
        # An ensemble asks the same questions again and again.
        self._comparison = cache(self._compare)
        self._level_test = cache(self._test_of_levels)

    def exits(self, split: _core.Split) -> Exits:
        false = self._syntax.value(False)
        has_default = split.missing in ("left", "right")
        if has_default and not split.surrogates:
            side = int(split.missing == "left")
            takes = self._surely_takes(split.test, side)
            return Exits(None, [takes, f"NOT COALESCE({takes}, {false})"][:: -1 if side else 1])
        tests = [split.test, *(test for test, _, _ in split.surrogates)]
        questions = [self._question(test) for test in tests]
        if len(questions) == 1:
            return Exits(questions[0].is_unknown, questions[0].branches)

        def in_turn(branch: int) -> str:
            clauses = (f"WHEN {each.is_known} THEN {each.branches[branch]}" for each in questions)
            otherwise = self._syntax.value(split.missing == ("left", "right")[branch])
            return f"CASE {' '.join(clauses)} ELSE {otherwise} END"

        stays = " AND ".join(f"({each.is_unknown})" for each in questions)
        return Exits(None if has_default else stays, [in_turn(0), in_turn(1)])

    def _surely_takes(self, test: _core.Test, branch: int) -> str:
        """Holds for the known values that take the branch, and for no others."""
        if self._predictors[test.column].has_levels:
            return self._is_among(test.column, self._levels(test, branch))
        question = self._question(test)
        takes = question.branches[branch]
        return f"{takes} AND {question.is_known}" if branch in question.leaky else takes

    def _question(self, test: _core.Test) -> _Question:
        variable = self._predictors[test.column]
        if not variable.has_levels:
            return self._comparison(test.column, edge(test), test.flipped)
        n_branches = len(variable.levels) if test.kind == "each_level" else 2
        sides = [self._levels(test, branch) for branch in range(n_branches)]
        is_known = self._is_among(test.column, [level for side in sides for level in side])
        is_unknown = f"NOT COALESCE({is_known}, {self._syntax.value(False)})"
        return _Question(is_known, is_unknown, [self._is_among(test.column, x) for x in sides])

    def _levels(self, test: _core.Test, branch: int) -> Sequence[Level]:
        variable = self._predictors[test.column]
        if test.kind == "present":
            return () if branch else variable.levels
        return condition(variable, test, branch).levels

    def _is_among(self, predictor: int, levels: Sequence[Level]) -> str:
        return self._level_test(predictor)(levels) if levels else self._syntax.value(False)

    def _test_of_levels(self, predictor: int) -> Callable[[Sequence[Level]], str]:
        variable, syntax = self._predictors[predictor], self._syntax
        if (test := times.test_of_levels(variable, syntax)) is not None:
            return test
        column, types = syntax.column(variable.column), set(map(type, variable.levels))
        if types == {bool}:
            return lambda levels: syntax.is_in(column, _truth_values(levels, syntax))
        if str in types:
            column = syntax.dialect.exact_text.format(column)
        elif not syntax.dialect.is_strict:
            # SQLite would tell the text '2.0' from 2.
            column = f"CASE WHEN {column} <= {syntax.bound(math.inf)} THEN {column} + 0 END"
        return lambda levels: syntax.is_in(column, levels)

    def _compare(self, predictor: int, test_edge: float, flipped: bool) -> _Question:
        variable, syntax = self._predictors[predictor], self._syntax
        column = syntax.column(variable.column)
        greatest_low = float(untransformed(variable, np.array([test_edge]))[0])
        is_known, is_unknown = f"{column} IS NOT NULL", f"{column} IS NULL"
        if variable.kind == "number":
            if syntax.uses_lists:
                # An imported model reads booleans as numbers, which DuckDB does not do unasked.
                column = syntax.as_double(column)
            infinity = syntax.bound(math.inf)
            is_known = f"{column} <= {infinity}"
            is_unknown += f" OR {column} > {infinity}"
        leaky: tuple[int, ...] = ()
        if greatest_low == math.inf:
            branches = [is_known, syntax.value(False)]
        elif variable.kind == "number":
            leaky = (1,)
            if abs(greatest_low) >= 2**53 - 1:
                # `predict` rounds such integers to doubles, where SQLite compares them exactly.
                column, leaky = syntax.as_double(column), (0, 1)
            branches = _compare_numbers(column, greatest_low, syntax)
        else:
            text, bound = times.comparison(variable, greatest_low, syntax)
            branches = [f"{text} < {bound}", f"{text} >= {bound}"]
        if flipped:
            branches, leaky = branches[::-1], tuple(1 - each for each in leaky)
        return _Question(is_known, is_unknown, branches, leaky)


def _compare_numbers(column: str, greatest_low: float, syntax: Syntax) -> list[str]:
    below, above = map(syntax.bound, (greatest_low, math.nextafter(greatest_low, math.inf)))
    if len(below) < len(above):
        return [f"{column} <= {below}", f"{column} > {below}"]
    return [f"{column} < {above}", f"{column} >= {above}"]


def _truth_values(levels: Sequence[Level], syntax: Syntax) -> list[Level]:
    """With how a CSV file spells them, which SQLite keeps as it is."""
    if syntax.dialect.is_strict:
        return list(levels)
    words = [case(str(level)) for level in levels for case in (str, str.lower, str.upper)]
    return [*levels, *([] if syntax.uses_lists else words)]
