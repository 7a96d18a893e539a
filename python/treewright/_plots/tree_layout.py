"""Where the cards of a tree's picture go. Lengths are in points at full size; y runs downwards."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from treewright._data.values import Floats
from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._plots.split_panels import SplitPanels
from treewright._plots.tree_cards import Card, CardWriter

# Unless a depth is asked for, a node shows only this many of its largest branches.
MAX_BRANCHES = 12
# Between a card and the label of the branch that leads to it.
STEM = 5.0
_GAP = 5.0
_MAX_CARDS_UNASKED = 150
_WINDOW = (1250.0, 720.0)
# Small trees are spread out towards the shape of a slide.
_SHAPE, _MAX_SPREAD, _MAX_SPREAD_WIDTH = 2.0, 2.3, 1500.0
# What the largest drop in deviance adds to the length of its branches.
_LONGEST_DROP = 150.0


class Look(NamedTuple):
    """What the user has asked to see."""

    uniform: bool = True
    all_levels: bool = False
    panels: SplitPanels | None = None


class Layout(NamedTuple):
    rows: list[list[Card]]
    width: float
    height: float

    @property
    def cards(self) -> list[Card]:
        return [card for row in self.rows for card in row]

    def fits(self, room: Floats) -> bool:
        return bool(self.width <= room[0] and self.height <= room[1])


def lay_out(
    tree: FittedTree, top: Place, max_depth: int | None, room: Floats, look: Look
) -> Layout:
    """To `max_depth` below `top`; without one, all of it if it fits the room, or else its top."""
    max_branches = MAX_BRANCHES if max_depth is None and not look.all_levels else None
    writer = CardWriter(tree, top, max_branches, look.all_levels, look.panels)

    def arranged(depth: int) -> Layout:
        return _arrange(writer.cards(depth), None if look.uniform else tree)

    if max_depth is not None:
        return arranged(max_depth)
    if len(writer.places(tree.depth)) <= _MAX_CARDS_UNASKED:
        whole = arranged(tree.depth)
        if whole.fits(room):
            return whole
    layout = arranged(1)
    for depth in range(2, tree.depth - top.depth + 1):
        if len(writer.places(depth)) > _MAX_CARDS_UNASKED:
            break
        # If some of the tree is hidden anyway, larger text is worth more than another level.
        if not (deeper := arranged(depth)).fits(np.minimum(room, _WINDOW)):
            break
        layout = deeper
    return layout


def _arrange(cards: list[Card], by_deviance_of: FittedTree | None) -> Layout:
    width = _pack(cards, by_level=by_deviance_of is None)
    rows = [list(row) for _, row in groupby(cards, lambda card: card.place.depth)]
    height = sum(max(card.height + card.label.height for card in row) + 30 for row in rows)
    spread = np.clip(min(_SHAPE * height, _MAX_SPREAD_WIDTH) / width, 1, _MAX_SPREAD)
    for card in cards:
        for child in card.children:
            child.x = card.x + spread * child.x
    if by_deviance_of is None:
        _stack_by_level(rows)
    else:
        _stack_by_deviance(cards, by_deviance_of)
    left = min(card.x - card.reach for card in cards)
    for card in cards:
        card.x -= left
    right = max(card.x + card.reach for card in cards)
    return Layout(rows, right, max(card.y + card.height for card in cards))


def _pack(cards: list[Card], by_level: bool) -> float:
    """Packs each subtree against its left neighbours' outline, as Reingold and Tilford do.

    Sets each x from the parent's, and returns the width. Cards that will not stand in levels need
    the whole width of their subtree to themselves.
    """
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
        if not by_level:
            outlines[card] = np.array([[outlines[card].min(), outlines[card].max()]])
    return float(np.ptp(outlines[cards[0]]))


def _room_for_labels(cards: list[Card]) -> float:
    return max((card.label.height and card.label.height + STEM + 3 for card in cards), default=0)


def _room_to_turn(cards: list[Card]) -> float:
    """Branches that travel far need more height to turn in."""
    travel = max((abs(child.x - card.x) for card in cards for child in card.children), default=0)
    return min(18 + 0.11 * travel, 60)


def _stack_by_level(rows: list[list[Card]]) -> None:
    y = 0.0
    for row in rows:
        top = y + _room_for_labels(row)
        bottom = top + max(card.height for card in row)
        y = bottom + _room_to_turn(row)
        for card in row:
            card.y, card.turn = top, (bottom, y)


def _stack_by_deviance(cards: list[Card], tree: FittedTree) -> None:
    """Past the room that all need, branches are as long as their split's drop in deviance."""

    def drop(card: Card) -> float:
        node = card.place.node
        below = sum(tree.engine.node(child).deviance for child in node.children)
        return max(node.deviance - below, 0.0)

    drops = {card: drop(card) for card in cards if card.children}
    unit = _LONGEST_DROP / (max(drops.values(), default=0) or 1)
    turn, labels = min(_room_to_turn(cards), 30), _room_for_labels(cards[1:])
    cards[0].y = _room_for_labels(cards[:1])
    for card, fall in drops.items():
        card.turn = card.y + card.height, card.y + card.height + turn
        for child in card.children:
            child.y = card.turn[1] + unit * fall + labels
