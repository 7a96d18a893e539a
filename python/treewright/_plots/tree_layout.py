"""The cards of a tree's picture: what each says, how large it is and where it goes.

Lengths are in points at full size, and y runs downwards.
"""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from treewright._data.values import Floats
from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._plots.style import GLUE, shown, wrapped
from treewright._text import node_display
from treewright._text.conditions import branch_condition
from treewright._text.nodes import probabilities

MAX_CARDS = 2000
# Unless a depth is asked for, a node shows only this many of its largest branches.
MAX_BRANCHES = 12
LINE_HEIGHT = 1.22
PADDING = 4.0
BAR_HEIGHT = 5.0
# Between a card and the label of the branch that leads to it.
STEM = 5.0
_GAP = 5.0
_MIN_WIDTH = 38.0
_MAX_CARDS_UNASKED = 150
_WINDOW = (1250.0, 720.0)
# With more cards than this, leaves give up width for height.
_MAX_WIDE_CARDS = 45
# Small trees are spread out towards the shape of a slide.
_SHAPE, _MAX_SPREAD = 2.0, 2.3

# "folded" is a split whose branches are not drawn, and "rest" stands for left-out branches.
Kind = Literal["split", "leaf", "folded", "rest"]


class TextBox(NamedTuple):
    text: str
    size: float
    weight: str
    width: float
    height: float


def measure(text: str, size: float, weight: Literal["normal", "bold"] = "normal") -> TextBox:
    font, lines = FontProperties(size=size, weight=weight), text.splitlines()
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return TextBox(text, size, weight, max(widths, default=0.0), len(lines) * size * LINE_HEIGHT)


@dataclass(eq=False)
class Card:
    kind: Kind
    place: Place
    weight: float
    label: TextBox
    title: TextBox
    detail: TextBox
    children: list["Card"] = field(default_factory=list)
    # The middle of the top edge.
    x: float = 0.0
    y: float = 0.0

    @property
    def width(self) -> float:
        return max(_MIN_WIDTH, 1.04 * max(self.title.width, self.detail.width) + 2 * PADDING)

    @property
    def height(self) -> float:
        return self.title.height + BAR_HEIGHT + self.detail.height + 2 * PADDING + 3

    @property
    def reach(self) -> float:
        """Half the width of the card or of its label."""
        return max(self.width, self.label.width + 2 * PADDING) / 2


class Layout(NamedTuple):
    rows: list[list[Card]]
    width: float
    height: float
    # For each row, where the branches into it have finished turning.
    tops: list[float]

    @property
    def cards(self) -> list[Card]:
        return [card for row in self.rows for card in row]

    def fits(self, room: Floats) -> bool:
        return bool(self.width <= room[0] and self.height <= room[1])


def lay_out(tree: FittedTree, top: Place, max_depth: int | None, room: Floats) -> Layout:
    """To `max_depth` below `top`; without one, all of it if it fits the room, or else its top."""
    writer = _Writer(tree, top, MAX_BRANCHES if max_depth is None else None)
    if max_depth is not None:
        return _arrange(writer.cards(max_depth))
    if len(writer.places(tree.depth)) <= _MAX_CARDS_UNASKED:
        whole = _arrange(writer.cards(tree.depth))
        if whole.fits(room):
            return whole
    layout = _arrange(writer.cards(1))
    for depth in range(2, tree.depth - top.depth + 1):
        if len(writer.places(depth)) > _MAX_CARDS_UNASKED:
            break
        # If some of the tree is hidden anyway, larger text is worth more than another level.
        if not (deeper := _arrange(writer.cards(depth))).fits(np.minimum(room, _WINDOW)):
            break
        layout = deeper
    return layout


class _Writer:
    """Chooses the nodes to show, and words their cards."""

    def __init__(self, tree: FittedTree, top: Place, max_branches: int | None) -> None:
        self._tree, self._top, self._max_branches = tree, top, max_branches
        self._leaves = node_display.leaf_counts(tree)

    def places(self, max_depth: int) -> list[Place]:
        """Level by level."""
        places = [self._top]
        for place in places:
            if place.depth - self._top.depth < max_depth and len(places) <= MAX_CARDS:
                below = node_display.children(self._tree, place)
                if self._max_branches and len(below) > self._max_branches:
                    below.sort(key=lambda child: -child.node.weight)
                    below = sorted(below[: self._max_branches - 1], key=lambda c: c.branch)
                places += below
        return places

    def cards(self, max_depth: int) -> list[Card]:
        places = self.places(max_depth)
        if len(places) > MAX_CARDS:
            raise ValueError(
                f"max_depth={max_depth} would draw more than {MAX_CARDS:,} nodes; lower it or"
                " leave it out, and pass node= to see one branch"
            )
        spread = float(np.ptp([place.node.value for place in places]))
        space = " " if len(places) <= _MAX_WIDE_CARDS else "\n"
        last_depth = self._top.depth + max_depth
        cards = {
            place.position: self._card(place, place.depth < last_depth, spread, space)
            for place in places
        }
        for place in places[1:]:
            assert place.parent
            cards[place.parent.position].children.append(cards[place.position])
        rests = [
            self._add_rest(card)
            for card in cards.values()
            if 0 < len(card.children) < len(card.place.node.children)
        ]
        return sorted([*cards.values(), *rests], key=lambda card: card.place.depth)

    def _card(self, place: Place, is_open: bool, spread: float, space: str) -> Card:
        tree, node = self._tree, place.node
        label = self._label(place) if place.parent else ""
        amount = node_display.amount(tree, place)
        detail = f"n = {amount}"
        if n_classes := tree.schema.n_classes:
            answer = shown(tree.answer(node))
        else:
            answer = node_display.figure(node.value, spread)
        kind: Kind
        if node.split and is_open:
            kind, title = "split", shown(tree.schema.names[node.split.test.column])
            detail = detail if n_classes else f"mean {answer}\n{detail}"
        else:
            kind, title = "folded" if node.split else "leaf", answer
            if n_classes and node.rows:
                share = probabilities(place, n_classes)[int(node.value)]
                detail = f"{node_display.percent(share)}{space}of {amount}"
            if node.split:
                leaves = self._leaves[place.position]
                number = str(place.number)
                detail += f"\n{leaves:,} leaves" + f"\nnode {number}" * (len(number) < 10)
        return self._worded(kind, place, node.weight, label, title, detail)

    def _label(self, place: Place) -> str:
        condition = branch_condition(self._tree, place)
        words = node_display.outcome(condition, 48)
        # Lines break between levels and phrases, and inside only those that are long.
        phrases = re.split(r"(?<=,) | (?=and [\d,]+ more$|or missing$)", words)
        glued = (each.replace(" ", GLUE) if len(each) <= 26 else each for each in phrases)
        words = wrapped(" ".join(glued), 18, 5)
        return (
            f"{wrapped(condition.variable.name, 26, 3)}\n{words}" if place is self._top else words
        )

    def _add_rest(self, card: Card) -> Card:
        drawn = {child.place.position for child in card.children}
        rest = [p for p in node_display.children(self._tree, card.place) if p.position not in drawn]
        weight = sum(place.node.weight for place in rest)
        title, detail = f"{len(rest):,} more", f"n = {node_display.amount(self._tree, *rest)}"
        card.children.append(self._worded("rest", rest[0], weight, "others", title, detail))
        return card.children[-1]

    def _worded(
        self,
        kind: Kind,
        place: Place,
        weight: float,
        label: str,
        title: str,
        detail: str,
    ) -> Card:
        title = wrapped(title, 20 if kind == "split" else 14, 4)
        words = measure(label, 9), measure(title, 10, "bold"), measure(detail, 8.5)
        return Card(kind, place, weight, *words)


def _arrange(cards: list[Card]) -> Layout:
    """Packs each subtree against its left neighbours' outline, as Reingold and Tilford do."""
    # For each subtree, the left and right edge of each of its levels, from its own middle.
    outlines: dict[Card, Floats] = {}
    for card in reversed(cards):
        packed = np.empty((0, 2))
        for child in card.children:
            outline = outlines.pop(child)
            shared = min(len(packed), len(outline))
            child.x = float(max(packed[:shared, 1] - outline[:shared, 0] + _GAP, default=0))
            outline += child.x
            outline[:shared, 0] = packed[:shared, 0]
            packed = np.vstack([outline, packed[len(outline) :]])
        middle = card.children[-1].x / 2 if card.children else 0
        for child in card.children:
            child.x -= middle
        outlines[card] = np.vstack([[-card.reach, card.reach], packed - middle])
    rows = [list(row) for _, row in groupby(cards, lambda card: card.place.depth)]
    width = np.ptp(outlines[cards[0]])
    height = sum(max(card.height + card.label.height for card in row) + 30 for row in rows)
    spread = np.clip(_SHAPE * height / width, 1, _MAX_SPREAD)
    tops, y = [], 0.0
    for row in rows:
        tops.append(y)
        y += max(card.label.height and card.label.height + STEM + 3 for card in row)
        # Branches that travel far need more height to turn in.
        travel = spread * max((abs(child.x) for card in row for child in card.children), default=0)
        for card in row:
            card.y = y
            for child in card.children:
                child.x = card.x + spread * child.x
        y += max(card.height for card in row) + (travel and min(18 + 0.11 * travel, 60))
    left = min(card.x - card.reach for card in cards)
    for card in cards:
        card.x -= left
    return Layout(rows, max(card.x + card.reach for card in cards), y, tops)
