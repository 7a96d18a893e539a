"""A single tree's answer and probabilities."""

from collections.abc import Callable, Iterable

from treewright._export.fractions import spreads
from treewright._export.sql.cases import Cases
from treewright._export.sql.conditions import Conditions
from treewright._export.sql.spread import SpreadQueries
from treewright._export.sql.syntax import Syntax, indented
from treewright._fitted.tree import FittedTree
from treewright._text.nodes import probabilities


class SingleTree:
    def __init__(self, tree: FittedTree, syntax: Syntax, conditions: Conditions) -> None:
        self._tree, self._syntax, self._cases = tree, syntax, Cases(tree.engine, conditions)
        self._spread = (
            SpreadQueries(tree, syntax, conditions) if spreads(tree.engine.node(0)) else None
        )

    def prediction(self) -> str:
        answers = [self._tree.answer(node) for node in self._cases.nodes]
        lines = self._cases.lines(lambda index: self._syntax.value(answers[index]))
        return self._or_spread(lines, SpreadQueries.vote)

    def probabilities(self) -> list[str]:
        n_classes = self._tree.schema.n_classes
        table = {place.position: probabilities(place, n_classes) for place in self._tree.walk()}

        def of_class(code: int) -> str:
            lines = self._cases.lines(lambda index: self._syntax.value(table[index][code]))
            return self._or_spread(lines, lambda spread: spread.probability(code))

        return [of_class(code) for code in range(n_classes)]

    def _or_spread(self, lines: Iterable[str], query: Callable[[SpreadQueries], list[str]]) -> str:
        if self._spread is not None:
            lines = ["COALESCE(", *indented(lines), ", (", *indented(query(self._spread)), "))"]
        return "\n".join(lines)
