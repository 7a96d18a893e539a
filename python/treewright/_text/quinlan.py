"""Quinlan's indented listing: one line for each branch."""

import math

from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._text import numbers
from treewright._text.conditions import branch_condition


def quinlan_lines(tree: FittedTree, places: list[Place]) -> list[str]:
    """A leaf of C4.5 shows the weight that reached it, and after a slash that of other classes."""
    is_c45 = tree.style.listing == "c45"
    indent = "|   " if is_c45 else "|  "
    # Weights so small that two decimals would hide them get significant digits.
    is_tiny = places[0].node.weight < tree.n_rows / 2
    lines = []
    for place in places:
        node = place.node
        line = (
            f"{indent * (place.depth - 1)}{branch_condition(tree, place)}" if place.parent else ""
        )
        if node.split is None:
            line += f": {tree.answer(node)}"
            if is_c45:
                wrong = sum(weight for code, weight in node.class_weights if code != node.value)
                amounts = [node.weight, wrong] if wrong else [node.weight]
                line += f" ({'/'.join(map(numbers.number if is_tiny else _amount, amounts))})"
        if line:
            lines.append(line)
    return lines


def _amount(weight: float) -> str:
    """To two decimals, with a half rounded up whatever the noise of summation."""
    return repr(math.floor(round(weight * 100, 7) + 0.5) / 100)
