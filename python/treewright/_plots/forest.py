"""A forest's error as it grows."""

import numpy as np
from matplotlib.axes import Axes

from treewright._data.values import Floats
from treewright._fitted.forest import FittedForest
from treewright._plots import marks, style


def errors(forest: FittedForest, test_curve: Floats | None, *, ax: Axes | None) -> Axes:
    curve = np.asarray(forest.engine.oob_curve, np.float64)
    has_out_of_bag = bool(np.isfinite(curve).any())
    if not has_out_of_bag and test_curve is None:
        raise ValueError(
            "no row was ever out of bag, so there is no error to plot; pass test rows as data, or"
            " grow the forest with more rows or with a sample_fraction below 1"
        )
    ax = style.canvas(ax)
    is_classifier = forest.task == "classification"

    def final(values: Floats) -> str:
        last = f"{values[-1]:.1%}" if is_classifier else marks.figure(values[-1])
        return f"{last} with {marks.trees(len(values))}"

    if test_curve is None:
        marks.curve(ax, curve, style.BLUE, "")
        marks.mark(ax, len(curve), curve[-1], final(curve))
        title, note = "Out-of-bag error", "each row is judged by the trees that did not see it"
    else:
        if has_out_of_bag:
            marks.curve(ax, curve, style.BLUE, f"out of bag: {final(curve)}")
        marks.curve(ax, test_curve, style.RED, f"test: {final(test_curve)}")
        title, note = "Test error", "the forest's error as its trees are added"
    style.step_axis(ax, "trees")
    style.label_axis(ax, "y", "misclassification rate" if is_classifier else forest.error.words)
    if is_classifier:
        style.percent_axis(ax, "y")
    style.dress(ax, f"{title} for {forest.response}", note)
    marks.inner_legend(ax)
    return ax
