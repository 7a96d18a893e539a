"""Another library's tree, as nodes that the engine can take."""

import math
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

from treewright._import.refusal import Refusal

# Zeros that count as missing can double a tree at every level.
MAX_ADDED_NODES = 1_000_000
# SHAP divides by a node's weight.
_LEAST_WEIGHT = 1e-12


class ImportedSplit(NamedTuple):
    column: int
    # The greatest number that goes left.
    edge: float
    # The level codes of each side, if the column is a factor.
    sides: tuple[list[int], list[int]] | None
    missing_is_left: bool
    gain: float


class Leaf(NamedTuple):
    value: float
    # The rows, or the sum of their hessians: whichever the source's SHAP values weigh by.
    weight: float


class Branch(NamedTuple):
    question: ImportedSplit
    # Positions in the tree's list, which starts with the root.
    left: int
    right: int
    # The numbers above the first and up to the second count as missing.
    gap: tuple[float, float] | None = None


class ImportedNode(NamedTuple):
    rows: int
    weight: float
    value: float
    # With the position of the left child, which the right one follows.
    fork: tuple[ImportedSplit, int] | None


SourceTree = list[Leaf | Branch]
# What the path so far has settled of the columns that have a gap.
_Regions = dict[int, Literal["below", "above", "not below", "gap"]]


def two_sides(codes: Iterable[int], chosen: Container[int]) -> tuple[list[int], list[int]]:
    """The positions of the codes that are chosen, and of the rest."""
    sides: tuple[list[int], list[int]] = [], []
    for position, code in enumerate(codes):
        sides[code not in chosen].append(position)
    return sides


def engine_trees(trees: Iterable[SourceTree], gap_setting: str) -> Iterator[list[ImportedNode]]:
    room = MAX_ADDED_NODES
    for tree in trees:
        placed: list[tuple[int, tuple[ImportedSplit, int] | None]] = []
        room += len(tree)
        for each in _unfolded(tree):
            placed.append(each)
            if (room := room - 1) < 0:
                raise Refusal(
                    f"with {gap_setting}, these trees need over {MAX_ADDED_NODES:,} further nodes"
                    " to be exact; train with NaN for the missing values"
                )
        copies = Counter(origin for origin, _ in placed)
        yield [_share_of(tree[origin], fork, copies[origin]) for origin, fork in placed]


def _share_of(
    source: Leaf | Branch, fork: tuple[ImportedSplit, int] | None, copies: int
) -> ImportedNode:
    """The copies of a node divide its weight or gain, so that totals stay as they were."""
    if isinstance(source, Leaf):
        weight = source.weight / copies
        return ImportedNode(
            min(round(weight), 2**32 - 1), max(weight, _LEAST_WEIGHT), source.value, None
        )
    assert fork
    question, first_child = fork
    # XGBoost's `refresh` keeps splits whose gain on the new rows is negative.
    if copies > 1 or question.gain < 0:
        question = question._replace(gain=max(question.gain, 0) / copies)
    return ImportedNode(0, 0.0, 0.0, (question, first_child))


def _unfolded(tree: SourceTree) -> Iterator[tuple[int, tuple[ImportedSplit, int] | None]]:
    """Breadth first, each node's origin in `tree` and its fork.

    Only NaN is missing here. Where a gap lies on the other side of a threshold from the missing
    values, the row is first sorted into below, in or above the gap, and each gets its own subtree.
    """
    children = [x for node in tree if isinstance(node, Branch) for x in (node.left, node.right)]
    if len(set(children)) < len(children) or not all(0 < x < len(tree) for x in children):
        raise ValueError("a tree's nodes are not linked as a tree")
    pending, n_placed = deque[tuple[int, _Regions]]([(0, {})]), 1
    while pending:
        index, known = pending.popleft()
        while isinstance(node := tree[index], Branch) and (child := _settled(node, known)):
            index = child
        if isinstance(node, Leaf):
            yield index, None
            continue
        question, column = node.question, node.question.column
        region = known.get(column)
        if node.gap and region == "not below":
            question = question._replace(edge=node.gap[1], missing_is_left=True)
            pending += [(index, known | {column: "gap"}), (index, known | {column: "above"})]
        elif node.gap and region is None and _parts_gap_from_missing(question, *node.gap):
            question = question._replace(edge=node.gap[0], missing_is_left=False)
            pending += [(index, known | {column: "below"}), (index, known | {column: "not below"})]
        else:
            pending += [(node.left, known), (node.right, known)]
        yield index, (question, n_placed)
        n_placed += 2


def _parts_gap_from_missing(question: ImportedSplit, below: float, top: float) -> bool:
    return question.edge < top if question.missing_is_left else question.edge > below


def _settled(node: Branch, known: _Regions) -> int | None:
    """The child that every row on this path takes, if there is one."""
    question = node.question
    below, top = node.gap or (math.nan, math.nan)
    match known.get(question.column):
        case "gap" if node.gap:
            return node.left if question.missing_is_left else node.right
        case "below" if question.edge >= below:
            return node.left
        case "above" if question.edge <= top:
            return node.right
    return None
