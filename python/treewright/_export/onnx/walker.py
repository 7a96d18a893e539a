"""Any tree as tables that a `Loop` steps through.

`TreeEnsemble` has two branches a node, no surrogates, and no rows that stop or spread. Here a row
is in a state, which names a column; the row's value is an outcome, and that picks the next state.
"""

from typing import NamedTuple

import numpy as np
from onnx import ValueInfoProto

from treewright import _core
from treewright._export.edges import edge
from treewright._export.fractions import branch_fractions, spreads
from treewright._export.onnx.features import Features
from treewright._export.onnx.graph import Graph, declare

_NO_STATE = -1


class Rests(NamedTuple):
    """Where parts of rows come to rest. Each row has one; those that spread add more after."""

    nodes: str
    rows: str
    fractions: str


class _State(NamedTuple):
    # The next state for a missing value, and then for a low and a high number or for each level.
    moves: list[int]
    column: int = 0
    edge: float = 0.0
    by_level: bool = False
    # A fork passes on this portion of the row, and hands the whole to the fork for the next branch.
    portion: float = 1.0
    next_fork: int = _NO_STATE


def walk(features: Features, tree: _core.Tree) -> Rests:
    graph = features.graph
    states, start = _states(features, tree)
    body = Graph((), outer=graph)
    turn, going, state, row, fraction = (body.new_name() for _ in range(5))

    def look_up(values: object) -> str:
        return body("Gather", graph.constant(np.array(values)), state)

    columns = np.array([each.column for each in states])
    edges = features.edges(columns, [each.edge for each in states])
    cell = body("Concat", body.as_column(row), body.as_column(look_up(columns)), axis=1)
    value = body("GatherND", features.matrix, cell)
    is_high = body.cast(body("Greater", value, look_up(edges)), np.float64)
    code = body("Where", look_up([each.by_level for each in states]), value, is_high)
    outcome = body.cast(body("Where", body("IsNaN", value), 0.0, body("Add", code, 1.0)), np.int64)
    first_move = look_up(np.cumsum([0, *(len(each.moves) for each in states)]))
    moves = graph.constant(np.array([move for each in states for move in each.moves]))
    carried = [
        body("Gather", moves, body("Add", first_move, outcome)),
        body("Identity", row),
        body("Mul", fraction, look_up([each.portion for each in states])),
    ]
    if spreads(tree.node(0)):
        fork = look_up([each.next_fork for each in states])
        has_fork = body("Greater", fork, _NO_STATE)
        carried = [
            body("Concat", kept, body("Compress", spawned, has_fork, axis=0), axis=0)
            for kept, spawned in zip(carried, (fork, row, fraction), strict=True)
        ]
    is_moving = body.cast(body("GreaterOrEqual", carried[0], tree.n_nodes), np.int64)
    goes_on = body("Greater", body("ReduceSum", is_moving, keepdims=0), 0)

    def vectors(names: list[str]) -> list[ValueInfoProto]:
        dtypes = (np.int64, np.int64, np.float64)
        return [declare(name, dtype, [None]) for name, dtype in zip(names, dtypes, strict=True)]

    step = body.finish(
        "step",
        [declare(turn, np.int64, []), declare(going, bool, []), *vectors([state, row, fraction])],
        [declare(goes_on, bool, []), *vectors(carried)],
    )
    rows = graph("Range", 0, graph("Squeeze", features.n_rows), 1)
    initial = [graph.full(features.n_rows, start), rows, graph.full(features.n_rows, 1.0)]
    results = [graph.new_name() for _ in initial]
    return Rests(*graph.add("Loop", ["", np.array(True), *initial], results, body=step))


def _states(features: Features, tree: _core.Tree) -> tuple[list[_State], int]:
    """The states and the one to start in. State k, for each node k, is at rest at that node."""
    states = [_State([index] * 3) for index in range(tree.n_nodes)]
    entries = list(range(tree.n_nodes))

    def add(state: _State) -> int:
        states.append(state)
        return len(states) - 1

    # Children are stored after their parent.
    for index in reversed(range(tree.n_nodes)):
        node = tree.node(index)
        if (split := node.split) is None:
            continue
        children = [entries[child] for child in node.children]
        otherwise = {"left": children[0], "right": children[-1]}.get(split.missing, index)
        fork = _NO_STATE
        for child, portion in zip(children, branch_fractions(tree, node), strict=False):
            if portion:
                otherwise = fork = add(_State([child] * 3, portion=portion, next_fork=fork))
        for test in reversed([split.test, *(each for each, _, _ in split.surrogates)]):
            otherwise = add(_question(features, test, children, otherwise))
        entries[index] = otherwise
    return states, entries[0]


def _question(features: Features, test: _core.Test, children: list[int], otherwise: int) -> _State:
    if test.kind == "each_level":
        return _State([otherwise, *children], test.column, by_level=True)
    if test.kind == "levels":
        moves = [otherwise] * (1 + len(features.schema.predictors[test.column].levels))
        for child, side in zip(children, test.sides, strict=True):
            for code in side:
                moves[1 + code] = child
        return _State(moves, test.column, by_level=True)
    return _State([otherwise, *children[:: -1 if test.flipped else 1]], test.column, edge(test))
