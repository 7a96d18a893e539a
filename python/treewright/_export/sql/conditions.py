"""The conditions under which a row leaves a node by each branch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.values import Level
from treewright._data.variable import Variable
from treewright._export.edges import edge, untransformed
from treewright._export.sql import times
from treewright._export.sql.syntax import INFINITY, Syntax, double
from treewright._text.conditions import condition


class Exits(NamedTuple):
    # For a row that takes no branch; `None` if every row takes one.
    stays: str | None
    # These hold only for the rows that do not stay.
    branches: list[str]


class _Question(NamedTuple):
    is_known: str
    is_unknown: str
    # These hold only where the value is known.
    branches: list[str]


def exits(schema: Schema, node: _core.Node, syntax: Syntax) -> Exits:
    split = node.split
    assert split
    tests = [split.test, *(test for test, _, _ in split.surrogates)]
    questions = [_question(schema.predictors[test.column], test, syntax) for test in tests]
    has_default = split.missing in ("left", "right")
    if len(questions) == 1 and not has_default:
        return Exits(questions[0].is_unknown, questions[0].branches)

    def takes(branch: int) -> str:
        clauses = (f"WHEN {each.is_known} THEN {each.branches[branch]}" for each in questions)
        otherwise = syntax.value(split.missing == ("left", "right")[branch])
        return f"CASE {' '.join(clauses)} ELSE {otherwise} END"

    stays = " AND ".join(f"({each.is_unknown})" for each in questions)
    return Exits(None if has_default else stays, [takes(0), takes(1)])


def _question(variable: Variable, test: _core.Test, syntax: Syntax) -> _Question:
    column = syntax.column(variable.column)
    if variable.has_levels:
        n_branches = len(variable.levels) if test.kind == "each_level" else 2
        sides = [condition(variable, test, branch).levels for branch in range(n_branches)]
        if test.kind == "present":
            sides = [variable.levels, ()]
        is_known = _is_among(variable, [level for side in sides for level in side], syntax)
        branches = [_is_among(variable, side, syntax) for side in sides]
        return _Question(is_known, f"{column} IS NULL OR NOT {is_known}", branches)

    greatest_low = float(untransformed(variable, np.array([edge(test)]))[0])
    if greatest_low == math.inf:
        branches = [syntax.value(True), syntax.value(False)]
    elif variable.kind == "number":
        branches = _compare_numbers(column, greatest_low)
    else:
        text, bound = times.comparison(variable, greatest_low, syntax)
        branches = [f"{text} < {bound}", f"{text} >= {bound}"]
    branches = branches[::-1] if test.flipped else branches
    if variable.kind != "number" or not syntax.dialect.has_nan:
        return _Question(f"{column} IS NOT NULL", f"{column} IS NULL", branches)
    is_unknown = f"{column} IS NULL OR {column} > {INFINITY}"
    return _Question(f"{column} <= {INFINITY}", is_unknown, branches)


def _compare_numbers(column: str, greatest_low: float) -> list[str]:
    if abs(greatest_low) >= 2**53 - 1:
        # `predict` rounds such integers to doubles, where SQLite would compare them exactly.
        column = f"CAST({column} AS DOUBLE)"
    below, above = double(greatest_low), double(math.nextafter(greatest_low, math.inf))
    if len(below) < len(above):
        return [f"{column} <= {below}", f"{column} > {below}"]
    return [f"{column} < {above}", f"{column} >= {above}"]


def _is_among(variable: Variable, levels: Sequence[Level], syntax: Syntax) -> str:
    texts = [syntax.value(each) for level in levels for each in times.spellings(variable, level)]
    if not texts:
        return syntax.value(False)
    column = syntax.column(variable.column)
    return f"{column} = {texts[0]}" if len(texts) == 1 else f"{column} IN ({', '.join(texts)})"
