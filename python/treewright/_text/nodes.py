"""Nodes as plain records, with the user's names and labels."""

from dataclasses import dataclass
from typing import Any

from treewright import _core
from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._text.conditions import branch_condition, condition


@dataclass(frozen=True)
class Surrogate:
    predictor: str
    # What sends a row to the left child.
    condition: str
    # The fraction of rows that it sends as the node's own split does.
    agreement: float
    # The fraction of the larger side's mistakes that it puts right.
    adjusted: float


@dataclass(frozen=True)
class Node:
    number: int
    parent: int | None
    depth: int
    is_leaf: bool
    # What leads here from the parent.
    condition: str
    n: int
    weight: float
    deviance: float
    prediction: Any
    # In the order of `classes`; empty for regression.
    probabilities: list[float]
    # The node's own split. The threshold is there for plain numbers only.
    predictor: str | None
    threshold: float | None
    gain: float | None
    surrogates: list[Surrogate]
    # With the Poisson criterion, weighted sums. A survival tree's exposure is the events expected.
    events: float | None = None
    exposure: float | None = None


def record(tree: FittedTree, place: Place) -> Node:
    node, split = place.node, place.node.split
    variable = split and tree.schema.features[split.test.column]
    has_threshold = split and split.test.kind in ("below", "at_most")
    return Node(
        number=place.number,
        parent=place.parent.number if place.parent else None,
        depth=place.depth,
        is_leaf=split is None,
        condition=str(branch_condition(tree, place)) if place.parent else "root",
        n=node.rows,
        weight=node.weight,
        deviance=node.deviance,
        prediction=tree.answer(node),
        probabilities=probabilities(place, tree.schema.n_classes),
        predictor=variable.name if variable else None,
        threshold=(
            split.test.threshold
            if split and variable and has_threshold and variable.kind == "number"
            else None
        ),
        gain=split.gain if split else None,
        surrogates=surrogates(tree, node),
        events=node.counts[0] if node.counts else None,
        exposure=node.counts[1] if node.counts else None,
    )


def surrogates(tree: FittedTree, node: _core.Node) -> list[Surrogate]:
    found = []
    for test, agreement, adjusted in node.split.surrogates if node.split else []:
        variable = tree.schema.features[test.column]
        words = str(condition(variable, test, 0, digits=7))
        found.append(Surrogate(variable.name, words, agreement, adjusted))
    return found


def probabilities(place: Place, n_classes: int) -> list[float]:
    """Each class's fraction of a node."""
    node, found = _answering(place), [0.0] * n_classes
    for code, weight in node.class_weights:
        found[code] = weight / node.weight
    return found


def class_probability(place: Place, code: int) -> float:
    node = _answering(place)
    return dict(node.class_weights).get(code, 0.0) / (node.weight or 1)


def _answering(place: Place) -> _core.Node:
    """A branch that no row took answers as its parent does."""
    return place.parent.node if place.parent and not place.node.weight else place.node
