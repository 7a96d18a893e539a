"""A tree as a collapsible outline, for notebooks. It needs no script."""

from collections import deque
from html import escape

from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._text import node_display
from treewright._text.conditions import branch_condition
from treewright._text.nodes import probabilities

MAX_NODES = 600
MAX_DEPTH = 20
MAX_BRANCHES = 50
# Levels start open as long as no more than this many nodes show.
_MAX_OPEN = 32
_MAX_LEVEL_CHARACTERS = 120

_STYLE = """<style>
.tw-tree{font:13px/1.5 system-ui,sans-serif;max-width:54em;overflow-x:auto}
.tw-tree .tw-row{display:flex;align-items:center;gap:.7em;padding:2px 4px;border-radius:4px}
.tw-tree .tw-row:hover{background:#8882}
.tw-tree summary{cursor:pointer;list-style:none}
.tw-tree .tw-row::before{content:"";flex:none;width:.8em;opacity:.55}
.tw-tree summary.tw-row::before{content:"\\25B8"}
.tw-tree details[open]>summary.tw-row::before{content:"\\25BE"}
.tw-tree .tw-below{margin-left:.6em;padding-left:.6em;border-left:1px solid #8885}
.tw-tree .tw-ask{flex:1;min-width:12em;overflow-wrap:anywhere}
.tw-tree .tw-n{flex:none;width:5.5em;text-align:right;font-variant-numeric:tabular-nums}
.tw-tree .tw-mix{flex:none;display:flex;width:9em;height:.7em;border-radius:3px;overflow:hidden;
background:#8883}
.tw-tree .tw-say{flex:none;width:13em;overflow-wrap:anywhere}
.tw-tree .tw-key{display:inline-block;width:.75em;height:.75em;border-radius:50%;
margin:0 .35em 0 1em}
.tw-tree small{font-size:.9em;opacity:.65}
</style>"""


def outline(tree: FittedTree) -> str:
    return _Outline(tree).html()


class _Outline:
    def __init__(self, tree: FittedTree) -> None:
        self.tree = tree
        self.colours = node_display.tree_colours(tree)
        self.places = [next(tree.walk())]
        # The children that are shown, by their parent's position.
        self.below: dict[int, list[Place]] = {}
        pending = deque(self.places)
        while pending and pending[0].depth < MAX_DEPTH and len(self.places) < MAX_NODES:
            place = pending.popleft()
            self.below[place.position] = node_display.children(tree, place)[:MAX_BRANCHES]
            self.places += self.below[place.position]
            pending += self.below[place.position]
        is_small = len(self.places) <= _MAX_OPEN
        self.open_depth = MAX_DEPTH if is_small else max(1, self.places[_MAX_OPEN].depth - 1)
        means = [place.node.value for place in self.places]
        self.low, self.spread = min(means), max(means) - min(means)

    def html(self) -> str:
        tree = self.tree
        size = f"{node_display.counted(tree.n_leaves, 'leaf', 'leaves')}, depth {tree.depth}"
        size += f"; {node_display.footnote(tree)}" * bool(tree.adjusted_by)
        counted = "weight" if tree.adjusted_by and tree.style.divides_rows else "rows"
        keys = {
            colour: "others" if colour == node_display.OTHER else str(label)
            for colour, label in zip(self.colours, tree.schema.response.levels, strict=True)
        }
        legend = "".join(
            f'<span class="tw-key" style="background:{colour}"></span>{escape(keys[colour])}'
            for colour in sorted(keys, key=lambda colour: colour == node_display.OTHER)
        )
        answers = "class" if keys else tree.answer_name
        hidden = tree.engine.n_nodes - len(self.places)
        note = f"<small>{hidden:,} more nodes are not shown; nodes() has them all.</small>"
        return (
            f'<div class="tw-tree tex2jax_ignore mathjax_ignore">{_STYLE}'
            f"<p><strong>{escape(tree.response)}</strong> <small>{size}</small>{legend}</p>"
            '<div class="tw-row"><small class="tw-ask">node and condition</small>'
            f'<span class="tw-n"><small>{counted}</small></span>'
            '<span class="tw-mix" style="background:none"></span>'
            f'<span class="tw-say"><small>{answers}</small></span></div>'
            f"{self._node(self.places[0])}{note * bool(hidden)}</div>"
        )

    def _node(self, place: Place) -> str:
        shown = self.below.get(place.position, [])
        cells = self._cells(place, len(place.node.children) - len(shown))
        if not shown:
            return f'<div class="tw-row">{cells}</div>'
        return (
            f"<details{' open' * (place.depth < self.open_depth)}>"
            f'<summary class="tw-row">{cells}</summary>'
            f'<div class="tw-below">{"".join(map(self._node, shown))}</div></details>'
        )

    def _cells(self, place: Place, n_hidden: int) -> str:
        node = place.node
        if self.colours:
            parts = node_display.mix(place, self.colours)
            answer = str(self.tree.answer(node))
            aside = node_display.percent(probabilities(place, len(self.colours))[int(node.value)])
        else:
            length = (node.value - self.low) / (self.spread or 1)
            parts = {node_display.PALETTE[0]: 0.03 + 0.97 * length}
            answer, aside = node_display.figure(node.value, self.spread), ""
        aside += node_display.star(self.tree)
        bar = "".join(
            f'<span style="width:{fraction:.1%};background:{colour}"></span>'
            for colour, fraction in parts.items()
        )
        answer = escape(answer) if node.children else f"<strong>{escape(answer)}</strong>"
        more = f" <small>({n_hidden:,} branches not shown)</small>" * bool(n_hidden)
        return (
            f'<span class="tw-ask"><small>{place.number}</small> '
            f"{escape(self._condition(place))}{more}</span>"
            f'<span class="tw-n">{node_display.amount(self.tree, place)}</span>'
            f'<span class="tw-mix">{bar}</span>'
            f'<span class="tw-say">{answer} <small>{aside}</small></span>'
        )

    def _condition(self, place: Place) -> str:
        if not place.parent:
            return "all rows"
        condition = branch_condition(self.tree, place)
        link = ": " if condition.operator == "in" else " " if condition.threshold else " is "
        return (
            condition.variable.name + link + node_display.outcome(condition, _MAX_LEVEL_CHARACTERS)
        )
