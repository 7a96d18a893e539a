"""The course of BART's chains."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from treewright._fitted.bart import FittedBart
from treewright._plots import style
from treewright._text import node_display
from treewright._text.bart_summary import summarise


def trace(model: FittedBart, *, ax: Axes | None) -> Axes:
    ax = style.canvas(ax)
    lines = []
    for chain, colour in zip(model.engine.trace(), cycle(node_display.PALETTE)):
        lines += ax.plot(
            np.arange(1, len(chain) + 1),
            chain,
            color=colour,
            lw=0.8,
            alpha=0.8,
            marker="." if len(chain) < 30 else "",
        )
    if 1 < len(lines) <= len(node_display.PALETTE):
        style.legend(ax, lines, [f"chain {index + 1}" for index in range(len(lines))])
    style.step_axis(ax, "draw after burn-in")
    style.label_axis(ax, "y", "sigma" if model.task == "regression" else "log-likelihood")
    summary = summarise(model)
    note = f"R-hat {summary.r_hat:.2f}; effective sample size {summary.effective_size:.0f}"
    style.dress(ax, f"BART trace for {model.response}", "" if np.isnan(summary.r_hat) else note)
    return ax
