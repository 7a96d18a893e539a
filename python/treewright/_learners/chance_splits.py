"""A warning of splits that a factor may have won by its many ways to divide the rows."""

import math

import numpy as np

from treewright import _checks, _core
from treewright._data.response import ResponseKind
from treewright._data.training import Training
from treewright._fitted.tree import FittedTree
from treewright._text.node_display import children

# With fewer levels, a factor has about the chances that a number has.
_MANY_LEVELS = 12
# Any split of a small node may be chance, and pruning is the cure for those.
_MIN_SHARE_OF_ROWS = 0.05
# In standard deviations. The tree took the cut that gained most, so noise must seldom pass.
_MARGIN = 4


def warn_of_chance(tree: FittedTree, training: Training) -> None:
    if max(filter(None, tree.schema.levels), default=0) < _MANY_LEVELS:
        return
    weights, skewness = training.weights, _skewness(training)
    # Kish's effective share of the rows.
    efficiency = 1.0 if weights is None else weights.mean() ** 2 / (weights**2).mean()
    places = [next(tree.walk())]
    for place in places:
        node, split = place.node, place.node.split
        if split is None or node.rows < _MIN_SHARE_OF_ROWS * tree.n_rows:
            continue
        below = children(tree, place)
        places += below
        n_levels = sum(map(len, split.test.sides))
        if n_levels < _MANY_LEVELS:
            continue
        statistic = efficiency * node.rows * _explained(node, [child.node for child in below])
        if node.counts and tree.schema.kind is not ResponseKind.NUMBER:
            # The deviance of rare events falls well short of their variance.
            statistic *= min(1, node.deviance / node.weight)
        by_chance = _core.gain_by_chance(
            [len(split.test.sides[0]), n_levels],
            [below[0].node.rows, node.rows],
            skewness * math.sqrt(tree.n_rows / node.rows),
            axes=max(len(node.class_weights) - 1, 1),
            margin=_MARGIN,
        )
        if statistic < by_chance:
            _checks.warn(
                f"chance may explain the split on {tree.schema.names[split.test.column]!r} at node"
                f" {place.number}: noise with {n_levels:,} levels could divide its {node.rows:,}"
                " rows as well; group the levels, leave it out, or prune by cross_validate",
            )
            return


def _explained(node: _core.Node, parts: list[_core.Node]) -> float:
    """The share of the deviance that lies between the parts, or Pearson's χ² for each row."""
    if node.counts:
        return 1 - sum(part.deviance for part in parts) / node.deviance
    if not node.class_weights:
        return sum(part.weight * (part.value - node.value) ** 2 for part in parts) / node.deviance
    totals = dict(node.class_weights)
    cells = ((part, *cell) for part in parts for cell in part.class_weights)
    return sum(weight / part.weight * weight / totals[code] for part, code, weight in cells) - 1


def _skewness(training: Training) -> float:
    """Of the sum of the root's residuals, from their kurtosis. Of classes, the rarest counts."""
    response = training.response if training.events is None else training.events
    if training.n_classes:
        classes, counts = np.unique(response, return_counts=True)
        response = response == classes[counts.argmin()]
    exposure = np.ones(len(response)) if training.exposure is None else training.exposure
    residuals = response - exposure * response.sum() / exposure.sum()
    squares = (residuals * (1 if training.weights is None else training.weights)) ** 2
    shares = squares / (squares.sum() or 1)
    return math.sqrt(max(np.square(shares).sum() - 3 / len(shares), 0))
