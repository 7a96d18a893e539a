"""Figures as tags, and the tree's picture with buttons that open what it folds away."""

import base64
import io
from collections.abc import Callable

from htmltools import Tag, tags
from matplotlib.figure import Figure

from treewright._fitted.tree import FittedTree
from treewright._plots.tree_picture import draw_tree


def image(draw: Callable[..., object], description: str) -> Tag:
    # A figure of our own, as pyplot belongs to the user's thread.
    figure = Figure()
    draw(ax=figure)
    return _as_image(figure, description)


def tree_view(tree: FittedTree, node: int) -> Tag:
    """The subtree of `node`. Its buttons send the number of another as the input `open`."""
    figure = Figure()
    ax = draw_tree(tree, ax=figure, node=node)
    picture = _as_image(figure, "the tree")
    cards = {card.get_gid(): card for card in ax.patches}
    buttons = []
    for gid, card in cards.items():
        if not gid or not gid.startswith("node-"):
            continue
        position = int(gid.removeprefix("node-"))
        children = tree.engine.node(position).children
        if children and f"node-{children[0]}" not in cards:
            box = card.get_window_extent().transformed(figure.transFigure.inverted())
            where = f"left:{box.x0:.2%};top:{1 - box.y1:.2%}"
            style = f"{where};width:{box.width:.2%};height:{box.height:.2%}"
            number = int(tree.numbers[position])
            buttons.append(_opener(number, "", title=f"Open node {number}", style=style))
    ways_back = [_opener(1, "Whole tree"), _opener(node // 2, "Up one level")] if node > 1 else []
    hint = [tags.small("Click a stack of cards to open it.")] if buttons else []
    return tags.div(
        tags.nav(*ways_back, *hint),
        tags.div(picture, *buttons, class_="frame", onclick="this.classList.toggle('zoomed')"),
    )


def _opener(node: int, text: str, **attributes: str) -> Tag:
    # As text, since a deep node's number is too long for JavaScript.
    send = f"Shiny.setInputValue('open', '{node}', {{priority: 'event'}})"
    return tags.button(text, {"onclick": f"event.stopPropagation(); {send}", **attributes})


def _as_image(figure: Figure, description: str) -> Tag:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return tags.img(src=source, alt=description)
