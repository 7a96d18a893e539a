"""Pictures of a model's mistakes: by size and by settings."""

from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from treewright._data.values import Floats
from treewright._plots import marks, style
from treewright._results.candidates import Attempt, Candidate
from treewright._text import node_display
from treewright._text.report import brief

MAX_LINES = 6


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
    judge: str = "Quiz",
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
    settings = _settings(best)
    style.dress(ax, f"{judge} error against size", settings and f"best with {settings}")
    marks.inner_legend(ax)
    return ax


def by_settings(
    attempts: Sequence[Attempt], best: Attempt, measure: str, *, ax: Axes | None, judge: str
) -> Axes:
    """The setting with the most values runs along the axis, with a line for each of the rest's."""
    texts = {name: [brief(each.settings[name]) for each in attempts] for name in best.settings}
    across = max(texts, key=lambda name: len(set(texts[name])))
    others = [name for name in texts if name != across and len(set(texts[name])) > 1]
    values, ticks = [each.settings[across] for each in attempts], list(dict.fromkeys(texts[across]))
    is_numeric = all(type(value) in (int, float) for value in values)
    x = np.array(values if is_numeric else [ticks.index(text) for text in texts[across]], float)
    errors = np.array([each.error for each in attempts])
    lines: dict[str, list[int]] = {}
    for at in np.argsort(x, kind="stable").tolist():
        lines.setdefault("\n".join(f"{name}={texts[name][at]}" for name in others), []).append(at)
    ranked = sorted(lines, key=lambda label: np.fmin.reduce(errors[lines[label]]))[:MAX_LINES]
    named = [label for label in lines if label in ranked]

    ax = style.canvas(ax, 7.5 + 1.8 * bool(others), 4.4 + 1.4 * (len(others) > 1))
    for label, rows in lines.items():
        if label not in named:
            ax.plot(x[rows], errors[rows], color=style.RULE, lw=0.8, marker=".")
    handles = []
    for label, colour in zip(named, node_display.PALETTE, strict=False):
        rows = lines[label]
        handles += ax.plot(x[rows], errors[rows], "o-", color=colour, lw=1.8, mec="white", ms=7)
        if best.se is not None:
            spreads = np.array([attempts[at].se for at in rows], float)
            lows, highs = errors[rows] - spreads, errors[rows] + spreads
            ax.vlines(x[rows], lows, highs, color=colour, alpha=0.25, lw=5)
    chosen = next(at for at, each in enumerate(attempts) if each is best)
    marks.mark(ax, x[chosen], best.error, "best", ring=True)
    if others:
        style.legend(ax, handles, named)
    _error_axis(ax, measure, errors, errors)
    if is_numeric:
        _setting_axis(ax, np.unique(x))
    else:
        style.name_ticks(ax, "x", ticks)
    style.label_axis(ax, "x", across)
    notes = [f"the ring marks the best: {_settings(best)}"]
    notes += ["shading is one standard error either way"] * (best.se is not None)
    notes += [f"the {len(named)} best of {len(lines):,} lines are named"] * (
        len(named) < len(lines)
    )
    style.dress(ax, f"{judge} error against {across}", "; ".join(notes))
    return ax


def _setting_axis(ax: Axes, values: Floats) -> None:
    """Marks the values that were tried, if they lie far enough apart."""
    is_wide = 0 < 8 * values[0] < values[-1]
    if is_wide:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    positions = np.log(values) if is_wide else values
    if (np.diff(positions) >= 0.1 * np.ptp(positions)).all():
        ax.xaxis.set_major_locator(ticker.FixedLocator(values.tolist()))
    ax.xaxis.set_major_formatter("{x:,.6g}")


def _settings(attempt: Attempt) -> str:
    return ", ".join(f"{name}={brief(value)}" for name, value in attempt.settings.items())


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
        ax.yaxis.set_major_formatter(style.PlainNumbers())
    if measure.startswith("misclassification rate"):
        style.percent_axis(ax, "y")
