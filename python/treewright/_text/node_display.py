"""What pictures and outlines show of a node: its colours, its short texts and what it hides."""

import math
from collections.abc import Sequence

from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._text.conditions import Condition, quoted
from treewright._text.nodes import probabilities

# Okabe and Ito's colours and three of Paul Tol's, which colour-blind readers can tell apart.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#999933", "#882255"),
)
OTHER = "#aab1ba"
_SIGNS = {"<=": "≤", ">=": "≥"}


def class_colours(sizes: Sequence[float]) -> list[str]:
    """A colour for each class. If there are too few, the largest classes get them."""
    largest = sorted(range(len(sizes)), key=lambda code: -sizes[code])[: len(PALETTE)]
    colours = dict(zip(sorted(largest), PALETTE, strict=False))
    return [colours.get(code, OTHER) for code in range(len(sizes))]


def tree_colours(tree: FittedTree) -> list[str]:
    return class_colours(probabilities(next(tree.walk()), tree.schema.n_classes))


def mix(place: Place, colours: Sequence[str]) -> dict[str, float]:
    """Each colour's fraction of a node, with the uncoloured classes last."""
    found = dict.fromkeys((*PALETTE, OTHER), 0.0)
    for colour, fraction in zip(colours, probabilities(place, len(colours)), strict=True):
        found[colour] += fraction
    return {colour: fraction for colour, fraction in found.items() if fraction > 0}


def children(tree: FittedTree, place: Place) -> list[Place]:
    found = []
    for branch, position in enumerate(place.node.children):
        number = 2 * place.number + branch if tree.is_binary else int(tree.numbers[position])
        node = tree.engine.node(position)
        found.append(Place(node, position, number, place.depth + 1, place, branch))
    return found


def leaf_counts(tree: FittedTree) -> list[int]:
    """The leaves below each node, by position. Children are stored after their parent."""
    counts = [1] * tree.engine.n_nodes
    for position in reversed(range(len(counts))):
        counts[position] = sum(counts[child] for child in tree.engine.node(position).children) or 1
    return counts


def outcome(condition: Condition, max_characters: float) -> str:
    """A condition without its predictor's name, with as many levels as there is room for."""
    if condition.operator == "in":
        words = _levels(condition, max_characters)
    else:
        sign = _SIGNS.get(condition.operator, condition.operator.removeprefix("is "))
        words = f"{sign} {condition.threshold}".rstrip()
    return words + " or missing" * condition.or_missing


def _levels(condition: Condition, room: float) -> str:
    names = [quoted(level) for level in condition.levels]
    if condition.variable.kind == "ordered" and len(names) > 3 and room < math.inf:
        return f"{names[0]} to {names[-1]}"
    if len(whole := ", ".join(names)) <= room or len(names) == 1:
        return whole
    shown = 1
    while len(", ".join(names[: shown + 1])) <= room - len(" and 10 more"):
        shown += 1
    return f"{', '.join(names[:shown])} and {len(names) - shown:,} more"


def amount(tree: FittedTree, *places: Place) -> str:
    """The rows in nodes. Quinlan's trees divide a row among branches, so they give the weight."""
    divides = tree.style.divides_rows
    return weight_text(sum(place.node.weight if divides else place.node.rows for place in places))


def weight_text(size: float) -> str:
    text = f"{size:,.{int(size < 10_000)}f}".removesuffix(".0")
    return text if 1 <= size < 1e12 else f"{size:.2g}"


def footnote(tree: FittedTree) -> str:
    """What the star beside a probability or a mean stands for, if they have one."""
    return f"* adjusted by {tree.adjusted_by}" * bool(tree.adjusted_by)


def star(tree: FittedTree) -> str:
    return "*" * bool(tree.adjusted_by)


def percent(fraction: float) -> str:
    """Only a pure node reads 100%."""
    return f"{fraction if fraction > 1 - 1e-9 else min(fraction, 0.99):.0%}"


def figure(value: float, spread: float = 0.0) -> str:
    """Short, but with the decimals that tell apart values which span `spread`."""
    if not math.isfinite(value):
        return f"{value:g}"
    # A mean of residuals, say, misses zero by rounding alone.
    if abs(value) <= 1e-12 * spread:
        return "0"
    power = math.floor(math.log10(abs(value)))
    last = min(math.floor(math.log10(spread or abs(value))) - 2, power - 1)
    digits = min(power - last + 1, 15)
    return f"{value:,.{max(0, digits - 1 - power)}f}" if -5 < power < 12 else f"{value:.{digits}g}"


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
