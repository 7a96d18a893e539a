"""Draws a tree: a card for each node, joined by streams as wide as the rows that they carry."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from treewright import _checks
from treewright._data.values import Floats
from treewright._fitted.tree import FittedTree
from treewright._plots import style, survival_panels
from treewright._plots.tree_cards import (
    BAR_HEIGHT,
    LINE_HEIGHT,
    PADDING,
    PANEL_HEIGHT,
    Card,
    TextBox,
    measure,
)
from treewright._plots.tree_layout import STEM, Layout, Look, lay_out
from treewright._text import node_display

# The largest tree that is drawn unasked, in points. On a slide, its text can still be read.
_ROOM = np.array([1600.0, 1000.0])
# In axes that are given, how far a tree may shrink before it loses a level, and how far it grows.
_MIN_SCALE, _MAX_SCALE = 0.6, 1.3
_MAX_INCHES = 160
_MARGIN = 12.0
_WIDEST_STREAM, _THINNEST_STREAM = 30.0, 1.3
_RAMP_WIDTH = 110.0
_PLAIN_LOOK = Look()
_DOT = 1.1 * np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(8) * np.pi / 4])


def draw_tree(
    tree: FittedTree,
    *,
    ax: Axes | Figure | None,
    max_depth: int | None = None,
    node: int = 1,
    look: Look = _PLAIN_LOOK,
) -> Axes:
    max_depth = _checks.optional_limit("max_depth", max_depth)
    top = tree.find([node])[0]
    room = style.size_of(ax) / _MIN_SCALE if isinstance(ax, Axes) else _ROOM
    if look != _PLAIN_LOOK and not isinstance(ax, Axes):
        # What was asked for should not cost the tree its lower levels.
        room = 1.5 * room
    layout = lay_out(tree, top, max_depth, room, look)
    picture = _Picture(tree, layout, look.uniform)
    size = np.array([picture.width, picture.header_height + layout.height]) + 2 * _MARGIN
    if not isinstance(ax, Axes):
        scale = min(max(1.0, min(_MAX_SCALE, 800 / size.max())), 72 * _MAX_INCHES / size.max())
        ax = style.canvas(ax, *size * scale / 72)
        ax.set_position((0, 0, 1, 1))
        # That takes the axes out of the layout, and so out of the box that notebooks crop to.
        ax.set_in_layout(True)
        cast(Figure, ax.figure).set_layout_engine("none")
    spare = np.maximum(style.size_of(ax) / _MAX_SCALE - size, 0) / 2 + _MARGIN
    ax.set_xlim(-spare[0], picture.width + spare[0])
    ax.set_ylim(layout.height + spare[1], -picture.header_height - spare[1])
    ax.set_aspect("equal")
    ax.set_axis_off()
    picture.draw(ax)
    return ax


class _ScaledText(Text):
    """Text sized in the axes' units, so that it fits its card at any figure size or zoom."""

    def __init__(self, x: float, y: float, text: str, size: float, **keywords: Any) -> None:
        super().__init__(x, y, text, **keywords, **style.PLAIN)
        self._full_size = size

    def _rescale(self) -> None:
        assert self.axes
        (start, _), (end, _) = self.axes.transData.transform([(0, 0), (self._full_size, 0)])
        self.get_fontproperties().set_size((end - start) * 72 / self.axes.figure.dpi)

    def draw(self, renderer: RendererBase) -> None:
        self._rescale()
        super().draw(renderer)

    def get_window_extent(
        self, renderer: RendererBase | None = None, dpi: float | None = None
    ) -> Bbox:
        self._rescale()
        return super().get_window_extent(renderer, dpi)


class _Picture:
    _ax: Axes

    def __init__(self, tree: FittedTree, layout: Layout, uniform: bool) -> None:
        self._tree, self._layout = tree, layout
        self._colours = node_display.tree_colours(tree)
        means = [card.place.node.value for card in layout.cards if card.kind != "rest"]
        self._low, self._high = min(means), max(means)
        self._title = measure(style.wrapped(style.shown(tree.response), 48, 3), 13, "bold")
        self._note = measure(self._extent(uniform), 9)
        self.width = max(layout.width, self._title.width, self._note.width, 250)
        self._keys = self._flow_keys()
        self.header_height = self._title.height + self._note.height + 14
        self.header_height += max((y + key.height + 4 for _, y, _, key in self._keys), default=0)
        for card in layout.cards:
            card.x += (self.width - layout.width) / 2
        # Filled shapes go into one collection for each layer, which draws far faster.
        self._streams: list[tuple[Floats, str]] = []
        self._bars: list[tuple[Floats, str]] = []
        self._dots: list[tuple[Floats, str]] = []
        self._lines: list[tuple[Floats, str]] = []

    def _extent(self, uniform: bool) -> str:
        tree, rows = self._tree, self._layout.rows
        rows_used = node_display.counted(tree.n_rows, "row", "rows")
        words = f"{rows_used}, {node_display.counted(tree.n_leaves, 'leaf', 'leaves')}"
        first, last = rows[0][0].place, rows[-1][0].place
        if first.parent or last.depth < tree.depth:
            words += f"; showing depths {first.depth} to {last.depth} of {tree.depth}"
        scale = "" if uniform else "a longer branch is a larger drop in deviance"
        curves = "" if tree.lifetimes is None else survival_panels.CAPTION
        return "\n".join(filter(None, [words, scale, curves, node_display.footnote(tree)]))

    def _flow_keys(self) -> list[tuple[float, float, str | None, TextBox]]:
        """The legend's entries, in lines. An entry without a colour follows the ramp of means."""
        entries: list[tuple[str | None, str]]
        if self._colours:
            labels = zip(self._colours, self._tree.schema.response.levels, strict=True)
            entries = [(c, style.shown(label)) for c, label in labels if c != node_display.OTHER]
            if n_others := len(self._colours) - len(entries):
                entries.append(
                    (node_display.OTHER, node_display.counted(n_others, "other", "others"))
                )
        elif self._low < self._high:
            ends = self._low, self._high
            low, high = (node_display.figure(end, self._high - self._low) for end in ends)
            entries = [("none", f"{self._tree.answer_name}  {low}"), (None, high)]
        else:
            entries = []
        keys, x, y = [], 0.0, 0.0
        for colour, text in entries:
            words = measure(style.wrapped(text, 60, 1), 9.5)
            mark = 0 if colour == "none" else 13 if colour else _RAMP_WIDTH + 6
            if x and x + mark + words.width > self.width:
                x, y = 0, y + words.height + 3
            keys.append((x + mark, y, colour, words))
            x += mark + words.width + (12 if self._colours else 6)
        return keys

    def draw(self, ax: Axes) -> None:
        self._ax = ax
        self._draw_header()
        for card in self._layout.cards:
            self._draw_card(card)
            if card.children:
                self._draw_streams(card, *card.turn)
        lines, colours = [line for line, _ in self._lines], [colour for _, colour in self._lines]
        ax.add_collection(LineCollection(lines, colors=colours, lw=0.8, zorder=4.5), False)
        layers = (self._streams, 0.5, 1), (self._dots, 0.4, 3), (self._bars, 1, 4)
        for shapes, alpha, zorder in layers:
            outlines, colours = [shape for shape, _ in shapes], [colour for _, colour in shapes]
            ax.add_collection(
                PolyCollection(outlines, fc=colours, lw=0, alpha=alpha, zorder=zorder), False
            )

    def _draw_header(self) -> None:
        y = -self.header_height
        self._write(self._title, 0, y, None, "left")
        y += self._title.height + 1
        self._write(self._note, 0, y, style.MUTED, "left")
        y += self._note.height + 5
        for x, line, colour, words in self._keys:
            self._write(words, x, y + line, None, "left")
            if colour is None:
                for step in range(32):
                    left = x - 6 - _RAMP_WIDTH * (1 - step / 32)
                    shade = to_hex(style.MEANS(step / 31))
                    self._add_bar(left, y + line + 2, x - 6 - left, 8, shade)
            elif colour != "none":
                self._box(x - 13, y + line + 1.5, 9, 9, 2.5, fc=colour, lw=0)

    def _mix(self, card: Card) -> Mapping[str, float]:
        if card.kind == "rest":
            return {node_display.OTHER: 1}
        if self._colours:
            return node_display.mix(card.place, self._colours)
        return {to_hex(style.MEANS(self._height_of_mean(card))): 1}

    def _height_of_mean(self, card: Card) -> float:
        spread = self._high - self._low
        return (card.place.node.value - self._low) / spread if spread else 0.5

    def _draw_card(self, card: Card) -> None:
        left, mix = card.x - card.width / 2, self._mix(card)
        fill, edge = "white", "#98a2ae"
        if card.kind in ("leaf", "folded"):
            edge = self._colours[int(card.place.node.value)] if self._colours else next(iter(mix))
            fill = style.tint(edge, 0.17)
        look = {"fc": fill, "ec": edge, "lw": 0.9}
        if card.kind in ("folded", "rest"):
            for step in (6, 3):
                self._box(left + step, card.y + step, card.width - 2 * step, card.height, 4, **look)
        self._box(left, card.y, card.width, card.height, 4, **look).set_gid(
            f"{'rest' if card.kind == 'rest' else 'node'}-{card.place.position}"
        )
        y = card.y + PADDING
        self._write(card.number, card.x, y - 1, style.MUTED)
        y += card.number.height
        self._write(card.title, card.x, y, style.INK)
        y += card.title.height + 1.5
        x, length = left + PADDING + 1, card.width - 2 * PADDING - 2
        self._draw_panel(card, x, y + 1, length)
        y += card.panel_height
        if not self._colours and card.kind != "rest":
            self._add_bar(x, y, length, BAR_HEIGHT, "#e9edf1" if fill == "white" else "white")
            length *= 0.06 + 0.94 * self._height_of_mean(card)
        for colour, share in mix.items():
            self._add_bar(x, y, length * share, BAR_HEIGHT, colour)
            x += length * share
        self._write(card.detail, card.x, y + BAR_HEIGHT + 2.5, "#48525e")
        if label := card.label.text and card.label:
            y, width = card.y - STEM - label.height - 1, label.width + 2 * PADDING
            pill = {"fc": "white", "ec": style.RULE, "lw": 0.6}
            self._box(card.x - width / 2, y - 1.2, width, label.height + 2.4, 6, **pill)
            self._write(label, card.x, y, style.INK)

    def _draw_panel(self, card: Card, left: float, top: float, width: float) -> None:
        if not (panel := card.panel):
            return
        corner, size = np.array([left, top + PANEL_HEIGHT]), np.array([width, -PANEL_HEIGHT])
        for x, y, wide, tall, colour in panel.bars:
            (x, y), (wide, tall) = corner + size * (x, y), size * (wide, tall)
            self._add_bar(x, y, wide, tall, colour)
        self._add_bar(left, corner[1], width, 0.5, style.RULE)
        self._dots += [(dot + _DOT, style.BLUE) for dot in corner + size * panel.dots]
        self._lines += [(corner + size * [(cut, 0), (cut, 1)], style.INK) for cut in panel.cuts]
        self._lines += [(corner + size * points, colour) for points, colour in panel.lines]
        for end, x, align in zip(card.ends, (left, left + width), ("left", "right"), strict=True):
            self._write(end, x, corner[1] + 1.5, style.MUTED, align)

    def _draw_streams(self, card: Card, turn_from: float, turn_to: float) -> None:
        per_weight = _WIDEST_STREAM / (self._layout.rows[0][0].weight or 1)
        widths = [max(child.weight * per_weight, _THINNEST_STREAM) for child in card.children]
        squeeze = min(1, (card.width - 2 * PADDING) / sum(widths))
        start = card.x - squeeze * sum(widths) / 2
        t = np.linspace(0, 1, 25)
        for child, width in zip(card.children, widths, strict=True):
            travel, drop = child.x - (start + squeeze * width / 2), turn_to - turn_from
            # Where a stream runs sideways, its banks part vertically, so that it keeps its width.
            sag = -np.sign(travel) * min(abs(travel) / (abs(travel) + drop) * width, 0.6 * drop)
            banks, across = [], np.cumsum([0, *self._mix(child).values()])
            for share in across:
                top, bottom = start + squeeze * width * share, child.x + width * (share - 0.5)
                x = top + (bottom - top) * t * t * (3 - 2 * t)
                y = turn_from + drop * t * (1.5 - 1.5 * t + t * t)
                y += 4 * t * (1 - t) * sag * (share - 0.5)
                ends = (top, card.y + card.height / 2), (bottom, child.y + 1)
                banks.append(np.vstack([ends[0], np.column_stack([x, y]), ends[1]]))
            for near, far, colour in zip(banks, banks[1:], self._mix(child), strict=False):
                self._streams.append((np.vstack([near, far[::-1]]), colour))
            start += squeeze * width

    def _add_bar(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        self._bars.append((np.array(corners), colour))

    def _box(
        self, x: float, y: float, width: float, height: float, radius: float, **look: Any
    ) -> FancyBboxPatch:
        shape = f"round,pad=0,rounding_size={radius}"
        box = FancyBboxPatch((x, y), width, height, shape, zorder=2, in_layout=False, **look)
        # Unlike add_patch, this does not work out data limits, which is most of the cost.
        self._ax.add_artist(box)
        return box

    def _write(
        self, words: TextBox, x: float, top: float, colour: str | None, align: str = "center"
    ) -> None:
        look = {"color": colour, "weight": words.weight, "ha": align, "zorder": 5}
        for index, line in enumerate(words.text.splitlines()):
            baseline = top + words.size * (index * LINE_HEIGHT + 0.95)
            self._ax.add_artist(_ScaledText(x, baseline, line, words.size, **look)).set_in_layout(
                False
            )
