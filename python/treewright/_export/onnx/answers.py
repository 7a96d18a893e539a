"""Each family's answers, by the same arithmetic as its own `predict`."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._export.fractions import TIE_MARGIN, spreads
from treewright._export.onnx import probit
from treewright._export.onnx.ensemble import Summand, add_up
from treewright._export.onnx.features import Features
from treewright._export.onnx.graph import Graph, require_room
from treewright._export.onnx.walker import walk
from treewright._fitted.bart import FittedBart
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree
from treewright._text.nodes import probabilities


class AnswerTensors(NamedTuple):
    # For each row, a number or the index of a class.
    prediction: str
    probabilities: str | None = None


def answers(features: Features, model: Fitted) -> AnswerTensors:
    graph, link = features.graph, model.link
    if isinstance(model, FittedTree):
        return _of_tree(features, model)
    if isinstance(model, FittedBart) and link == "probit":
        return _of_second_class(graph, probit.probability(features, model.engine))
    trees = model.engine
    if link == "identity" and model.task == "classification":
        return _of_votes(features, trees)
    # The base comes last, so that a large one does not round each tree's value.
    scores = graph("Add", add_up(features, _terms(trees), len(trees.base)), np.array(trees.base))
    match link:
        case "identity":
            return AnswerTensors(graph.flat(scores))
        case "log":
            return AnswerTensors(graph.flat(graph("Exp", scores)))
        case "logit":
            # A logistic score is the second class's, against zero for the first.
            scores = graph("Pad", scores, [0, 1, 0, 0])
    return AnswerTensors(_first_largest(graph, scores), graph("Softmax", scores, axis=1))


def _terms(trees: _core.Engine) -> Iterator[Summand]:
    for index in range(trees.n_terms):
        tree, scale, output = trees.term(index)
        yield Summand(tree, output or 0, partial(_scaled_value, scale))


def _scaled_value(scale: float, _: int, leaf: _core.Node) -> float:
    return scale * leaf.value


def _of_tree(features: Features, tree: FittedTree) -> AnswerTensors:
    graph, engine, n_classes = features.graph, tree.engine, tree.schema.n_classes
    rests = walk(features, engine)
    values = np.array([engine.node(index).value for index in range(engine.n_nodes)])
    if not n_classes:
        return AnswerTensors(graph("Gather", values, rests.nodes))
    require_room(8 * engine.n_nodes * n_classes)
    table = np.zeros((engine.n_nodes, n_classes))
    for place in tree.walk():
        table[place.position] = probabilities(place, n_classes)
    classes = graph("Gather", values.astype(np.int64), rests.nodes)
    parts = graph("Gather", table, rests.nodes)
    if not spreads(engine.node(0)):
        return AnswerTensors(classes, parts)

    parts = graph("Mul", parts, graph.as_column(rests.fractions))
    zeros = graph.full(graph("Concat", features.n_rows, [n_classes], axis=0), 0.0)
    # Not `ScatterND`, whose threads in onnxruntime may add to one cell at once.
    rows = graph("Expand", graph.as_column(rests.rows), [1, n_classes])
    mixture = graph("ScatterElements", zeros, rows, parts, reduction="add")
    vote = _first_largest(graph, graph("Sub", mixture, TIE_MARGIN * np.arange(n_classes)))
    own_class, own_fraction = (
        graph("Slice", each, [0], features.n_rows) for each in (classes, rests.fractions)
    )
    return AnswerTensors(graph("Where", graph("Less", own_fraction, 1.0), vote, own_class), mixture)


def _of_votes(features: Features, trees: _core.Engine) -> AnswerTensors:
    """Votes often tie but for rounding, so the members must be added in the forest's own order.

    One `TreeEnsemble` would add them in an order that depends on its threads.
    """
    graph, n_classes = features.graph, len(trees.base)
    mixes: dict[tuple[tuple[int, float], ...], int] = {}

    def number(_: int, leaf: _core.Node) -> float:
        mix = tuple((code, weight / leaf.weight) for code, weight in leaf.class_weights)
        return mixes.setdefault(mix, len(mixes))

    members = (Summand(trees.term(index)[0], 0, number) for index in range(trees.n_terms))
    reached = [graph.cast(add_up(features, [member], 1), np.int64) for member in members]
    table = np.zeros((len(mixes), n_classes))
    for mix, row in mixes.items():
        for code, probability in mix:
            table[row, code] = probability
    votes = graph.constant(table[:, 1:] if n_classes == 2 else table)
    total = graph.add_in_order(graph("GatherND", votes, each) for each in reached)
    mean = graph("Div", total, float(trees.n_terms))
    voted = (
        _of_second_class(graph, mean)
        if n_classes == 2
        else AnswerTensors(_first_largest(graph, total), mean)
    )
    if not any(trees.base):
        return voted
    # The base is each class's least probability, and the votes share out the rest.
    shares = graph("Mul", voted.probabilities or mean, 1 - sum(trees.base))
    return AnswerTensors(voted.prediction, graph("Add", shares, np.array(trees.base)))


def _of_second_class(graph: Graph, probability: str) -> AnswerTensors:
    prediction = graph.cast(graph("Greater", graph.flat(probability), 0.5), np.int64)
    return AnswerTensors(
        prediction, graph("Concat", graph("Sub", 1.0, probability), probability, axis=1)
    )


def _first_largest(graph: Graph, scores: str) -> str:
    return graph("ArgMax", scores, axis=1, keepdims=0)
