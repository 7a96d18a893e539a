"""The cards of a tree's picture: what each says, and how large it is, in points at full size."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._plots.split_panels import Panel, SplitPanels
from treewright._plots.style import GLUE, shown, wrapped
from treewright._plots.survival_panels import SurvivalPanels
from treewright._text import node_display
from treewright._text.conditions import branch_condition
from treewright._text.nodes import class_probability

MAX_CARDS = 2000
LINE_HEIGHT = 1.22
PADDING = 4.0
BAR_HEIGHT = 5.0
PANEL_HEIGHT = 46.0
_PANEL_WIDTH = 124.0
_CURVE_WIDTH = 84.0
_MIN_WIDTH = 38.0
# With more cards than this, they give up their class counts, and width for height.
_MAX_WIDE_CARDS = 45
_COUNTS_IN_A_LINE = 3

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
    number: TextBox
    panel: Panel | None = None
    # The names of the ends of the panel's axis.
    ends: tuple[TextBox, ...] = ()
    children: list["Card"] = field(default_factory=list)
    # The middle of the top edge.
    x: float = 0.0
    y: float = 0.0
    # Between these heights, the branches below it turn towards their cards.
    turn: tuple[float, float] = (0.0, 0.0)

    @property
    def width(self) -> float:
        ends = sum(end.width + PADDING for end in self.ends)
        texts = max(self.title.width, self.detail.width, self.number.width, ends)
        least = (_CURVE_WIDTH if self.panel.lines else _PANEL_WIDTH) if self.panel else _MIN_WIDTH
        return max(least, 1.04 * texts + 2 * PADDING)

    @property
    def height(self) -> float:
        texts = self.number.height + self.title.height + self.detail.height
        return texts + self.panel_height + BAR_HEIGHT + 2 * PADDING + 3

    @property
    def panel_height(self) -> float:
        return PANEL_HEIGHT + self.ends[0].size * LINE_HEIGHT + 5 if self.panel else 0.0

    @property
    def reach(self) -> float:
        """Half the width of the card or of its label."""
        return max(self.width, self.label.width + 2 * PADDING) / 2


class CardWriter:
    """Chooses the nodes to show, and words their cards."""

    def __init__(
        self,
        tree: FittedTree,
        top: Place,
        max_branches: int | None,
        all_levels: bool,
        panels: SplitPanels | None,
    ) -> None:
        self._tree, self._top, self._max_branches = tree, top, max_branches
        self._all_levels, self._panels = all_levels, panels
        self._curves = tree.node_lifetimes and SurvivalPanels(tree.node_lifetimes)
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
        is_wide = len(places) <= _MAX_WIDE_CARDS
        last_depth = self._top.depth + max_depth
        cards = {
            place.position: self._card(place, place.depth < last_depth, spread, is_wide)
            for place in places
        }
        for place in places[1:]:
            assert place.parent
            cards[place.parent.position].children.append(cards[place.position])
        for card in cards.values():
            split = card.place.node.split
            # A panel's axis rises to the right, but a flipped split has its high values first.
            if self._panels and split and split.test.flipped:
                card.children.reverse()
        rests = [
            self._add_rest(card)
            for card in cards.values()
            if 0 < len(card.children) < len(card.place.node.children)
        ]
        return sorted([*cards.values(), *rests], key=lambda card: card.place.depth)

    def _card(self, place: Place, is_open: bool, spread: float, is_wide: bool) -> Card:
        tree, node, star = self._tree, place.node, node_display.star(self._tree)
        label = self._label(place) if place.parent else ""
        amount = node_display.amount(tree, place)
        lines = [f"n = {amount}{star * tree.style.divides_rows}"]
        if node.counts:
            events = node_display.weight_text(node.counts[0])
            lines.append(f"{events} event{'s' * (events != '1')}{star}")
        if n_classes := tree.schema.n_classes:
            answer = shown(tree.answer(node))
        else:
            answer = node_display.figure(node.value, spread) + star
        kind: Kind
        if node.split and is_open:
            kind, title = "split", shown(tree.schema.features[node.split.test.column].name)
            lines = lines if n_classes else [f"{tree.answer_name} {answer}", *lines]
        else:
            kind, title = "folded" if node.split else "leaf", answer
            if n_classes and node.rows:
                share = node_display.percent(class_probability(place, int(node.value)))
                # An adjusted share is no share of the rows.
                parts = [share + star, *lines] if star else [share, f"of {amount}"]
                lines = [" ".join(parts)] if is_wide else parts
        if is_wide and node.rows and 1 < n_classes <= len(node_display.PALETTE):
            lines.append(self._class_counts(place) + star)
        if kind == "folded":
            lines.append(f"{self._leaves[place.position]:,} leaves")
        number = f"node {place.number}" if is_wide or kind == "folded" else str(place.number)
        card = self._worded(kind, place, node.weight, label, title, "\n".join(lines), number)
        if kind == "split" and self._panels:
            card.panel = self._panels.of(place)
        elif kind != "split" and self._curves:
            card.panel = self._curves.of(place)
        if card.panel:
            card.ends = tuple(measure(wrapped(end, 14, 1), 8.2) for end in card.panel.ends)
        return card

    def _class_counts(self, place: Place) -> str:
        weights = dict(place.node.class_weights)
        codes = range(self._tree.schema.n_classes)
        counts = [node_display.weight_text(weights.get(code, 0)) for code in codes]
        starts = codes[::_COUNTS_IN_A_LINE]
        return " /\n".join(" / ".join(counts[at : at + _COUNTS_IN_A_LINE]) for at in starts)

    def _label(self, place: Place) -> str:
        condition = branch_condition(self._tree, place)
        words = node_display.outcome(condition, math.inf if self._all_levels else 48)
        # Lines break between levels and phrases, and inside only those that are long.
        phrases = re.split(r"(?<=,) | (?=and [\d,]+ more$|or missing$)", words)
        glued = " ".join(each.replace(" ", GLUE) if len(each) <= 26 else each for each in phrases)
        if self._all_levels:
            words = wrapped(glued, max(18, int(2 * math.sqrt(len(glued)))), len(glued) + 1)
        else:
            words = wrapped(glued, 18, 5)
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
        number: str = "",
    ) -> Card:
        title = wrapped(title, 20 if kind == "split" else 14, 4)
        words = measure(label, 9), measure(title, 10, "bold"), measure(detail, 8.5)
        return Card(kind, place, weight, *words, measure(number, 8.2))
