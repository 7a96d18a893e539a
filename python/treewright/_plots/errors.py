"""Pictures of a model's mistakes: by size and by class."""

from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from treewright._data.values import Floats, Level
from treewright._fitted.candidates import Attempt, Candidate
from treewright._plots import marks, style
from treewright._text import node_display

MAX_CLASSES = 30


def cross_validation(
    table: Sequence[Candidate],
    least: Candidate,
    simplest: Candidate,
    *,
    measure: str,
    n_folds: int,
    response: str,
    ax: Axes | None,
) -> Axes:
    ax = style.canvas(ax)
    leaves = [row.leaves for row in table]
    errors, spreads = np.array([(row.cv_error, row.cv_se) for row in table]).T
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
    marks.mark(ax, least.leaves, least.cv_error, f"least error: {_leaves(least.leaves)}", ring=True)
    marks.mark(
        ax, simplest.leaves, simplest.cv_error, f"smallest within it: {_leaves(simplest.leaves)}"
    )
    style.count_axis(ax, "leaves", leaves)
    _error_axis(ax, measure, highs, lows)
    note = f"{n_folds} folds; shading is one standard error either way"
    style.dress(ax, f"Cross-validated error for {response}", note)
    marks.inner_legend(ax)
    return ax


def tuning(
    attempts: Sequence[Attempt],
    best: Attempt,
    measure: str,
    *,
    ax: Axes | Figure | None,
    shown: Attempt | None = None,
    width: float = 7.5,
) -> Axes:
    ax = style.canvas(ax, width)
    ordered = sorted(attempts, key=lambda attempt: (attempt.size, attempt.error))
    sizes, errors = np.array([(attempt.size, attempt.error) for attempt in ordered]).T
    # The line joins the best model of each size.
    distinct, first = np.unique(sizes, return_index=True)
    ax.plot(distinct, errors[first], color=style.BLUE, lw=1.2, alpha=0.4)
    ax.plot(sizes, errors, "o", color=style.BLUE, ms=6.5, mec="white", mew=0.6)
    marks.mark(ax, best.size, best.error, f"best: {_leaves(best.size)}")
    if shown:
        marks.mark(ax, shown.size, shown.error, f"shown: {_leaves(shown.size)}", ring=True)
    style.count_axis(ax, "leaves", distinct.tolist())
    _error_axis(ax, measure, errors, errors)
    settings = ", ".join(f"{name}={value!r}" for name, value in best.settings.items())
    style.dress(ax, "Quiz error against size", settings and f"best with {settings}")
    marks.inner_legend(ax)
    return ax


def confusion(
    matrix: NDArray[np.int64], classes: Sequence[Level], *, ax: Axes | Figure | None
) -> Axes:
    totals = matrix.sum(axis=0)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MAX_CLASSES])
    counts, labels = matrix[np.ix_(kept, kept)], [classes[at] for at in kept]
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
            colour = style.ink_on(fills[row, column]) if count else node_display.OTHER
            size = 11 if len(kept) <= 10 else 8.5
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    ax.set_ylim(edges[-1], edges[0])
    for side_name, words in (("x", "truth"), ("y", "prediction")):
        style.name_ticks(ax, side_name, labels)
        style.label_axis(ax, side_name, words)
    n_rows, n_wrong = int(matrix.sum()), int(matrix.sum() - matrix.trace())
    note = f"{n_wrong:,} of {n_rows:,} misclassified ({n_wrong / n_rows:.1%})"
    if len(kept) < len(totals):
        note += f"; the {len(kept)} commonest of {len(totals):,} classes"
    style.dress(ax, "Confusion matrix", note, grid=None)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def _leaves(count: int) -> str:
    return node_display.counted(count, "leaf", "leaves")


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
