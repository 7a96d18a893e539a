"""Sums of binary trees whose every split has a side for missing values, as a `TreeEnsemble`."""

import math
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


class Summand(NamedTuple):
    tree: _core.Tree
    target: int
    # What a leaf adds to the target, given its rank in `leaves` and the leaf itself.
    weight: Callable[[int, _core.Node], float]


class _Branch(NamedTuple):
    column: int
    mode: int
    edge: float
    missing_is_true: bool
    true_is_leaf: bool
    true_id: int
    false_is_leaf: bool
    false_id: int


def add_up(features: Features, terms: Iterable[Summand], n_targets: int) -> str:
    """Rows × targets."""
    graph, ensemble, parts = features.graph, _Ensemble(), []
    for term in terms:
        if term.tree.depth <= MAX_DEPTH:
            ensemble.add(term)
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


class _Ensemble:
    def __init__(self) -> None:
        self.roots: list[int] = []
        self._branches: list[_Branch] = []
        self._members: list[float] = []
        self._targets: list[int] = []
        self._weights: list[float] = []

    def add(self, term: Summand) -> None:
        nodes = [term.tree.node(index) for index in range(term.tree.n_nodes)]
        self.roots.append(next_branch := len(self._branches))
        # Leaves and branches are numbered apart.
        ids, first_leaf = [], len(self._weights)
        for node in nodes:
            if node.split:
                ids.append((False, next_branch))
                next_branch += 1
            else:
                ids.append((True, len(self._weights)))
                self._targets.append(term.target)
                self._weights.append(term.weight(len(self._weights) - first_leaf, node))
        for node in nodes:
            if split := node.split:
                self._add_split(split, [ids[child] for child in node.children])
        if len(nodes) == 1:
            self._branches.append(_Branch(0, _AT_MOST, 0.0, False, *ids[0], *ids[0]))

    def _add_split(self, split: _core.Split, children: list[tuple[bool, int]]) -> None:
        test, missing_side = split.test, int(split.missing == "right")
        if test.kind != "levels":
            true_side, mode, bound = int(test.flipped), _AT_MOST, edge(test)
        elif members := test.sides[1 - missing_side]:
            # A level on neither side goes with the missing values.
            true_side, mode, bound = 1 - missing_side, _MEMBER, 0.0
            self._members += [*members, math.nan]
        else:
            true_side, mode, bound = 1 - missing_side, _AT_MOST, -1.0
        true, false = children[true_side], children[1 - true_side]
        self._branches.append(
            _Branch(test.column, mode, bound, missing_side == true_side, *true, *false)
        )

    def apply(self, features: Features, n_targets: int) -> str:
        columns, modes, edges, *links = map(list, zip(*self._branches, strict=True))
        names = (
            "missing_value_tracks_true",
            "trueleafs",
            "truenodeids",
            "falseleafs",
            "falsenodeids",
        )
        return features.graph(
            "TreeEnsemble",
            features.matrix,
            n_targets=n_targets,
            tree_roots=self.roots,
            nodes_featureids=columns,
            nodes_modes=np.array(modes, np.uint8),
            nodes_splits=features.edges(np.array(columns), edges),
            membership_values=np.array(self._members, np.float64) if self._members else None,
            leaf_targetids=self._targets,
            leaf_weights=np.array(self._weights, np.float64),
            **{f"nodes_{name}": list(map(int, x)) for name, x in zip(names, links, strict=True)},
        )
