"""The curves, marked points and legend of a chart of errors."""

import numpy as np
from matplotlib.axes import Axes

from treewright._data.values import Floats
from treewright._plots import style
from treewright._text import node_display, numbers


def trees(count: int) -> str:
    return node_display.counted(count, "tree", "trees")


def figure(value: float) -> str:
    """A loss to four digits, short however large it is."""
    is_large = 10_000 <= abs(value) < 1e15
    return style.PlainNumbers()(numbers.signif(value, 4)) if is_large else numbers.number(value)


def curve(ax: Axes, values: Floats, colour: str, label: str) -> None:
    marker = "o" if len(values) <= 20 else ""
    ax.plot(np.arange(1, len(values) + 1), values, color=colour, lw=2, marker=marker, label=label)


def mark(ax: Axes, x: float, y: float, label: str, *, ring: bool = False) -> None:
    if ring:
        ax.plot(x, y, "o", ms=14, mfc="none", mec=style.INK, mew=1.3, label=label, zorder=5)
    else:
        ax.plot(x, y, "o", ms=9, color=style.RED, mec="white", label=label, zorder=4)


def inner_legend(ax: Axes) -> None:
    # The frame keeps the legend's marks from being read as data.
    ax.legend(loc="best", fontsize=9.5, labelspacing=0.8, borderpad=0.7, edgecolor=style.RULE)
