"""Sums of binary trees whose every split has a side for missing values, as a `TreeEnsemble`."""

import math
from array import array
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._export.edges import edge
from treewright._export.onnx.features import Features
from treewright._export.onnx.walker import walk

_AT_MOST, _MEMBER = 0, 6
# onnxruntime reads a `TreeEnsemble` by recursion, and a very deep tree overflows its stack.
MAX_DEPTH = 200
# An operator is held several times over while it is built, so a large model gets many.
BRANCHES_PER_OPERATOR = 2**16


class Summand(NamedTuple):
    tree: _core.Tree
    target: int
    # What a leaf adds to the target, given its rank in `leaves` and the leaf itself.
    weight: Callable[[int, _core.Node], float]


def add_up(features: Features, terms: Iterable[Summand], n_targets: int) -> str:
    """Rows × targets."""
    graph, ensemble, parts = features.graph, _Attributes(), []
    for term in terms:
        if term.tree.depth <= MAX_DEPTH:
            ensemble.add(term)
            if ensemble.is_full:
                parts.append(ensemble.apply(features, n_targets))
                ensemble = _Attributes()
            continue
        weights = np.zeros((term.tree.n_nodes, n_targets))
        for rank, index in enumerate(leaves(term.tree)):
            weights[index, term.target] = term.weight(rank, term.tree.node(index))
        parts.append(graph("Gather", weights, walk(features, term.tree).nodes))
    if ensemble.roots:
        parts.append(ensemble.apply(features, n_targets))
    return graph.add_in_order(parts)


def leaves(tree: _core.Tree) -> list[int]:
    return [index for index in range(tree.n_nodes) if tree.node(index).split is None]


class _Attributes:
    """Keeps the operator's attributes in typed arrays: a Python object for each would be 10 times
    the size."""

    def __init__(self) -> None:
        self.roots, self._columns, self._targets = array("i"), array("i"), array("i")
        self._modes, self._missing_is_true = array("B"), array("B")
        self._edges, self._members, self._weights = array("d"), array("d"), array("d")
        # For the true side, and then for the false one.
        self._is_leaf, self._ids = (array("B"), array("B")), (array("i"), array("i"))

    @property
    def is_full(self) -> bool:
        return len(self._columns) >= BRANCHES_PER_OPERATOR

    def add(self, term: Summand) -> None:
        tree, first_branch = term.tree, len(self._columns)
        self.roots.append(first_branch)
        # onnxruntime before 1.24 takes a root for a leaf if its sides have one id, even when one is
        # a branch's and the other a leaf's. The root's branch, if it has just one, is the next.
        if len(self._weights) == first_branch + 1:
            self._add_leaf(term.target, 0.0)
        # Leaves and branches are numbered apart.
        is_leaf, ids, n_leaves = bytearray(tree.n_nodes), array("i"), 0
        for index in range(tree.n_nodes):
            if (node := tree.node(index)).split:
                ids.append(first_branch + index - n_leaves)
            else:
                is_leaf[index] = True
                ids.append(self._add_leaf(term.target, term.weight(n_leaves, node)))
                n_leaves += 1
        for index in range(tree.n_nodes):
            if not is_leaf[index] and (split := (node := tree.node(index)).split):
                self._add_split(split, [(is_leaf[child], ids[child]) for child in node.children])
        if tree.n_nodes == 1:
            twin = self._add_leaf(term.target, self._weights[-1])
            self._add_branch(0, _AT_MOST, 0.0, False, [(True, ids[0]), (True, twin)])

    def _add_leaf(self, target: int, weight: float) -> int:
        self._targets.append(target)
        self._weights.append(weight)
        return len(self._weights) - 1

    def _add_split(self, split: _core.Split, children: list[tuple[int, int]]) -> None:
        test, missing_side = split.test, int(split.missing == "right")
        if test.kind != "levels":
            true_side, mode, bound = int(test.flipped), _AT_MOST, edge(test)
        elif members := test.sides[1 - missing_side]:
            # A level on neither side goes with the missing values.
            true_side, mode, bound = 1 - missing_side, _MEMBER, 0.0
            self._members.extend([*members, math.nan])
        else:
            true_side, mode, bound = 1 - missing_side, _AT_MOST, -1.0
        sides = children[::-1] if true_side else children
        self._add_branch(test.column, mode, bound, missing_side == true_side, sides)

    def _add_branch(
        self,
        column: int,
        mode: int,
        bound: float,
        takes_missing: bool,
        sides: list[tuple[int, int]],
    ) -> None:
        self._columns.append(column)
        self._modes.append(mode)
        self._edges.append(bound)
        self._missing_is_true.append(takes_missing)
        for side, (is_leaf, child) in enumerate(sides):
            self._is_leaf[side].append(is_leaf)
            self._ids[side].append(child)

    def apply(self, features: Features, n_targets: int) -> str:
        return features.graph(
            "TreeEnsemble",
            features.matrix,
            n_targets=n_targets,
            tree_roots=self.roots,
            nodes_featureids=self._columns,
            nodes_modes=np.asarray(self._modes),
            nodes_splits=features.edges(np.asarray(self._columns), self._edges),
            nodes_missing_value_tracks_true=self._missing_is_true,
            nodes_trueleafs=self._is_leaf[0],
            nodes_truenodeids=self._ids[0],
            nodes_falseleafs=self._is_leaf[1],
            nodes_falsenodeids=self._ids[1],
            membership_values=np.asarray(self._members) if self._members else None,
            leaf_targetids=self._targets,
            leaf_weights=np.asarray(self._weights),
        )
