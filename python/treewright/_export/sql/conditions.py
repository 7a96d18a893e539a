"""The conditions under which a row leaves a node by each branch."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.values import Level
from treewright._export.edges import edge, untransformed
from treewright._export.sql import reals, times
from treewright._export.sql.calendar import calendar
from treewright._export.sql.derived import DerivedColumns
from treewright._export.sql.syntax import Syntax
from treewright._text.conditions import condition

# XGBoost puts the thresholds of a column of booleans between these.
_BOOLEAN_EDGES = (-0.001, 2.001)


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
    # These also fail where the value is not known.
    sure_branches: Sequence[str] = ()


class Conditions:
    def __init__(self, schema: Schema, syntax: Syntax) -> None:
        self._predictors, self._syntax = schema.features, syntax
        self._n_given, self.derived = (
            len(schema.predictors),
            DerivedColumns(schema, syntax, self._is_among),
        )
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
        return self._question(test).sure_branches[branch]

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
        if variable.holds_codes:
            return partial(_is_among_codes, column, variable.levels, syntax)
        if types == {bool}:
            return lambda levels: syntax.is_in(column, _truth_values(levels, syntax))
        if str in types:
            text = syntax.as_text(column)
            if syntax.dialect.is_strict and "" in variable.levels:
                text = f"CASE WHEN {column} IS NOT NULL THEN {text} END"
            return partial(syntax.is_in, text)
        if syntax.dialect.is_strict and reals.are_decimals_of_reals(variable.levels):
            return partial(reals.is_in, column)
        if not syntax.dialect.is_strict and not syntax.uses_lists:
            # SQLite would tell the text '2.0' from 2.
            column = f"CASE WHEN {syntax.is_number(column)} THEN {column} + 0 END"
        return lambda levels: syntax.is_in(column, levels)

    def _compare(self, predictor: int, test_edge: float, flipped: bool) -> _Question:
        variable, syntax = self._predictors[predictor], self._syntax
        is_derived = predictor >= self._n_given
        column = "" if is_derived else syntax.column(variable.column)
        greatest_low = float(untransformed(variable, np.array([test_edge]))[0])
        if is_derived:
            name, bound_of_name = self.derived.compared(predictor - self._n_given, test_edge)
            branches = [syntax.compare(name, x, syntax.value(bound_of_name)) for x in ("<=", ">")]
            question = _Question(f"{name} IS NOT NULL", f"{name} IS NULL", branches, branches)
        elif variable.time_kind is not None:
            part = calendar(variable.untransformed, str(variable.transform), syntax)
            # No part is above 366, and only the time of day has a fraction.
            highest = min(greatest_low, 366.0)
            bound = syntax.value(highest if variable.transform == "timeofday" else int(highest))
            branches = [f"{part} <= {bound}", f"{part} > {bound}"]
            question = _Question(f"{part} IS NOT NULL", f"{part} IS NULL", branches, branches)
        elif variable.kind == "number":
            question = _compare_numbers(column, greatest_low, syntax)
        else:
            is_known = f"{column} IS NOT NULL"
            branches = [is_known, syntax.value(False)]
            if greatest_low < math.inf:
                branches = times.branches(variable, greatest_low, syntax)
            question = _Question(is_known, f"{column} IS NULL", branches, branches)
        if flipped:
            branches, sure_branches = question.branches[::-1], question.sure_branches[::-1]
            return question._replace(branches=branches, sure_branches=sure_branches)
        return question


def _compare_numbers(column: str, greatest_low: float, syntax: Syntax) -> _Question:
    if syntax.uses_lists and (
        _BOOLEAN_EDGES[0] < greatest_low < _BOOLEAN_EDGES[1] or greatest_low == math.inf
    ):
        # An imported model reads booleans as numbers, which DuckDB does not do unasked.
        column = f"{column}::DOUBLE"
    infinity, is_known = syntax.bound(math.inf), syntax.is_number(column)
    is_unknown = f"{column} IS NULL OR {column} > {infinity}"
    if greatest_low == math.inf:
        branches = [is_known, syntax.value(False)]
        return _Question(is_known, is_unknown, branches, branches)
    # `predict` rounds such integers to doubles, where SQLite compares them exactly.
    is_large = abs(greatest_low) >= 2**53 - 1
    number = syntax.as_double(column) if is_large else column
    below, above = map(syntax.bound, (greatest_low, math.nextafter(greatest_low, math.inf)))
    operators, bound = (("<=", ">"), below) if len(below) < len(above) else (("<", ">="), above)
    low, high = (syntax.compare(number, operator, bound) for operator in operators)
    if syntax.dialect.is_strict:
        low, high = reals.branches(column, greatest_low) or (low, high)
    # The cast makes a zero of SQLite's text, and NaN is above every bound.
    surely_low = f"{low} AND {is_known}" if is_large else low
    surely_high = f"{high} AND {is_known}"
    if syntax.uses_lists:
        surely_high = min(surely_high, f"{number} BETWEEN {above} AND {infinity}", key=len)
    return _Question(is_known, is_unknown, [low, high], [surely_low, surely_high])


def _is_among_codes(
    column: str, known: Sequence[Level], syntax: Syntax, levels: Sequence[Level]
) -> str:
    """A fraction is dropped, and the last known level stands for every other number."""
    number = syntax.as_double(column)
    code, is_known = syntax.dialect.truncated.format(number), syntax.is_number(column)
    if known[-1] not in levels:
        return f"({is_known} AND {syntax.is_in(code, levels)})"
    rest = sorted(set(known) - set(levels))
    return f"({is_known} AND NOT {syntax.is_in(code, rest)})" if rest else is_known


def _truth_values(levels: Sequence[Level], syntax: Syntax) -> list[Level]:
    """With how a CSV file spells them, which SQLite keeps as it is."""
    if syntax.dialect.is_strict:
        return list(levels)
    words = [case(str(level)) for level in levels for case in (str, str.lower, str.upper)]
    return [*levels, *([] if syntax.uses_lists else words)]
