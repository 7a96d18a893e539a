"""A boosted model's loss, round by round."""

import numpy as np
from matplotlib.axes import Axes

from treewright._fitted.boost import FittedBoosting
from treewright._plots import marks, style

# A race is shown to twice its best round, or to this one. The rest would squeeze the picture.
_LEAST_ROUNDS_SHOWN = 10


def losses(model: FittedBoosting, *, ax: Axes | None) -> Axes:
    if not len(model.engine.train_curve):
        raise ValueError("an imported model has no record of its loss; see plot_importance")
    ax, engine, tuning = style.canvas(ax), model.engine, model.tuning
    is_judged = engine.validation_curve is not None or tuning is not None
    # Under a metric of its own, the held-out curve cannot share an axis with the loss.
    measure = model.validation_measure if is_judged else model.loss.measure
    note = f"learning rate {model.settings.learning_rate:g}"
    if measure == model.loss.measure:
        marks.curve(ax, engine.train_curve, style.BLUE, "training")
    if (curve := engine.validation_curve) is not None:
        best = engine.best_round
        marks.curve(ax, curve, style.ORANGE, "validation")
        words = f"best: {marks.figure(curve[best - 1])} with {marks.trees(best)}"
        marks.mark(ax, best, curve[best - 1], words)
    elif tuning is not None:
        if tuning.curve and tuning.rounds:
            # The race takes longer steps than the final fit, and in a continued fit starts later.
            own = model.settings.n_trees or engine.n_rounds
            shown = tuning.curve[: max(2 * tuning.rounds, _LEAST_ROUNDS_SHOWN)]
            steps = np.arange(1, len(shown) + 1) * own / tuning.rounds
            label = f"held out ({tuning.held_out})"
            ax.plot(engine.n_rounds - own + steps, shown, c=style.ORANGE, lw=2, label=label)
            note += "; the held-out curve is from the tuning, stretched to the final fit's rounds"
        words = f"chosen: {marks.figure(tuning.loss)} held out, {marks.trees(engine.n_rounds)}"
        marks.mark(ax, engine.n_rounds, tuning.loss, words)
    style.step_axis(ax, "trees")
    style.label_axis(ax, "y", measure)
    style.dress(ax, f"Boosting error for {model.response}", note)
    marks.inner_legend(ax)
    return ax
