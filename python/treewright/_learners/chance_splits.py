"""A warning of splits that a factor may have won by its many ways to divide the rows."""

import math

from treewright import _checks, _core
from treewright._data.values import Floats
from treewright._fitted.tree import FittedTree
from treewright._text.node_display import children

# With fewer levels, a factor has about the chances that a number has.
_MANY_LEVELS = 12
# Any split of a small node may be chance, and pruning is the cure for those.
_MIN_SHARE_OF_ROWS = 0.05


def warn_of_chance(tree: FittedTree, weights: Floats | None) -> None:
    if all((levels or 0) < _MANY_LEVELS for levels in tree.schema.levels):
        return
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
        if node.counts and (tree.schema.exposure or tree.schema.event):
            # The deviance of rare events falls well short of their variance.
            statistic *= min(1, node.deviance / node.weight)
        if statistic < _within_chance(n_levels, len(node.class_weights)):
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


def _within_chance(n_levels: int, n_classes: int) -> float:
    """No division of the levels explains more than the first axis of their table does.

    For noise, the root of that χ² is near this sum of roots (Davidson and Szarek 2001), and 1.5
    is about two standard deviations.
    """
    return (math.sqrt(n_levels - 1) + math.sqrt(max(n_classes - 2, 0)) + 1.5) ** 2
