"""A boosted model's loss, round by round."""

from matplotlib.axes import Axes

from treewright._fitted.boost import FittedBoosting
from treewright._plots import marks, style


def losses(model: FittedBoosting, *, ax: Axes | None) -> Axes:
    if not len(model.engine.train_curve):
        raise ValueError("an imported model has no record of its loss; see plot_importance")
    ax = style.canvas(ax)
    # Under a metric of its own, the validation curve cannot share an axis with the loss.
    measure = (
        model.loss.measure if model.engine.validation_curve is None else model.validation_measure
    )
    if measure == model.loss.measure:
        marks.curve(ax, model.engine.train_curve, style.BLUE, "training")
    if (curve := model.engine.validation_curve) is not None:
        best = model.engine.best_round
        marks.curve(ax, curve, style.ORANGE, "validation")
        marks.mark(
            ax,
            best,
            curve[best - 1],
            f"best: {marks.figure(curve[best - 1])} with {marks.trees(best)}",
        )
    elif (tuning := model.tuning) and model.validation_measure == measure:
        ax.axhline(
            tuning.loss, color=style.ORANGE, linestyle="--", label=f"held out ({tuning.held_out})"
        )
    style.step_axis(ax, "trees")
    style.label_axis(ax, "y", measure)
    note = f"learning rate {model.settings.learning_rate:g}"
    style.dress(ax, f"Boosting error for {model.response}", note)
    marks.inner_legend(ax)
    return ax
