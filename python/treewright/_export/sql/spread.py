"""Quinlan's rule for a missing value: the row goes down every branch as a fraction, and they vote.

A recursive query follows the fractions, so that the tree's depth causes no nesting.
"""

from collections.abc import Iterable

from treewright._export.fractions import TIE_MARGIN, branch_fractions
from treewright._export.sql.conditions import Conditions
from treewright._export.sql.syntax import Syntax
from treewright._fitted.tree import FittedTree
from treewright._text.nodes import probabilities


class SpreadQueries:
    """Gives the lines of subqueries."""

    def __init__(self, tree: FittedTree, syntax: Syntax, conditions: Conditions) -> None:
        self._syntax = syntax
        schema, p, value = tree.schema, syntax.prefix, syntax.value
        branches, votes, choices = [], [], []
        for place in tree.walk():
            node, position = place.node, place.position
            if node.split and (fractions := branch_fractions(tree.engine, node)):
                branches += [
                    (position, side, child, value(fractions[side]))
                    for side, child in enumerate(node.children)
                ]
                stays, takes = conditions.exits(node.split)
                sides = " ".join(f"WHEN {each} THEN {side}" for side, each in enumerate(takes))
                choices.append(
                    f"      WHEN {position} THEN CASE WHEN {stays} THEN NULL {sides} END"
                )
            else:
                votes += [
                    (position, code, value(schema.response.levels[code]), value(probability))
                    for code, probability in enumerate(probabilities(place, schema.n_classes))
                    if probability
                ]
        self._tables = [
            "WITH RECURSIVE",
            f"  {p}branch({p}parent, {p}side, {p}child, {p}share) AS (VALUES",
            *_rows(branches),
            "  ),",
            f"  {p}vote({p}leaf, {p}class, {p}label, {p}share) AS (VALUES",
            *_rows(votes),
            "  ),",
            f"  {p}walk({p}node, {p}fraction) AS (",
            f"    SELECT 0, {value(1.0)}",
            "    UNION ALL",
            f"    SELECT {p}child, {p}fraction * COALESCE(CAST({p}side = CASE {p}parent",
            *choices,
            f"    END AS INTEGER), {p}share)",
            f"    FROM {p}walk JOIN {p}branch ON {p}parent = {p}node",
            f"    WHERE {p}fraction > 0",
            "  )",
        ]
        self._rests = f"FROM {p}walk JOIN {p}vote ON {p}leaf = {p}node"
        self._total = f"SUM({p}fraction * {p}share)"

    def vote(self) -> list[str]:
        """The elected label."""
        p = self._syntax.prefix
        return [
            *self._tables,
            f"SELECT {p}label {self._rests}",
            f"GROUP BY {p}class, {p}label",
            f"ORDER BY {self._total} - {p}class * {self._syntax.value(TIE_MARGIN)} DESC",
            "LIMIT 1",
        ]

    def probability(self, code: int) -> list[str]:
        return [
            *self._tables,
            f"SELECT COALESCE({self._total}, 0) {self._rests}",
            f"WHERE {self._syntax.prefix}class = {code}",
        ]


def _rows(rows: Iterable[tuple[object, ...]]) -> list[str]:
    *others, last = (f"    ({', '.join(map(str, row))})" for row in rows)
    return [*(f"{row}," for row in others), last]
