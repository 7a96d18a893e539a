"""The times of a survival tree's training rows, from which any node's curve follows."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from treewright import _core
from treewright._data.training import Training
from treewright._fitted.outline import walk
from treewright._statistics.survival import Steps, kaplan_meier

_TYPES = {"times": "<f8", "events": "u1", "weights": "<f8"}


def pack(engine: _core.Tree, training: Training, threads: int) -> dict[str, str]:
    """The rows' times as Base64, in the listing's order of the nodes at which they rest.

    Each node's rows are then one run, and stay so however the tree is pruned.
    """
    ranks = np.argsort([place.position for place in walk(engine, True)])
    order = np.argsort(ranks[engine.apply(training.table, threads)], kind="stable")
    columns = {"times": training.response, "events": training.events, "weights": training.weights}
    return {
        name: base64.b64encode(column[order].astype(_TYPES[name]).tobytes()).decode()
        for name, column in columns.items()
        if column is not None
    }


class Lifetimes:
    def __init__(self, engine: _core.Tree, packed: Mapping[str, Any]) -> None:
        """`packed` may come from a file, and so hold anything."""
        columns = {
            name: np.frombuffer(base64.b64decode(text, validate=True), _TYPES[name])
            for name, text in dict(packed).items()
        }
        self.times, self._events = columns["times"], columns["events"] > 0
        self._weights = columns.get("weights")
        is_valid = all(
            len(column) == engine.node(0).rows > 0 and (np.isfinite(column) & (column >= 0)).all()
            for column in columns.values()
        )
        if not is_valid:
            raise ValueError("the survival times do not fit the tree")
        self._runs = {0: slice(0, len(self.times))}
        for place in walk(engine, True):
            # Rows that rest at the node itself come before its children's.
            end = self._runs[place.position].stop
            for child in reversed(place.node.children):
                self._runs[child] = slice(end - engine.node(child).rows, end)
                end = self._runs[child].start

    def curve(self, position: int) -> Steps:
        """Kaplan and Meier's, of the rows that pass through a node."""
        run = self._runs[position]
        weights = None if self._weights is None else self._weights[run]
        return kaplan_meier(self.times[run], self._events[run], weights)

    def last_time(self, position: int) -> float:
        return float(self.times[self._runs[position]].max(initial=0))
