"""A tree as one SQL expression."""

from collections.abc import Iterable, Iterator

from treewright._export.fractions import spreads
from treewright._export.sql.conditions import exits
from treewright._export.sql.dialect import dialect_named
from treewright._export.sql.spread import vote
from treewright._export.sql.syntax import Syntax
from treewright._fitted.tree import FittedTree


def to_sql(tree: FittedTree, dialect: str) -> str:
    syntax = Syntax(dialect_named(dialect), tree.schema.columns)
    lines = list(_Cases(tree, syntax).lines(0, ""))
    if spreads(tree.engine.node(0)):
        lines = ["COALESCE(", *_indented(lines), ", (", *_indented(vote(tree, syntax)), "))"]
    return "\n".join(lines)


class _Cases:
    """Databases limit nesting: SQLite 3.40 takes about 15 `CASE`s inside one another.

    So each node's most involved child continues its parent's `CASE`, and only the others open one.
    The nesting is then the tree's Strahler number, at most log₂ of its leaves, whatever its depth.
    """

    def __init__(self, tree: FittedTree, syntax: Syntax) -> None:
        self._tree, self._syntax = tree, syntax
        self._nodes = [tree.engine.node(index) for index in range(tree.engine.n_nodes)]
        self._nesting = [0] * len(self._nodes)
        # Children are stored after their parent.
        for index, node in reversed(list(enumerate(self._nodes))):
            if below := sorted(self._nesting[child] for child in node.children):
                self._nesting[index] = max(1, below[-1], *(each + 1 for each in below[:-1]))

    def lines(self, index: int, start: str) -> Iterator[str]:
        """The answer below a node; `start` begins the first line."""
        if not self._nodes[index].children:
            yield start + self._answer(index)
            return
        yield start + "CASE"
        while children := (node := self._nodes[index]).children:
            stays, conditions = exits(self._tree.schema, node, self._syntax)
            if stays is not None:
                yield f"  WHEN {stays} THEN {'NULL' if spreads(node) else self._answer(index)}"
            index = max(reversed(children), key=self._nesting.__getitem__)
            for child, condition in zip(children, conditions, strict=True):
                if child != index:
                    yield from _indented(self.lines(child, f"WHEN {condition} THEN "))
        yield f"  ELSE {self._answer(index)}"
        yield "END"

    def _answer(self, index: int) -> str:
        return self._syntax.value(self._tree.answer(self._nodes[index]))


def _indented(lines: Iterable[str]) -> Iterator[str]:
    """Line by line as they were made, since a level may hold a line break."""
    return (f"  {line}" for line in lines)
