"""How a node's rows lie along the predictor that it splits on, as shapes in a unit square."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._data.variable import Variable
from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._plots import style
from treewright._text import node_display

_BINS = 24
_MAX_DOTS = 400


class Panel(NamedTuple):
    """Both coordinates run from 0 to 1, and y upwards."""

    # Left, bottom, width, height and colour.
    bars: list[tuple[float, float, float, float, str]]
    dots: Floats
    cuts: list[float]
    # What the two ends of the axis stand for.
    ends: tuple[str, str]
    # Points and colour.
    lines: tuple[tuple[Floats, str], ...] = ()


class SplitPanels:
    def __init__(self, tree: FittedTree, training: Training) -> None:
        self._tree, self._training = tree, training
        self._colours = node_display.tree_colours(tree)
        # A subtree is a run of nodes in listing order.
        self._order = np.empty(tree.engine.n_nodes, np.intp)
        self._order[[place.position for place in tree.walk()]] = np.arange(len(self._order))
        self._rests = self._order[tree.engine.apply(training.table, tree.threads())]

    def of(self, place: Place) -> Panel:
        """Classes as a stacked histogram; numbers as dots, with the mean of each branch."""
        training, split = self._training, place.node.split
        assert split
        variable = self._tree.schema.predictors[split.test.column]
        coded = training.table.columns[split.test.column]
        rows = self._rows(place)
        rows = rows[coded[rows] >= 0 if variable.kind == "factor" else np.isfinite(coded[rows])]
        if not len(rows):
            return Panel([], np.empty((0, 2)), [], ("", ""))
        if variable.has_levels:
            x, edges, cuts, ends = _by_level(place, variable, coded[rows].astype(np.intp))
        else:
            x, edges, cuts, ends = _by_value(place, variable, coded[rows])
        y = training.response[rows]
        y = y if training.exposure is None else y / training.exposure[rows]
        if self._colours:
            weights = None if training.weights is None else training.weights[rows]
            return Panel(self._stacks(x, edges, y, weights), np.empty((0, 2)), cuts, ends)
        means = [child.node.value for child in node_display.children(self._tree, place)]
        means = means[::-1] if split.test.flipped else means
        low, high = min(y.min(), *means), max(y.max(), *means)
        bars = [
            (left, 0.96 * (mean - low) / (high - low), right - left, 0.04, style.RED)
            for left, right, mean in zip([0, *cuts], [*cuts, 1], means, strict=False)
        ]
        dots = np.column_stack([x, 0.02 + 0.96 * (y - low) / (high - low)])
        return Panel(bars, np.random.default_rng(0).permutation(dots)[:_MAX_DOTS], cuts, ends)

    def _rows(self, place: Place) -> NDArray[np.intp]:
        last = place.position
        while children := self._tree.engine.node(last).children:
            last = children[-1]
        first, last = self._order[[place.position, last]]
        return np.flatnonzero((self._rests >= first) & (self._rests <= last))

    def _stacks(
        self, x: Floats, edges: Floats, codes: NDArray[np.generic], weights: Floats | None
    ) -> list[tuple[float, float, float, float, str]]:
        colours, colour_of_class = np.unique(self._colours, return_inverse=True)
        by_colour = colour_of_class[codes.astype(np.intp)]
        bins = [edges, np.arange(len(colours) + 1)]
        heights = np.histogram2d(x, by_colour, bins, weights=weights)[0]
        heights /= heights.sum(axis=1).max()
        bottoms, widths = heights.cumsum(axis=1) - heights, np.diff(edges)
        return [
            (edges[at], bottoms[at, k], 0.9 * widths[at], heights[at, k], to_hex(colours[k]))
            for at, k in zip(*np.nonzero(heights), strict=True)
        ]


# Each row's position, the edges of the bins, the cuts, and the names of the ends.
_Axis = tuple[Floats, Floats, list[float], tuple[str, str]]


def _by_value(place: Place, variable: Variable, values: Floats) -> _Axis:
    assert place.node.split
    low, high = float(values.min()), float(values.max())
    span = high - low or 1.0
    cut = float(np.clip((place.node.split.test.threshold - low) / span, 0, 1))
    # The cut is an edge, so that no bar has rows of both branches.
    n_below = min(max(round(cut * _BINS), 1), _BINS - 1)
    edge = np.clip(cut + 1e-9 * (place.node.split.test.kind == "at_most"), 1e-9, 1 - 1e-9)
    edges = np.r_[np.linspace(0, edge, n_below + 1), np.linspace(edge, 1, _BINS - n_below + 1)[1:]]
    ends = (f"{low:.6g}", f"{high:.6g}") if variable.kind == "number" else ("least", "greatest")
    return (values - low) / span, edges, [cut], ends


def _by_level(place: Place, variable: Variable, codes: NDArray[np.intp]) -> _Axis:
    """A bin for each level, with those of one branch together."""
    assert place.node.split
    test, present = place.node.split.test, np.unique(codes)
    if test.kind == "levels":
        branches = np.isin(present, test.sides[1]).astype(np.intp)
    elif test.kind == "each_level":
        branches = present
    else:
        branches = (present > test.threshold).astype(np.intp)
    order, count = np.argsort(branches, kind="stable"), len(present)
    shake = np.random.default_rng(0).uniform(0.15, 0.85, len(codes))
    x = (np.argsort(order)[np.searchsorted(present, codes)] + shake) / count
    cuts = (np.flatnonzero(np.diff(branches[order])) + 1) / count
    first, last = (style.shown(variable.levels[present[at]]) for at in order[[0, -1]])
    return (
        x,
        np.linspace(0, 1, count + 1),
        cuts.tolist() if len(cuts) < _BINS else [],
        (first, last),
    )
