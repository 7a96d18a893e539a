"""Which predictors matter to a model, and how."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.schema import Coded
from treewright._data.values import Floats
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree
from treewright._plots import style
from treewright._text import node_display

MAX_ROWS = 1000
# One tree is quick to ask and has sharp steps, so it gets ten times as many.
MAX_VALUES = 60
MAX_LEVELS = 30


def importance(model: Fitted, *, ax: Axes | None, top: int, **kind: Any) -> Axes:
    top = _checks.whole("top", top, 1)
    scores = model.importance(**kind)
    names, values = list(scores)[:top], list(scores.values())[:top]
    ax = _rows_canvas(ax, names)
    bars = ax.barh(range(len(names)), values, 0.66, color=style.BLUE)
    texts = [node_display.figure(value) for value in values]
    ax.bar_label(bars, texts, padding=4, fontsize=9, color=style.MUTED)
    ax.set_yticks(range(len(names)), [style.wrapped(name, 36, 2) for name in names], **style.PLAIN)
    low, high = min(values[-1], 0), max(values[0], 0)
    room = 0.14 * (high - low) or 1
    ax.set_xlim(low and low - 1.4 * room, high + room)
    ax.set_ylim(len(names) - 0.4, -0.6)
    if kind.get("kind") == "permutation":
        measure = "rise in out-of-bag error when the predictor is shuffled"
    else:
        measure = model.importance_measure
    style.label_axis(ax, "x", measure)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    note = f"the top {len(names):,} of {len(scores):,} predictors" * (len(names) < len(scores))
    style.dress(ax, f"Importance for {model.response}", note, grid="x")
    ax.tick_params(axis="y", length=0)
    return ax


def _rows_canvas(ax: Axes | None, names: list[str]) -> Axes:
    longest = max(map(len, names))
    height = 1.4 + len(names) * (0.28 if longest <= 36 else 0.38)
    return style.canvas(ax, 6.5 + 0.07 * min(longest, 36), min(max(height, 2.4), 160))


def dependence(model: Fitted, data: Any, name: str, *, ax: Axes | None) -> Axes:
    schema = model.schema
    matches = [at for at, each in enumerate(schema.predictors) if name in (each.name, each.column)]
    if not matches:
        raise ValueError(
            f"the model has no predictor {name!r}{_checks.nearest(str(name), schema.names)}"
        )
    column = schema.names.index(name) if name in schema.names else matches[0]
    variable, table = schema.predictors[column], schema.code(data)
    values = style.positions(variable, table.columns[column])
    donors = _donors(
        values, variable.has_levels, MAX_VALUES * (10 if isinstance(model, FittedTree) else 1)
    )
    if not len(donors):
        raise ValueError(f"the data has no value of {name!r} to draw")
    means = _mean_answers(model, table, variable.column, donors)
    series = _series(model, means)
    sample = f"a sample of {MAX_ROWS:,} from " * (table.n_rows > MAX_ROWS)
    note = f"averaged over {sample}{node_display.counted(table.n_rows, 'row', 'rows')}"

    lines = []
    if variable.has_levels:
        if variable.kind == "factor":
            order = np.argsort(-series[0][2], kind="stable")
            donors, series = donors[order], [(*each[:2], each[2][order]) for each in series]
        levels = [style.shown(variable.levels[int(code)]) for code in values[donors]]
        ax, answer_side = _rows_canvas(ax, levels), "x"
        for _, colour, curve in series:
            lines += ax.plot(curve, range(len(curve)), "o", color=colour, ms=8, mec="white")
        style.name_ticks(ax, "y", levels)
        style.label_axis(ax, "y", variable.name)
        ax.set_ylim(len(levels) - 0.4, -0.6)
        if len(levels) == MAX_LEVELS < len(variable.levels):
            note += f"; the {MAX_LEVELS} commonest of {len(variable.levels):,} levels"
    else:
        ax, answer_side = style.canvas(ax), "y"
        look: dict[str, Any] = {
            "drawstyle": "steps-mid" if isinstance(model, FittedTree) else "default",
            "marker": "o" if len(donors) <= 12 else "",
        }
        for _, colour, curve in series:
            lines += ax.plot(values[donors], curve, color=colour, lw=2.2, **look)
        deciles = np.nanquantile(values, np.linspace(0.1, 0.9, 9))
        ax.vlines(deciles, 0, 0.025, transform=ax.get_xaxis_transform(), color=style.MUTED, lw=1)
        ax.margins(y=0.08)
        style.variable_axis(ax, "x", variable)
        note += "; ticks mark the deciles"

    if len(series) > 1:
        style.legend(ax, lines, [label for label, _, _ in series])
    if schema.n_classes:
        style.percent_axis(ax, answer_side)
        answer = f"probability of {series[0][0]}" if len(series) == 1 else "probability"
        if len(series) == len(node_display.PALETTE) < schema.n_classes:
            note += f"; the {len(series)} likeliest of {schema.n_classes:,} classes"
    else:
        answer = f"mean predicted {model.response}"
    style.label_axis(ax, answer_side, answer)
    style.dress(ax, f"Partial dependence of {model.response}", note)
    return ax


def _donors(values: Floats, has_levels: bool, most: int) -> NDArray[np.intp]:
    """The rows whose values the predictor is set to, in the order of those values."""
    known = np.flatnonzero(~np.isnan(values))
    distinct, first, counts = np.unique(values[known], return_index=True, return_counts=True)
    if has_levels:
        first = first[np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])]
    elif len(distinct) > most:
        # Half follow the data, and half cover the stretches where it is thin.
        steps = np.linspace(0, 1, most // 2)
        by_rank = np.searchsorted(np.cumsum(counts), steps * len(known))
        by_value = np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], len(steps)))
        first = first[np.union1d(by_rank, by_value)]
    return known[first]


def _mean_answers(model: Fitted, table: Coded, name: str, donors: NDArray[np.intp]) -> Floats:
    """Donors × classes. Every predictor that is made from the column changes with it."""
    schema, engine = model.schema, model.engine
    rows = np.random.default_rng(0).permutation(table.n_rows)[:MAX_ROWS]
    columns = [column[rows] for column in table.columns]
    predict = engine.predict_proba if schema.n_classes else engine.predict
    changed = [at for at, variable in enumerate(schema.predictors) if variable.column == name]
    means = []
    for donor in donors:
        for at in changed:
            columns[at].fill(table.columns[at][donor])
        answers = predict(Coded(columns, table.levels, len(rows)), model.threads())
        means.append(answers.mean(axis=0))
    return np.reshape(means, (len(donors), -1))


def _series(model: Fitted, means: Floats) -> list[tuple[str, str, Floats]]:
    """The label, colour and values of each curve. Of two classes, the second says it all."""
    labels = model.schema.response.levels or (model.response,)
    colours = node_display.class_colours(means.mean(axis=0).tolist())
    series = zip(map(style.shown, labels), colours, means.T, strict=True)
    return [each for each in series if each[1] != node_display.OTHER][len(labels) == 2 :]
