"""Pictures of a model's answers beside the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from treewright._data.values import Floats, Mask
from treewright._plots import marks, style
from treewright._results.outcomes import Outcomes, RiskGroups, even_groups
from treewright._statistics.survival import kaplan_meier
from treewright._text import node_display

MAX_CLASSES = 30
MAX_POINTS = 5000
_N_BINS = 10


def confusion(outcomes: Outcomes, *, ax: Axes | None) -> Axes:
    totals = np.bincount(outcomes.truth, outcomes.weights, len(outcomes.labels))
    kept = np.sort(np.argsort(-totals, kind="stable")[:MAX_CLASSES])
    counts, labels = outcomes.confusion(kept), [outcomes.labels[at] for at in kept]

    def amount(weight: float) -> str:
        return f"{weight:,.0f}" if weight >= 100 or weight == int(weight) else f"{weight:.3g}"

    cell = max(0.08 * len(amount(counts.max())) + 0.08, min(0.8, 4.5 / len(kept)), 0.3)
    names = 0.075 * min(36, max(len(str(label)) for label in labels))
    side = max(cell * len(kept), 3.2)
    ax = style.canvas(ax, side + 1.2 + names, side + 1.6 + 0.55 * names * (names > cell))
    # The square root keeps a few mistakes visible beside many right answers.
    strength = 0.9 * np.sqrt(counts / np.where(totals[kept], totals[kept], 1))[..., None]
    hues = np.where(np.eye(len(kept))[..., None], to_rgb(style.BLUE), to_rgb(style.RED))
    fills = np.where(counts[..., None], 1 - strength * (1 - hues), 0.965)
    edges = np.arange(len(kept) + 1) - 0.5
    ax.pcolormesh(edges, edges, fills, edgecolors="white", linewidth=1.5)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(kept) <= 10:
            colour = style.ink_on(fills[row, column]) if count else node_display.OTHER
            size = 11 if len(kept) <= 10 else 8.5
            ax.text(column, row, amount(count), ha="center", va="center", color=colour, size=size)
    ax.set_ylim(edges[-1], edges[0])
    for side_name, words in (("x", "truth"), ("y", "prediction")):
        style.name_ticks(ax, side_name, labels)
        style.label_axis(ax, side_name, words)
    wrong, total = outcomes.weights[outcomes.predictions != outcomes.truth].sum(), totals.sum()
    note = f"{amount(wrong)} of {amount(total)} misclassified ({wrong / total:.1%})"
    note += ", by weight" * outcomes.is_weighted
    note += f", {_rule(outcomes)}" * (outcomes.threshold is not None)
    if len(kept) < len(totals):
        note += f"; the {len(kept)} commonest of {len(totals):,} classes"
    style.dress(ax, "Confusion matrix", note, grid=None)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def roc(
    outcomes: Outcomes, specificity: Floats, sensitivity: Floats, auc: float, *, ax: Axes | None
) -> Axes:
    ax = style.canvas(ax, 5.6, 5.4)
    ax.plot(np.r_[0, 1 - specificity], np.r_[0, sensitivity], color=style.BLUE, lw=2.2)
    _reference(ax, [0, 1], [0, 1], "chance")
    is_positive, is_called = _calls(outcomes)
    x, y = (_share(outcomes, is_called, rows) for rows in (~is_positive, is_positive))
    marks.mark(ax, x, y, _rule(outcomes))
    _finish(ax, outcomes, "ROC curve", "1 - specificity", "sensitivity", f"AUC {auc:.3f}")
    return ax


def precision_recall(
    outcomes: Outcomes, recall: Floats, precision: Floats, average: float, *, ax: Axes | None
) -> Axes:
    ax = style.canvas(ax, 5.6, 5.4)
    steps = np.r_[0, recall], np.r_[precision[0], precision]
    ax.plot(*steps, color=style.BLUE, lw=2.2, drawstyle="steps-pre")
    _reference(ax, [0, 1], [precision[-1]] * 2, "chance")
    is_positive, is_called = _calls(outcomes)
    if is_called.any():
        x, y = _share(outcomes, is_called, is_positive), _share(outcomes, is_positive, is_called)
        marks.mark(ax, x, y, _rule(outcomes))
    ax.set_ylim(-0.03, 1.03)
    note = f"average precision {average:.3f}"
    _finish(ax, outcomes, "Precision and recall", "recall (sensitivity)", "precision", note)
    return ax


def lift(outcomes: Outcomes, called: Floats, found: Floats, *, ax: Axes | None) -> Axes:
    """Down to each threshold, `called` is the share of all rows and `found` of positive ones."""

    def found_in(depths: Any) -> Any:
        # Rows of one probability come in no order, so each has its share of their positives.
        return np.interp(depths, np.r_[0, called], np.r_[0, found])

    ax, depths = style.canvas(ax, 5.6, 5.4), np.linspace(0.01, 1, 100)
    ax.plot(depths, found_in(depths) / depths, color=style.BLUE, lw=2.2)
    _reference(ax, [0, 1], [1, 1], "chance")
    is_positive, is_called = _calls(outcomes)
    if is_called.any():
        depth = float(np.average(is_called, weights=outcomes.weights))
        marks.mark(ax, depth, _share(outcomes, is_called, is_positive) / depth, _rule(outcomes))
    ax.set_ylim(bottom=0)
    note = f"the likeliest tenth of the rows holds {found_in(0.1):.0%} of the positives"
    x, y = "share of the rows, likeliest first", "positive rate, over that of all rows"
    _finish(ax, outcomes, "Lift", x, y, note)
    ax.yaxis.set_major_formatter("{x:g}×")
    return ax


def calibration(outcomes: Outcomes, *, ax: Axes | None) -> Axes:
    assert outcomes.chances is not None
    ax = style.canvas(ax, 5.6, 5.4)
    is_positive, _ = _calls(outcomes)
    predicted, observed = _binned(outcomes.chances, is_positive.astype(float), outcomes.weights)
    ax.plot(predicted, observed, "o-", color=style.BLUE, lw=1.8, ms=7, mec="white")
    top = min(1, 1.05 * max(predicted.max(), observed.max()))
    _reference(ax, [0, top], [0, top], "calibrated")
    note = f"{node_display.counted(len(predicted), 'bin', 'bins')} by probability"
    _finish(ax, outcomes, "Calibration", "mean predicted probability", "observed share", note)
    return ax


def mean_calibration(outcomes: Outcomes, *, ax: Axes | None) -> Axes:
    ax = style.canvas(ax, 5.6, 5.4)
    predicted, observed = _binned(outcomes.predictions, outcomes.truth, outcomes.weights)
    ax.plot(predicted, observed, "o-", color=style.BLUE, lw=1.8, ms=7, mec="white")
    ends = [float(end(np.r_[predicted, observed])) for end in (np.min, np.max)]
    _reference(ax, ends, ends, "calibrated")
    style.label_axis(ax, "x", f"mean predicted {_quantity(outcomes)}")
    style.label_axis(ax, "y", f"observed {_quantity(outcomes)}")
    note = f"{node_display.counted(len(predicted), 'bin', 'bins')} by prediction"
    style.dress(
        ax, f"Calibration for {outcomes.response}", note + "; weighted" * outcomes.is_weighted
    )
    marks.inner_legend(ax)
    return ax


def survival_calibration(outcomes: Outcomes, groups: RiskGroups, *, ax: Axes | None) -> Axes:
    ax, count = style.canvas(ax), len(groups.predicted)
    for group, predicted in enumerate(groups.predicted):
        rows = groups.of_row == group
        times, events = outcomes.truth["time"][rows], outcomes.truth["event"][rows]
        curve = kaplan_meier(times, events, outcomes.weights[rows])
        steps = np.r_[0, curve.times, times.max()]
        colour = style.MEANS(0.15 + 0.85 * group / max(1, count - 1))
        inner = "middle" if count == 3 else "low" if group < count / 2 else "high"
        rank = {0: "lowest", count - 1: "highest"}.get(group, inner) + " risk, "
        label = rank * (count > 1) + node_display.counted(len(times), "row", "rows")
        ax.step(steps, curve.at(steps), where="post", color=colour, lw=2, label=label)
        ax.plot(groups.times, predicted, color=colour, lw=1.4, dashes=(4, 3))
    ax.set_ylim(-0.03, 1.03)
    style.percent_axis(ax, "y")
    style.label_axis(ax, "x", outcomes.response)
    style.label_axis(ax, "y", "without an event")
    note = "solid is Kaplan–Meier, and dashed the mean prediction"
    style.dress(ax, "Survival by predicted risk", note + "; weighted" * outcomes.is_weighted)
    marks.inner_legend(ax)
    return ax


def residuals(outcomes: Outcomes, *, ax: Axes | None) -> Axes:
    ax, predicted, weights = style.canvas(ax), outcomes.predictions, outcomes.weights
    misses = outcomes.truth - predicted
    rows = np.random.default_rng(0).permutation(len(misses))[:MAX_POINTS]
    areas = 14 * np.clip(weights[rows] / weights.mean(), 0.15, 12)
    alpha = 0.6 if len(rows) < 300 else 0.3
    ax.scatter(predicted[rows], misses[rows], areas, style.BLUE, alpha=alpha, linewidths=0)
    ax.axhline(0, color=style.MUTED, lw=1, dashes=(4, 3))
    means = _binned(predicted, misses, weights)
    ax.plot(*means, "o-", color=style.ORANGE, lw=2, mec="white", label="mean residual")
    style.label_axis(ax, "x", f"predicted {_quantity(outcomes)}")
    style.label_axis(ax, "y", "truth - prediction")
    sample = f"a sample of {MAX_POINTS:,} from " * (len(rows) < len(misses))
    note = sample + node_display.counted(len(misses), "row", "rows")
    note += (
        "; area shows exposure"
        if outcomes.has_exposure
        else "; area shows weight" * outcomes.is_weighted
    )
    style.dress(ax, f"Residuals of {outcomes.response}", note)
    marks.inner_legend(ax)
    return ax


def _binned(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The means in bins of `x` that weigh about the same. Equal values share a bin."""
    bins = even_groups(x, weights, _N_BINS)
    totals = np.bincount(bins, weights)
    return np.bincount(bins, weights * x) / totals, np.bincount(bins, weights * y) / totals


def _quantity(outcomes: Outcomes) -> str:
    return outcomes.response + " per unit of exposure" * outcomes.has_exposure


def _rule(outcomes: Outcomes) -> str:
    threshold = outcomes.threshold
    return "the answers given" if threshold is None else f"at a threshold of {threshold:.3g}"


def _calls(outcomes: Outcomes) -> tuple[Mask, Mask]:
    """Which rows are positive, and which are called so."""
    return outcomes.truth == outcomes.positive, outcomes.predictions == outcomes.positive


def _share(outcomes: Outcomes, rows: Mask, among: Mask) -> float:
    return float(np.average(rows[among], weights=outcomes.weights[among]))


def _reference(ax: Axes, x: list[float], y: list[float], label: str) -> None:
    ax.plot(x, y, color=style.MUTED, lw=1, dashes=(4, 3), label=label, zorder=1)


def _finish(ax: Axes, outcomes: Outcomes, title: str, x: str, y: str, note: str) -> None:
    for side, words in (("x", x), ("y", y)):
        style.label_axis(ax, side, words)
        style.percent_axis(ax, side)
    note += f"; the positive class is {style.shown(outcomes.labels[outcomes.positive])}"
    style.dress(ax, f"{title} for {outcomes.response}", note + "; weighted" * outcomes.is_weighted)
    marks.inner_legend(ax)
