"""Every numeric test as one comparison, `x <= edge`, of the column as the user holds it."""

import math

import numpy as np

from treewright import _core
from treewright._data.values import Floats, Numbers
from treewright._data.variable import Variable

_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


def edge(test: _core.Test) -> float:
    """The greatest number that takes the first branch, or the second if the test is flipped."""
    match test.kind:
        case "below":
            return math.nextafter(test.threshold, -math.inf)
        case "at_most":
            return test.threshold
        case _:
            return math.inf


def untransformed(variable: Variable, edges: Floats) -> Floats:
    """Edges of `log(x)` or `sqrt(x)` as edges of `x`.

    Another system's logarithm may round differently from ours, so it is given none to take.
    """
    if variable.transform not in ("log", "sqrt"):
        return edges
    # Doubles from zero upwards are in the order of their bits.
    low = np.full(len(edges), -1, np.int64)
    high = np.full(len(edges), _INFINITY_BITS + 1, np.int64)
    while (high - low > 1).any():
        middle = (low + (high - low) // 2).clip(0)
        is_low = variable.code(Numbers(middle.view(np.float64))) <= edges
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return np.where(low < 0, -np.inf, low.view(np.float64))
