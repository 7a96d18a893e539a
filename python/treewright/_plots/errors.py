"""Pictures of a model's mistakes: by size, by class, and over the course of the fit."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from treewright._data.values import Floats
from treewright._models.bart import Bart
from treewright._models.base import Model
from treewright._models.boosting import LOSSES, Boosting
from treewright._models.forest import Forest
from treewright._plots import style
from treewright._text import glance, numbers

if TYPE_CHECKING:
    from treewright._evaluation.cross_validation import CrossValidation
    from treewright._evaluation.trial import Trial
    from treewright._evaluation.tune import Attempt

MOST_CLASSES = 30


def cross_validation(result: "CrossValidation", *, ax: Axes | None) -> Axes:
    ax = style.canvas(ax)
    leaves = [row.leaves for row in result.table]
    errors, spreads = np.array([(row.cv_error, row.cv_se) for row in result.table]).T
    least, simplest = result.choice("min"), result.choice("1se")
    lows, highs, is_few = errors - spreads, errors + spreads, len(leaves) <= 15
    if is_few:
        ax.vlines(leaves, lows, highs, color=style.BLUE, alpha=0.3, lw=6)
    else:
        ax.fill_between(leaves, lows, highs, color=style.BLUE, alpha=0.18, lw=0)
    ax.plot(leaves, errors, color=style.BLUE, lw=1.8, marker="o" * is_few, ms=5)
    ax.axhline(
        least.cv_error + least.cv_se,
        color=style.MUTED,
        lw=1,
        dashes=(4, 3),
        label="least error + one standard error",
    )
    _mark(ax, least.leaves, least.cv_error, f"least error: {_leaves(least.leaves)}", ring=True)
    _mark(ax, simplest.leaves, simplest.cv_error, f"smallest within it: {_leaves(simplest.leaves)}")
    style.count_axis(ax, "leaves", leaves)
    _error_axis(ax, result.measure, highs, lows)
    note = f"{result.n_folds} folds; shading is one standard error either way"
    style.dress(ax, f"Cross-validated error for {result._tree.response}", note)
    _inner_legend(ax)
    return ax


def tuning(
    attempts: Sequence["Attempt"],
    best: "Attempt",
    measure: str,
    *,
    ax: Axes | Figure | None,
    shown: "Attempt | None" = None,
    width: float = 7.5,
) -> Axes:
    ax = style.canvas(ax, width)
    ordered = sorted(attempts, key=lambda attempt: (attempt.size, attempt.error))
    sizes, errors = np.array([(attempt.size, attempt.error) for attempt in ordered]).T
    # The line joins the best model of each size.
    distinct, first = np.unique(sizes, return_index=True)
    ax.plot(distinct, errors[first], color=style.BLUE, lw=1.2, alpha=0.4)
    ax.plot(sizes, errors, "o", color=style.BLUE, ms=6.5, mec="white", mew=0.6)
    _mark(ax, best.size, best.error, f"best: {_leaves(best.size)}")
    if shown:
        _mark(ax, shown.size, shown.error, f"shown: {_leaves(shown.size)}", ring=True)
    style.count_axis(ax, "leaves", distinct.tolist())
    _error_axis(ax, measure, errors, errors)
    settings = ", ".join(f"{name}={value!r}" for name, value in best.settings.items())
    style.dress(ax, "Quiz error against size", settings and f"best with {settings}")
    _inner_legend(ax)
    return ax


def confusion(trial: "Trial", *, ax: Axes | Figure | None) -> Axes:
    assert trial.confusion is not None and trial.labels and trial.error_rate is not None
    totals = trial.confusion.sum(axis=0)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    counts, labels = trial.confusion[np.ix_(kept, kept)], [trial.labels[at] for at in kept]
    cell = max(0.08 * len(f"{counts.max():,}") + 0.08, min(0.8, 4.5 / len(kept)), 0.3)
    names = 0.075 * min(36, max(len(str(label)) for label in labels))
    side = max(cell * len(kept), 3.2)
    ax = style.canvas(ax, side + 1.2 + names, side + 1.6 + 0.55 * names * (names > cell))
    # The square root keeps a few mistakes visible beside many right answers.
    strength = 0.9 * np.sqrt(counts / np.maximum(totals[kept], 1))[..., None]
    hues = np.where(np.eye(len(kept))[..., None], to_rgb(style.BLUE), to_rgb(style.RED))
    fills = np.where(counts[..., None], 1 - strength * (1 - hues), 0.965)
    edges = np.arange(len(kept) + 1) - 0.5
    ax.pcolormesh(edges, edges, fills, edgecolors="white", linewidth=1.5)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(kept) <= 10:
            colour = style.ink_on(fills[row, column]) if count else glance.OTHER
            size = 11 if len(kept) <= 10 else 8.5
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    ax.set_ylim(edges[-1], edges[0])
    for side_name, words in (("x", "truth"), ("y", "prediction")):
        style.name_ticks(ax, side_name, labels)
        style.label_axis(ax, side_name, words)
    note = f"{trial.misclassified:,} of {trial.n:,} misclassified ({trial.error_rate:.1%})"
    if len(kept) < len(totals):
        note += f"; the {len(kept)} commonest of {len(totals):,} classes"
    style.dress(ax, "Confusion matrix", note, grid=None)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def fit_course(model: Model[Any], *, ax: Axes | None) -> Axes:
    if isinstance(model, Bart):
        return _trace(model, style.canvas(ax))
    if isinstance(model, Boosting):
        return _losses(model, style.canvas(ax))
    assert isinstance(model, Forest)
    return _out_of_bag(model, ax)


def _out_of_bag(forest: Forest, ax: Axes | None) -> Axes:
    curve = np.asarray(forest.oob_curve, np.float64)
    if not np.isfinite(curve).any():
        raise ValueError(
            "no row was ever out of bag, so there is no error to plot; grow the forest with"
            " more rows, or with a sample_fraction below 1"
        )
    ax = style.canvas(ax)
    _curve(ax, curve, style.BLUE, "")
    is_classifier = forest.task == "classification"
    last = f"{curve[-1]:.1%}" if is_classifier else numbers.number(curve[-1])
    _mark(ax, len(curve), curve[-1], f"{last} with {_trees(len(curve))}")
    style.step_axis(ax, "trees")
    style.label_axis(ax, "y", "misclassification rate" if is_classifier else "mean squared error")
    if is_classifier:
        style.percent_axis(ax, "y")
    note = "each row is judged by the trees that did not see it"
    style.dress(ax, f"Out-of-bag error for {forest.response}", note)
    _inner_legend(ax)
    return ax


def _losses(model: Boosting, ax: Axes) -> Axes:
    _curve(ax, model.train_curve, style.BLUE, "training")
    if (curve := model.validation_curve) is not None:
        best = model.best_n_trees
        _curve(ax, curve, style.ORANGE, "validation")
        _mark(
            ax,
            best,
            curve[best - 1],
            f"best: {numbers.number(curve[best - 1])} with {_trees(best)}",
        )
    style.step_axis(ax, "trees")
    style.label_axis(ax, "y", LOSSES[model._engine.loss][0])
    note = f"learning rate {model.settings['learning_rate']:g}"
    style.dress(ax, f"Boosting error for {model.response}", note)
    _inner_legend(ax)
    return ax


def _trace(model: Bart, ax: Axes) -> Axes:
    lines = []
    for chain, colour in zip(model.trace, cycle(glance.PALETTE)):
        lines += ax.plot(
            np.arange(1, len(chain) + 1),
            chain,
            color=colour,
            lw=0.8,
            alpha=0.8,
            marker="." if len(chain) < 30 else "",
        )
    if 1 < len(lines) <= len(glance.PALETTE):
        style.legend(ax, lines, [f"chain {index + 1}" for index in range(len(lines))])
    style.step_axis(ax, "draw after burn-in")
    style.label_axis(ax, "y", "sigma" if model.task == "regression" else "log-likelihood")
    summary = model.summary()
    note = f"R-hat {summary.r_hat:.2f}; effective sample size {summary.effective_size:.0f}"
    style.dress(ax, f"BART trace for {model.response}", "" if np.isnan(summary.r_hat) else note)
    return ax


def _leaves(count: int) -> str:
    return glance.counted(count, "leaf", "leaves")


def _trees(count: int) -> str:
    return glance.counted(count, "tree", "trees")


def _curve(ax: Axes, values: Floats, colour: str, label: str) -> None:
    marker = "o" if len(values) <= 20 else ""
    ax.plot(np.arange(1, len(values) + 1), values, color=colour, lw=2, marker=marker, label=label)


def _mark(ax: Axes, x: float, y: float, label: str, *, ring: bool = False) -> None:
    if ring:
        ax.plot(x, y, "o", ms=14, mfc="none", mec=style.INK, mew=1.3, label=label, zorder=5)
    else:
        ax.plot(x, y, "o", ms=9, color=style.RED, mec="white", label=label, zorder=4)


def _error_axis(ax: Axes, measure: str, highs: Floats, lows: Floats) -> None:
    """Logarithmic if the worst models would flatten the differences among the good ones."""
    is_wide = 0 < 8 * lows.min() < highs.max()
    style.label_axis(ax, "y", measure + " (log scale)" * bool(is_wide))
    ax.margins(0.06, 0.1)
    if is_wide:
        ax.set_yscale("log")
        steps = (1, 2, 5) if highs.max() < 3000 * lows.min() else (1,)
        ax.yaxis.set_major_locator(ticker.LogLocator(subs=steps))
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        ax.yaxis.set_major_formatter("{x:g}")
    if measure == "misclassification rate":
        style.percent_axis(ax, "y")


def _inner_legend(ax: Axes) -> None:
    # The frame keeps the legend's marks from being read as data.
    ax.legend(loc="best", fontsize=9.5, labelspacing=0.8, borderpad=0.7, edgecolor=style.RULE)
