"""The node listings of R's `tree` and `rpart`."""

from decimal import Context
from itertools import islice

from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree
from treewright._text import numbers
from treewright._text.conditions import Condition, branch_condition, quoted
from treewright._text.nodes import probabilities
from treewright._text.quinlan import quinlan_lines
from treewright._text.report import MAX_CLASSES_SHOWN

MAX_LEVELS_SHOWN = 200


def listing(tree: FittedTree, max_depth: int | None, max_nodes: int | None) -> str:
    places = list(islice(tree.walk(max_depth), max_nodes))
    match tree.style.listing:
        case "c45" | "id3":
            lines = quinlan_lines(tree, places)
        case "tree":
            lines = _as_tree(tree, places)
        case "rpart":
            lines = _as_rpart(tree, places)
    if hidden := tree.engine.n_nodes - len(places):
        lines.append(
            f"... and {hidden:,} more nodes; listing(max_depth=None, max_nodes=None) shows all"
        )
    return "\n".join(lines)


def _as_tree(tree: FittedTree, places: list[Place]) -> list[str]:
    def words(condition: Condition) -> str:
        if condition.operator == "in":
            return f"{condition.variable.name}: {_levels(condition)}"
        is_clear_of_data = condition.operator == ">=" and not condition.touches
        return str(condition._replace(operator=">") if is_clear_of_data else condition)

    deviances = _costs(tree, places, 4)
    answers = _answers(tree, places, 4)
    if mixes := _probability_rows(tree, places, 4):
        answers = [f"{answer} ( {mix} )" for answer, mix in zip(answers, mixes, strict=True)]
    splits = [words(branch_condition(tree, place)) if place.parent else "root" for place in places]
    return _lines("deviance", bool(mixes), places, splits, deviances, answers)


def _as_rpart(tree: FittedTree, places: list[Place]) -> list[str]:
    def words(condition: Condition) -> str:
        name, gaps = condition.variable.name, " or missing" * condition.or_missing
        if condition.operator == "in":
            return f"{name}={_levels(condition)}{gaps}"
        if condition.threshold:
            return f"{name}{condition.operator:2}{condition.threshold}{gaps}"
        return str(condition)

    costs = _costs(tree, places, 7)
    answers = _answers(tree, places, 7)
    if mixes := _probability_rows(tree, places, 7 if tree.schema.n_classes < 5 else None):
        answers = [f"{answer} ({mix})" for answer, mix in zip(answers, mixes, strict=True)]
    splits = [words(branch_condition(tree, place)) if place.parent else "root" for place in places]
    cost_name = "loss" if tree.schema.n_classes else "deviance"
    return [
        _rows_used(tree),
        "",
        *_lines(cost_name, bool(mixes), places, splits, costs, answers),
    ]


def _rows_used(tree: FittedTree) -> str:
    # A member of an ensemble drops no rows of its own.
    if not (tree.n_dropped and tree.style.unusable):
        return f"n= {tree.n_rows}"
    deleted = f"{tree.n_dropped} observation{'s' * (tree.n_dropped > 1)}"
    return f"n={tree.n_rows} ({deleted} deleted due to missingness)"


def _lines(
    cost_name: str,
    has_probabilities: bool,
    places: list[Place],
    splits: list[str],
    costs: list[str],
    answers: list[str],
) -> list[str]:
    labels = [str(place.number) for place in places]
    width = max(map(len, labels))
    return [
        f"node), split, n, {cost_name}, yval{', (yprob)' * has_probabilities}",
        "      * denotes terminal node",
        "",
        *(
            f"{'  ' * place.depth}{label:>{width}}) {split} {place.node.rows} {cost} {answer}"
            + " *" * (place.node.split is None)
            for place, label, split, cost, answer in zip(
                places, labels, splits, costs, answers, strict=True
            )
        ),
    ]


def _levels(condition: Condition) -> str:
    hidden = len(condition.levels) - MAX_LEVELS_SHOWN
    shown = ",".join(map(quoted, condition.levels[:MAX_LEVELS_SHOWN]))
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def _costs(tree: FittedTree, places: list[Place], digits: int) -> list[str]:
    # Without the noise of summation, which would decide at random how a half is rounded.
    costs = (f"{tree.cost(None).of(place.node):.12e}" for place in places)
    return numbers.column((float(Context(digits).create_decimal(cost)) for cost in costs), digits)


def _answers(tree: FittedTree, places: list[Place], digits: int) -> list[str]:
    if tree.schema.n_classes:
        return [str(tree.answer(place.node)) for place in places]
    values = (place.node.value for place in places)
    return numbers.rounded_column(values, digits, shortest=tree.answer_name != "mean")


def _probability_rows(tree: FittedTree, places: list[Place], digits: int | None) -> list[str]:
    """Class probabilities with common decimals, or each to two digits if `digits` is `None`."""
    n_classes = tree.schema.n_classes
    if not 0 < n_classes <= MAX_CLASSES_SHOWN:
        return []
    cells = [each for place in places for each in probabilities(place, n_classes)]
    texts = numbers.column(cells, digits) if digits else [f"{each:.2g}" for each in cells]
    return [" ".join(texts[at : at + n_classes]) for at in range(0, len(texts), n_classes)]
