"""Quinlan's rule for a missing value: the row goes down every branch as a fraction, and they vote.

A recursive query follows the fractions, so that the tree's depth causes no nesting.
"""

from collections.abc import Iterable

from treewright._export.fractions import TIE_MARGIN, branch_fractions
from treewright._export.sql.conditions import exits
from treewright._export.sql.syntax import Syntax, double
from treewright._fitted.tree import FittedTree
from treewright._text.nodes import probabilities


def vote(tree: FittedTree, syntax: Syntax) -> list[str]:
    """The lines of a subquery that gives the elected label."""
    schema, p = tree.schema, syntax.unused_prefix()
    branches, votes, choices = [], [], []
    for place in tree.walk():
        node, position = place.node, place.position
        if fractions := branch_fractions(tree.engine, node):
            branches += [
                (position, side, child, double(fraction))
                for side, (child, fraction) in enumerate(zip(node.children, fractions, strict=True))
            ]
            stays, conditions = exits(schema, node, syntax)
            sides = " ".join(f"WHEN {each} THEN {side}" for side, each in enumerate(conditions))
            choices.append(f"      WHEN {position} THEN CASE WHEN {stays} THEN NULL {sides} END")
        else:
            votes += [
                (position, code, syntax.value(schema.response.levels[code]), double(probability))
                for code, probability in enumerate(probabilities(place, schema.n_classes))
                if probability
            ]
    return [
        "WITH RECURSIVE",
        f"  {p}branch({p}parent, {p}side, {p}child, {p}share) AS (VALUES",
        *_rows(branches),
        "  ),",
        f"  {p}vote({p}leaf, {p}class, {p}label, {p}share) AS (VALUES",
        *_rows(votes),
        "  ),",
        f"  {p}walk({p}node, {p}fraction) AS (",
        "    SELECT 0, 1e0",
        "    UNION ALL",
        f"    SELECT {p}child, {p}fraction * COALESCE(CAST({p}side = CASE {p}parent",
        *choices,
        f"    END AS DOUBLE), {p}share)",
        f"    FROM {p}walk JOIN {p}branch ON {p}parent = {p}node",
        f"    WHERE {p}fraction > 0",
        "  )",
        f"SELECT {p}label FROM {p}walk JOIN {p}vote ON {p}leaf = {p}node",
        f"GROUP BY {p}class, {p}label",
        f"ORDER BY SUM({p}fraction * {p}share) - {p}class * {double(TIE_MARGIN)} DESC",
        "LIMIT 1",
    ]


def _rows(rows: Iterable[tuple[object, ...]]) -> list[str]:
    *others, last = (f"    ({', '.join(map(str, row))})" for row in rows)
    return [*(f"{row}," for row in others), last]
