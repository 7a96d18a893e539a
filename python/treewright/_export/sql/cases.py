"""One tree as `CASE` expressions."""

from collections.abc import Callable, Iterator

from treewright import _core
from treewright._export.fractions import spreads
from treewright._export.sql.conditions import Conditions
from treewright._export.sql.syntax import indented


class Cases:
    """Databases limit nesting: SQLite 3.40 takes about 15 `CASE`s inside one another.

    So each node's most involved child continues its parent's `CASE`, and only the others open one.
    The nesting is then the tree's Strahler number, at most log₂ of its leaves, whatever its depth.
    """

    def __init__(self, tree: _core.Tree, conditions: Conditions, free_depth: int = 0) -> None:
        """A tree no deeper than `free_depth` nests as it will, and has the shortest conditions."""
        self.nodes = [tree.node(index) for index in range(tree.n_nodes)]
        self._exits = [node.split and conditions.exits(node.split) for node in self.nodes]
        self._nesting = [0] * len(self.nodes)
        is_deep = tree.depth > free_depth
        # Children are stored after their parent.
        for index, node in reversed(list(enumerate(self.nodes))):
            below = sorted(self._nesting[child] for child in node.children)
            if below and is_deep:
                self._nesting[index] = max(1, below[-1], *(each + 1 for each in below[:-1]))

    def lines(self, answer: Callable[[int], str], index: int = 0, start: str = "") -> Iterator[str]:
        """The `answer` of the node at which a row rests, or NULL if it spreads."""
        if self._exits[index] is None:
            yield start + answer(index)
            return
        yield start + "CASE"
        while exits := self._exits[index]:
            node = self.nodes[index]
            if exits.stays is not None:
                yield f"  WHEN {exits.stays} THEN {'NULL' if spreads(node) else answer(index)}"
            ways = dict(zip(node.children, exits.branches, strict=True))
            # Of equals, the one whose condition is longest goes unwritten.
            index = max(reversed(ways), key=lambda child: (self._nesting[child], len(ways[child])))
            for child, condition in ways.items():
                if child != index:
                    yield from indented(self.lines(answer, child, f"WHEN {condition} THEN "))
        yield f"  ELSE {answer(index)}"
        yield "END"
