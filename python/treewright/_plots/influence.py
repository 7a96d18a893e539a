"""Which predictors matter to a model, and how."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from treewright import _checks
from treewright._data.response import ResponseKind
from treewright._data.values import Floats
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree
from treewright._plots import style
from treewright._results.dependence import BAND_LEVEL, MAX_ROWS, Axis, Dependence
from treewright._text import node_display

_MAX_LEVELS = 30


def importance(
    scores: dict[str, float], measure: str, response: str, *, ax: Axes | None, top: int
) -> Axes:
    top = _checks.whole("top", top, 1)
    top = min(top, style.rows_that_fit(ax)) if isinstance(ax, Axes) else top
    names, values = list(scores)[:top], np.array(list(scores.values())[:top])
    # If no predictor helps, the one that harms most sets the scale.
    unit = values[0] if values[0] > 0 else -values[-1]
    values = 100 * (values / (unit or 1))
    ax = _rows_canvas(ax, names)
    bars = ax.barh(range(len(names)), values, 0.66, color=style.BLUE)
    texts = [f"{round(value, 1) + 0:.{0 if abs(value) >= 10 else 1}f}" for value in values]
    ax.bar_label(bars, texts, padding=4, fontsize=9, color=style.MUTED)
    low, high = min(values[-1], 0), max(values[0], 0)
    room = 0.08 * (high - low) or 100
    ax.set_xlim(low and low - 1.4 * room, high + room)
    style.label_axis(ax, "x", f"{measure}, with the largest as 100")
    notes = [f"a bar of 100 stands for {node_display.figure(unit)}"] * bool(unit)
    notes += [f"the top {len(names):,} of {len(scores):,} predictors"] * (len(names) < len(scores))
    style.dress(ax, f"Importance for {response}", "; ".join(notes), grid="x")
    style.name_rows(ax, names)
    ax.tick_params(axis="y", length=0)
    return ax


def _rows_canvas(ax: Axes | None, names: list[str]) -> Axes:
    longest = max(map(len, names))
    height = 1.4 + len(names) * (0.28 if longest <= 36 else 0.38)
    return style.canvas(ax, 6.5 + 0.07 * min(longest, 36), min(max(height, 2.4), 160))


def most_levels(ax: Axes | None) -> int:
    """Each level that a plot shows has its name beside it."""
    return min(_MAX_LEVELS, style.rows_that_fit(ax)) if isinstance(ax, Axes) else _MAX_LEVELS


def dependence(model: Fitted, found: Dependence, *, ax: Axes | None) -> Axes:
    n_classes, is_map = model.schema.n_classes, len(found.axes) == 2
    means = found.mean if n_classes else found.mean[..., None]
    colours = _class_colours(means, model.positive, is_map)
    dotted: list[str] = []
    labels = [style.shown(x) for x in model.schema.response.levels or (model.response,)]
    is_risk = model.schema.kind is ResponseKind.SURVIVAL
    answer = f"mean predicted {'relative risk' if is_risk else model.response}"
    answer += " per unit of exposure" * (model.schema.kind is ResponseKind.RATES)
    if n_classes:
        answer = "probability" + f" of {labels[min(colours)]}" * (len(colours) == 1)
    sample = f"a sample of {MAX_ROWS:,} from " * (found.n_rows > MAX_ROWS)
    rows = node_display.counted(found.n_rows, "row", "rows")
    notes = [f"averaged over {sample}{rows}" + ", weighted" * found.is_weighted]
    notes += ["always at the same hour of the week"] * found.is_weekly

    if is_map:
        ax = _heat_map(found, min(colours) if n_classes else None, answer, ax)
    else:
        # Values × classes for the mean, and then for the ends of a band.
        ends = [x for x in (found.mean, found.lower, found.upper) if x is not None]
        curves = np.reshape(ends, (len(ends), len(found.mean), -1))
        axis = found.axes[0]
        if axis.variable.has_levels:
            (ax, dotted), side = _dots(axis, curves, colours, ax), "x"
        else:
            ax, side = _curves(axis, curves, colours, isinstance(model, FittedTree), ax), "y"
            notes.append("ticks mark the deciles")
        if len(colours) > 1:
            style.legend(ax, ax.lines[-len(colours) :], [labels[at] for at in colours])
        if n_classes:
            style.percent_axis(ax, side)
        style.label_axis(ax, side, answer)
        notes += [f"shading is the {BAND_LEVEL:.0%} posterior interval"] * (len(ends) > 1)

    for variable, codes, _, n_beyond, n_levels in found.axes:
        if n_beyond:
            rows = node_display.counted(n_beyond, "row", "rows")
            notes.append(f"{rows} beyond the axis of {variable.name}")
        if len(codes) < n_levels:
            notes.append(f"the {len(codes)} commonest of {n_levels:,} levels")
    if len(colours) < n_classes > 2:
        count = f"{len(colours)} " * (len(colours) > 1)
        notes.append(f"the {count}likeliest of {n_classes:,} classes")
    title = f"Partial dependence of {'the risk' if model.task == 'survival' else model.response}"
    style.dress(ax, title, "; ".join(notes), grid=None if is_map else "y")
    if dotted:
        style.name_rows(ax, dotted)
    return ax


def _class_colours(means: Floats, positive: int, only_one: bool) -> dict[int, str]:
    """The classes to draw, by position. Of two, the positive one says it all."""
    shares = means.reshape(-1, means.shape[-1]).mean(axis=0)
    colours = node_display.class_colours(shares.tolist())
    drawn = [at for at, colour in enumerate(colours) if colour != node_display.OTHER]
    if len(shares) == 2 or only_one:
        drawn = [positive if len(shares) == 2 else int(shares.argmax())]
    return {at: colours[at] for at in drawn}


def _levels(axis: Axis) -> list[str]:
    return [style.shown(axis.variable.levels[int(code)]) for code in axis.codes]


def _order(axis: Axis, means: Floats) -> Any:
    """Levels without an order of their own go by their means, largest first."""
    is_free = axis.variable.kind == "factor"
    return np.argsort(-means, kind="stable") if is_free else np.arange(len(means))


def _dots(
    axis: Axis, curves: Floats, colours: dict[int, str], ax: Axes | None
) -> tuple[Axes, list[str]]:
    """The axes, and the level of each row of dots."""
    order, levels = _order(axis, curves[0, :, min(colours)]), _levels(axis)
    ax, positions = _rows_canvas(ax, levels), range(len(levels))
    for at, colour in colours.items():
        mean, *band = curves[:, order, at]
        if band:
            ax.hlines(positions, band[0], band[1], color=colour, alpha=0.3, lw=6)
        ax.plot(mean, positions, "o", color=colour, ms=8, mec="white")
    style.label_axis(ax, "y", axis.variable.name)
    return ax, [levels[at] for at in order]


def _curves(
    axis: Axis, curves: Floats, colours: dict[int, str], has_steps: bool, ax: Axes | None
) -> Axes:
    ax, x = style.canvas(ax), style.positions(axis.variable, axis.codes)
    look: dict[str, Any] = {
        "drawstyle": "steps-mid" if has_steps else "default",
        "marker": "o" if len(x) <= 12 else "",
    }
    for at, colour in colours.items():
        mean, *band = curves[:, :, at]
        if band:
            ax.fill_between(x, band[0], band[1], color=colour, alpha=0.18, lw=0)
        ax.plot(x, mean, color=colour, lw=2.2, **look)
    deciles = style.positions(axis.variable, axis.deciles)
    ax.vlines(deciles, 0, 0.025, transform=ax.get_xaxis_transform(), color=style.MUTED, lw=1)
    ax.margins(y=0.08)
    style.variable_axis(ax, "x", axis.variable)
    return ax


def _heat_map(found: Dependence, position: int | None, answer: str, ax: Axes | None) -> Axes:
    """`position` is that of the class to draw."""
    means = found.mean if position is None else found.mean[..., position]
    counts = [len(axis.codes) * axis.variable.has_levels for axis in found.axes]
    width = max(7.5, 3.5 + 0.27 * counts[0]) + 1.5 * bool(counts[1])
    ax = style.canvas(ax, width, max(5.2, 2 + 0.22 * counts[1]) + 1.3 * (counts[0] > 5))
    orders = [_order(axis, means.mean(axis=1 - at)) for at, axis in enumerate(found.axes)]
    x, y = map(_edges, found.axes)
    mesh = ax.pcolormesh(x, y, means[np.ix_(*orders)].T, cmap=style.MEANS)
    for side, axis, order in zip("xy", found.axes, orders, strict=True):
        if axis.variable.has_levels:
            names = np.array(_levels(axis), object)[order].tolist()
            if side == "x":
                style.name_ticks(ax, side, names)
            else:
                style.name_in_single_lines(ax, names, int(style.size_of(ax)[1] / 9))
            style.label_axis(ax, side, axis.variable.name)
        else:
            style.variable_axis(ax, side, axis.variable)
    bar = style.colour_bar(ax, mesh, answer)
    if position is not None:
        style.percent_axis(bar, "y")
    return ax


def _edges(axis: Axis) -> Floats:
    if axis.variable.has_levels:
        return np.arange(-0.5, len(axis.codes), dtype=np.float64)
    at = style.positions(axis.variable, axis.codes)
    first, last = np.diff(at)[[0, -1]] if len(at) > 1 else (1, 1)
    return np.asarray(
        np.r_[at[0] - first / 2, (at[:-1] + at[1:]) / 2, at[-1] + last / 2], np.float64
    )
