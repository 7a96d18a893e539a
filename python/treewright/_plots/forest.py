"""A forest's error as it grows."""

import numpy as np
from matplotlib.axes import Axes

from treewright._fitted.forest import FittedForest
from treewright._plots import marks, style
from treewright._text import numbers


def out_of_bag(forest: FittedForest, *, ax: Axes | None) -> Axes:
    curve = np.asarray(forest.engine.oob_curve, np.float64)
    if not np.isfinite(curve).any():
        raise ValueError(
            "no row was ever out of bag, so there is no error to plot; grow the forest with"
            " more rows, or with a sample_fraction below 1"
        )
    ax = style.canvas(ax)
    marks.curve(ax, curve, style.BLUE, "")
    is_classifier = forest.task == "classification"
    last = f"{curve[-1]:.1%}" if is_classifier else numbers.number(curve[-1])
    marks.mark(ax, len(curve), curve[-1], f"{last} with {marks.trees(len(curve))}")
    style.step_axis(ax, "trees")
    style.label_axis(ax, "y", "misclassification rate" if is_classifier else "mean squared error")
    if is_classifier:
        style.percent_axis(ax, "y")
    note = "each row is judged by the trees that did not see it"
    style.dress(ax, f"Out-of-bag error for {forest.response}", note)
    marks.inner_legend(ax)
    return ax
