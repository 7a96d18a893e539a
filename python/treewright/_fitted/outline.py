"""A tree's nodes in listing order, with their display numbers."""

from collections.abc import Iterator
from typing import NamedTuple

from treewright import _core


class _LongNumber(int):
    """Numbers double with depth, and Python refuses to print the longest."""

    def __repr__(self) -> str:
        return f"~2^{self.bit_length() - 1}"


class Place(NamedTuple):
    """A node and where it stands."""

    node: _core.Node
    # The node's position in the engine's storage.
    position: int
    number: int
    depth: int
    parent: "Place | None"
    # Which of its parent's children it is.
    branch: int

    def __repr__(self) -> str:
        return f"Place({self.position})"

    @property
    def test(self) -> _core.Test | None:
        """The test that leads here; the root has none."""
        split = self.parent and self.parent.node.split
        return split.test if split else None


def walk(tree: _core.Tree, is_binary: bool, max_depth: int | None = None) -> Iterator[Place]:
    """Parents first, down to `max_depth`.

    In a binary tree node k has children 2k and 2k + 1. Others count from 1 in listing order.
    """
    pending: list[tuple[int, Place | None, int]] = [(0, None, 0)]
    visited = 0
    while pending:
        position, parent, branch = pending.pop()
        visited += 1
        depth = parent.depth + 1 if parent else 0
        number = 2 * parent.number + branch if parent and is_binary else visited
        number = _LongNumber(number) if number.bit_length() >= 200 else number
        place = Place(tree.node(position), position, number, depth, parent, branch)
        is_shown = max_depth is None or depth <= max_depth
        if is_shown:
            yield place
        # Counting needs the hidden nodes too.
        if depth != max_depth or not is_binary:
            children = list(enumerate(place.node.children))
            pending.extend((child, place, branch) for branch, child in reversed(children))
