"""The Kaplan–Meier curve of a node, beside that of all rows, as lines in a unit square."""

import numpy as np

from treewright._data.values import Floats
from treewright._fitted.lifetimes import Lifetimes
from treewright._fitted.outline import Place
from treewright._plots import style
from treewright._plots.split_panels import Panel
from treewright._text import node_display

CAPTION = "curves: Kaplan–Meier survival from 1 to 0, with that of all rows in grey"
_MAX_STEPS = 200


class SurvivalPanels:
    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes = lifetimes
        self._end = lifetimes.last_time(0) or 1.0
        self._of_all_rows = self._line(0)

    def of(self, place: Place) -> Panel:
        lines = (self._of_all_rows, node_display.OTHER), (self._line(place.position), style.INK)
        return Panel([], np.empty((0, 2)), [], ("0", node_display.figure(self._end)), lines)

    def _line(self, position: int) -> Floats:
        """It ends with the last of the node's times."""
        curve, last = self._lifetimes.curve(position), self._lifetimes.last_time(position)
        drops = curve.times if len(curve.times) <= _MAX_STEPS else np.linspace(0, last, _MAX_STEPS)
        x = np.r_[0, np.repeat(drops, 2), last] / self._end
        return np.column_stack([x, np.repeat(np.r_[1, curve.at(drops)], 2)])
