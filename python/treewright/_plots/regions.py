"""The regions into which a tree divides one or two predictors, over the data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from treewright._data.schema import Coded
from treewright._data.values import Floats
from treewright._data.variable import Variable
from treewright._fitted.tree import FittedTree
from treewright._plots import style
from treewright._plots.tree_cards import measure
from treewright._text import node_display
from treewright._text.report import name_list

MAX_CELLS = 1_000_000
MAX_POINTS = 20_000
_FEW_LEVELS = 8
# Shapes repeat what colours say, for print in black and white.
_MARKERS = "o^sDvP<X>p"


class _Side(NamedTuple):
    """One axis, cut at every place where the tree's answer may change."""

    variable: Variable
    # Both are positions on the axis.
    edges: Floats
    points: Floats
    # A coded value inside each cell.
    probes: NDArray[Any]


def partition(tree: FittedTree, data: Any, *, ax: Axes | None, truth: Any, exposure: Any) -> Axes:
    schema, cuts = tree.schema, _cuts(tree)
    source = schema.source(data)
    sides = []
    for column, thresholds in cuts.items():
        variable = schema.predictors[column]
        sides.append(_side(variable, variable.code(source.read(variable.column)), thresholds))
    nodes = _resting_nodes(tree, dict(zip(cuts, sides, strict=True)))
    sides[0], nodes = _grouped(sides[0], nodes.T)
    if len(sides) == 2:
        sides[1], nodes = _grouped(sides[1], nodes.T)
        # Many names read better down the side than along the bottom.
        if len(sides[0].variable.levels) > max(_FEW_LEVELS, len(sides[1].variable.levels)):
            sides, nodes = sides[::-1], nodes.T
    else:
        nodes = nodes.T
    outcome = schema.read_outcome(source, truth, exposure)
    response = schema.code_response(outcome.values)
    if outcome.exposure is not None:
        # The tree answers with rates.
        is_known, amounts = ~outcome.missing(), np.full(len(outcome), np.nan)
        amounts[is_known] = schema.code_outcome(outcome.take(is_known)).exposure
        response = response / amounts
    if len(sides) == 1:
        sides.append(_side(schema.response, response, []))
    across, up = sides
    response = style.positions(schema.response, response)
    rows = np.flatnonzero(~np.isnan(across.points + up.points + response))
    note = f"{node_display.counted(tree.n_leaves, 'leaf', 'leaves')}; "
    if len(rows) > MAX_POINTS:
        note += f"a sample of {MAX_POINTS:,} from "
    note += node_display.counted(len(rows), "row", "rows")
    is_beyond = [(s.points[rows] < s.edges[0]) | (s.points[rows] > s.edges[-1]) for s in sides]
    if n_beyond := np.count_nonzero(np.any(is_beyond, axis=0)):
        note += f", {n_beyond:,} beyond the axes"
    rows = np.random.default_rng(0).permutation(rows)[:MAX_POINTS]

    note += f"; answers adjusted by {tree.adjusted_by}" * bool(tree.adjusted_by)
    is_given = isinstance(ax, Axes)
    ax = style.canvas(ax, *_inches(across.variable, up.variable, len(cuts)))
    distinct, cells = np.unique(nodes, return_inverse=True)
    answers = np.array([tree.engine.node(position).value for position in distinct.tolist()])
    points = across.points[rows], up.points[rows], response[rows]
    if schema.n_classes:
        _draw_classes(ax, tree, across, up, answers[cells], points)
    elif len(cuts) == 2:
        _draw_means(ax, tree, across, up, answers[cells], points)
    else:
        ax.scatter(*points[:2], color=style.BLUE, **_dots(len(rows), 0.55))
        ax.stairs(answers[cells][0], across.edges, baseline=None, color=style.RED, lw=2.4, zorder=4)
        reach = [*up.edges, *answers]
        up = up._replace(edges=np.array([min(reach), max(reach)]))
    ax.set(xlim=across.edges[[0, -1]], ylim=up.edges[[0, -1]])
    _draw_borders(ax, across.edges, up.edges if len(cuts) == 2 else up.edges[[0, -1]], cells)
    if len(cuts) == 2:
        _name_regions(ax, tree, across.edges, up.edges, cells, answers, points)
    style.variable_axis(ax, "x", across.variable)
    style.variable_axis(ax, "y", up.variable)
    if len(up.variable.levels) > _FEW_LEVELS:
        most = max(2, int(style.size_of(ax)[1] / 14)) if is_given else style.MAX_TICKS
        style.name_in_single_lines(ax, up.variable.levels, most)
    style.dress(ax, f"Partition for {tree.response}", note, grid=None)
    return ax


def _inches(across: Variable, up: Variable, n_predictors: int) -> tuple[float, float]:
    """A size that leaves each level a line of its own, beside and above the levels' names."""

    def longest_name(variable: Variable) -> float:
        return 0.075 * min(36, max((len(str(level)) for level in variable.levels), default=0))

    n_across, n_up = (min(len(each.levels), style.MAX_TICKS) for each in (across, up))
    # Many names along the bottom are slanted.
    height = max(5.6 if n_predictors == 2 else 4.6, 1.5 + 0.19 * n_up)
    height += 0.7 * longest_name(across) * (n_across > 3)
    return max(7.5, 2.5 + 0.24 * n_across) + max(1, longest_name(up)), height


def _cuts(tree: FittedTree) -> dict[int, list[float]]:
    """The thresholds on each of the predictors to draw."""
    names = tree.schema.names
    cuts: dict[int, list[float]] = {column: [] for column in range(len(names)) if len(names) <= 2}
    for place in tree.walk():
        if split := place.node.split:
            if split.test.column >= len(names):
                name = tree.schema.features[split.test.column].name
                raise ValueError(
                    f"plot_partition cannot draw the derived column {name!r}; use plot"
                )
            thresholds = cuts.setdefault(split.test.column, [])
            if split.test.kind in ("below", "at_most"):
                thresholds.append(split.test.threshold)
    if len(cuts) > 2:
        raise ValueError(
            f"plot_partition draws one or two predictors, but the tree splits on {len(cuts)}:"
            f" {name_list([names[column] for column in cuts], 8)}; fit it on two, or prune it"
        )
    return dict(sorted(cuts.items())) or {0: []}


def _side(variable: Variable, coded: NDArray[Any], thresholds: list[float]) -> _Side:
    points = style.positions(variable, coded)
    if np.isnan(points).all():
        raise ValueError(f"the data has no value of {variable.name!r} to draw")
    if variable.has_levels:
        n_levels = len(variable.levels)
        # Seeded by the name, so that two axes are not shaken alike.
        shake = np.random.default_rng(list(variable.name.encode())).uniform(-0.3, 0.3, len(points))
        probes = np.arange(n_levels, dtype=coded.dtype)
        return _Side(
            variable, np.linspace(-0.5, n_levels - 0.5, n_levels + 1), points + shake, probes
        )
    low, high = _reach(coded[np.isfinite(coded)], thresholds)
    margin = 0.04 * (high - low) or 0.001 * abs(low) or 0.5
    low, high = low - margin, high + margin
    edges = np.unique([low, high, *(cut for cut in thresholds if low < cut < high)])
    return _Side(
        variable, style.positions(variable, edges), points, edges[:-1] + np.diff(edges) / 2
    )


def _reach(values: Floats, thresholds: list[float]) -> tuple[float, float]:
    """The range of the values, less any long tail that has no cut and would crush the regions."""
    low, high = values.min(), values.max()
    cuts = [cut for cut in thresholds if low < cut < high]
    core = [*np.quantile(values, [0.05, 0.95]), *cuts]
    start, end, width = min(core), max(core), np.ptp(core)
    if not cuts or not width:
        return low, high
    return (
        start - width / 4 if start - low > 1.5 * width else low,
        end + width / 4 if high - end > 1.5 * width else high,
    )


def _resting_nodes(tree: FittedTree, sides: dict[int, _Side]) -> NDArray[np.uint32]:
    """Where the tree itself sends a row from each cell, as up × across."""
    schema = tree.schema
    n_cells = int(np.prod([len(side.probes) for side in sides.values()]))
    if n_cells > MAX_CELLS:
        raise ValueError(f"{tree.n_leaves:,} leaves make too many regions to draw; prune the tree")
    grids = np.meshgrid(*(side.probes for side in sides.values()))
    no_number, no_level = np.full(n_cells, np.nan), np.full(n_cells, -1, np.int32)
    columns: list[NDArray[Any]] = [no_number if n is None else no_level for n in schema.levels]
    for column, grid in zip(sides, grids, strict=True):
        columns[column] = grid.ravel()
    nodes = tree.engine.apply(Coded(columns, schema.levels, n_cells), tree.threads())
    return nodes.reshape(-1, grids[0].shape[-1])


def _grouped(side: _Side, nodes: NDArray[Any]) -> tuple[_Side, NDArray[Any]]:
    """Puts a factor's levels that share regions next to each other; `nodes` has a row for each."""
    if side.variable.kind != "factor":
        return side, nodes
    _, first, group = np.unique(nodes, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first[group.ravel()], kind="stable")
    moves = np.argsort(order) - np.arange(len(order))
    points = side.points + moves[np.rint(np.nan_to_num(side.points)).astype(int)]
    variable = replace(side.variable, levels=tuple(side.variable.levels[at] for at in order))
    return side._replace(variable=variable, points=points), nodes[order]


def _dots(count: int, alpha: float = 0.9) -> dict[str, Any]:
    """Smaller and fainter, the more there are."""
    is_crowded = count > 2000
    return {
        "s": float(np.clip(600 / np.sqrt(count + 1), 4, 36)),
        "alpha": alpha * (0.7 if is_crowded else 1),
        "linewidths": 0 if is_crowded else 0.5,
        "edgecolors": "white",
        "rasterized": is_crowded,
        "zorder": 3,
    }


def _shade(ax: Axes, across: Floats, up: Floats, colours: Floats, strength: float) -> None:
    up = up if len(colours) == len(up) - 1 else up[[0, -1]]
    ax.pcolormesh(across, up, 1 - strength * (1 - colours[..., :3]), rasterized=True)


def _draw_classes(
    ax: Axes,
    tree: FittedTree,
    across: _Side,
    up: _Side,
    answers: Floats,
    points: tuple[Floats, ...],
) -> None:
    colours = node_display.tree_colours(tree)
    _shade(ax, across.edges, up.edges, to_rgba_array(colours)[answers.astype(int)], 0.18)
    x, y, codes = points
    colour_of_row = np.array(colours)[codes.astype(int)]
    handles, labels = [], []
    for colour, marker in zip(
        (*node_display.PALETTE, node_display.OTHER), _MARKERS + "o", strict=True
    ):
        if colour in colours:
            own = colour_of_row == colour
            look = _dots(len(x))
            # Shapes of one nominal size differ in area.
            look["s"] *= {"o": 1, "s": 0.85, "D": 0.75}.get(marker, 1.35)
            # The rarer a class, the higher it lies, or the commonest would bury it.
            look["zorder"] += 0.4 * (1 - own.sum() / max(1, len(x)))
            ax.scatter(x[own], y[own], color=colour, marker=marker, **look)
            handles.append(Line2D([], [], color=colour, marker=marker, linestyle=""))
            label = tree.schema.response.levels[colours.index(colour)]
            labels.append("others" if colour == node_display.OTHER else label)
    style.legend(ax, handles, labels)


def _draw_means(
    ax: Axes,
    tree: FittedTree,
    across: _Side,
    up: _Side,
    answers: Floats,
    points: tuple[Floats, ...],
) -> None:
    x, y, values = points
    # A few extreme rows would otherwise leave every region the same colour.
    usual = np.quantile(values, [0.02, 0.98]).tolist() if len(values) else []
    reach = [answers.min(), answers.max(), *usual]
    scale = Normalize(min(reach), max(reach))
    _shade(ax, across.edges, up.edges, style.MEANS(scale(answers)), 0.3)
    ax.scatter(x, y, c=values, cmap=style.MEANS, norm=scale, **_dots(len(x), 1))
    style.colour_bar(ax, ScalarMappable(scale, style.MEANS), tree.response)


def _draw_borders(ax: Axes, across: Floats, up: Floats, cells: NDArray[np.intp]) -> None:
    look: dict[str, Any] = {
        "color": style.INK,
        "lw": 0.7 if cells.max() < 30 else 0.4,
        "alpha": 0.55,
        # Above the points, which would hide the cuts just where there are most.
        "zorder": 3.5,
    }
    for draw, grid, at, along in ((ax.vlines, cells.T, across, up), (ax.hlines, cells, up, across)):
        # Each run of cells that differ from their neighbours is one line.
        steps = np.diff((grid[1:] != grid[:-1]).astype(np.int8), axis=1, prepend=0, append=0)
        (line, start), (_, end) = np.nonzero(steps > 0), np.nonzero(steps < 0)
        draw(at[line + 1], along[start], along[end], **look)


def _name_regions(
    ax: Axes,
    tree: FittedTree,
    across: Floats,
    up: Floats,
    cells: NDArray[np.intp],
    answers: Floats,
    points: tuple[Floats, ...],
) -> None:
    """Writes each answer in the emptiest corner of its region, if it fits there."""
    # Axis units to a typographic point, allowing for what the legend will take.
    unit = np.array([np.ptp(across), np.ptp(up)]) / (0.85 * style.size_of(ax))
    labels, dots = tree.schema.response.levels, np.column_stack(points[:2])
    for region, first in enumerate(np.unique(cells, return_index=True)[1]):
        row, column = divmod(int(first), cells.shape[1])
        wide = np.cumprod(cells[row, column:] == region).sum()
        tall = np.cumprod(cells[row:, column] == region).sum()
        sides = {"left": across[column], "right": across[column + wide]}
        ends = {"top": up[row + tall], "bottom": up[row]}
        room = np.array([sides["right"] - sides["left"], ends["top"] - ends["bottom"]]) / unit
        if room.min() < 16:
            continue
        answer = answers[region]
        text = (
            style.shown(labels[int(answer)])
            if labels
            else node_display.figure(answer, np.ptp(answers))
        )
        words = measure(style.wrapped(text, 24, 3), 9, "bold")
        size = np.array([words.width + 8, words.height + 5])
        if (size > room).any():
            continue
        low, high = (sides["left"], ends["bottom"]), (sides["right"], ends["top"])
        inside = dots[((dots >= low) & (dots <= high)).all(axis=1)]
        covered = {
            (side, end): np.count_nonzero((abs(inside - (x, y)) < size * unit).all(axis=1))
            for end, y in ends.items()
            for side, x in sides.items()
        }
        side, end = min(covered, key=covered.__getitem__)
        ax.annotate(
            words.text,
            (sides[side], ends[end]),
            (4 if side == "left" else -4, -4 if end == "top" else 2),
            textcoords="offset points",
            ha=side,
            va=end,
            size=9,
            weight="bold",
            color=style.INK,
            zorder=5,
            annotation_clip=False,
            path_effects=[patheffects.withStroke(linewidth=2, foreground="white", alpha=0.6)],
            **style.PLAIN,
        )
