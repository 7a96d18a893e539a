"""The summary of one tree."""

import math
from dataclasses import dataclass, replace

from treewright import _core
from treewright._data.values import Level
from treewright._fitted.pruning import Subtree
from treewright._fitted.tree import FittedTree
from treewright._text import numbers
from treewright._text.report import (
    Block,
    Fact,
    Grid,
    Report,
    dropped_rows,
    name_list,
    positive_class,
    ratio,
)

_MAX_CP_ROWS = 40
_KINDS = {"mean": "Regression", "rate": "Poisson", "risk": "Survival"}


@dataclass(frozen=True, repr=False)
class TreeSummary(Report):
    learner: str
    response: str
    # The class that the fit was told is the event.
    positive: Level | None
    n_rows: int
    n_dropped: int
    # How many of the dropped rows have a response and some predictor.
    n_kept_by_cart: int
    n_leaves: int
    # The predictors, in the order in which the listing first uses them.
    used: list[str]
    deviance: float
    df: int
    # The deviance over `df` rows of the mean weight.
    residual_mean_deviance: float
    # For classes; with weights or priors, these are weighted.
    misclassified: float | None
    weight: float
    error_rate: float | None
    # "weights", "priors", both or nothing.
    adjusted_by: str
    # For a regression `tree`.
    residuals: dict[str, float] | None
    # For `cart`, smallest tree first.
    cp_table: list[Subtree] | None
    importance: dict[str, float]
    # "Classification", "Regression", "Poisson" or "Survival".
    kind: str

    def _blocks(self) -> list[Block]:
        divisor = numbers.signif(self.df * self.weight / self.n_rows, 12)
        blocks: list[Block] = [
            f"{self.kind} tree for {self.response}",
            *positive_class(self.positive),
            Fact("Variables actually used in tree construction", name_list(self.used)),
            Fact("Number of terminal nodes", str(self.n_leaves)),
            Fact("Residual mean deviance", ratio(self.deviance, divisor, is_count=False)),
        ]
        if self.misclassified is not None:
            blocks.append(
                Fact("Misclassification error rate", ratio(self.misclassified, self.weight))
            )
        if self.adjusted_by:
            blocks.append(Fact("Figures adjusted by", self.adjusted_by))
        kept = "rows that miss a predictor"
        if self.n_kept_by_cart < self.n_dropped:
            kept = f"{self.n_kept_by_cart} of them"
        advice = f" (cart keeps {kept})" * bool(self.n_kept_by_cart)
        blocks += dropped_rows(self.n_dropped, advice)
        if self.residuals:
            figures = numbers.column(self.residuals.values(), 4)
            blocks += ["Distribution of residuals:", Grid(list(self.residuals), [figures])]
        if self.cp_table:
            blocks += ["", "Pruning path:", *_cp_blocks(self.cp_table), *self._importance_blocks()]
        return blocks

    def _importance_blocks(self) -> list[Block]:
        total = sum(self.importance.values())
        shares = [(name, score / total) for name, score in self.importance.items() if score > 0]
        rows = [[name, f"{share:.0%}"] for name, share in shares[:20]]
        return ["", "Variable importance:", Grid(["predictor", "share"], rows)] if rows else []


def _cp_blocks(table: list[Subtree]) -> list[Block]:
    shown = table[:_MAX_CP_ROWS]
    columns = (
        numbers.column((row.cp for row in shown), 4),
        [str(row.leaves) for row in shown],
        numbers.column((row.rel_error for row in shown), 4),
    )
    grid = Grid(["cp", "leaves", "rel error"], list(zip(*columns, strict=True)))
    hidden = len(table) - len(shown)
    return [grid, f"... and {hidden:,} larger trees; see cp_table"] if hidden else [grid]


def summarise(tree: FittedTree) -> TreeSummary:
    used: dict[str, None] = {}
    deviance = mistakes = 0.0
    for place in tree.walk():
        node = place.node
        if node.split is None:
            deviance += node.deviance
        else:
            used[tree.schema.features[node.split.test.column].name] = None
        mistakes += _resting_mistakes(tree.engine, node)
    mistakes = mistakes if tree.misclassified is None else tree.misclassified
    weight, df = tree.engine.node(0).weight, tree.n_rows - tree.n_leaves
    divisor = df * (weight / tree.n_rows)
    is_classifier = tree.schema.n_classes > 0
    return TreeSummary(
        learner=tree.settings.learner,
        response=tree.response,
        positive=tree.settings.positive,
        n_rows=tree.n_rows,
        n_dropped=tree.n_dropped,
        n_kept_by_cart=tree.kept_by_cart,
        n_leaves=tree.n_leaves,
        used=list(used),
        deviance=deviance,
        df=df,
        residual_mean_deviance=deviance / divisor if divisor > 0 else math.nan,
        misclassified=(int(mistakes) if mistakes % 1 == 0 else mistakes) if is_classifier else None,
        weight=weight,
        error_rate=mistakes / (weight or math.nan) if is_classifier else None,
        adjusted_by=tree.adjusted_by,
        residuals=tree.residual_spread(),
        cp_table=_cp_table(tree) if tree.style.reports_cp_table else None,
        importance=tree.importance(),
        kind="Classification" if is_classifier else _KINDS[tree.answer_name],
    )


def _resting_mistakes(engine: _core.Tree, node: _core.Node) -> float:
    """The weight of the training rows that rest at a node and are not of its class."""
    if not node.class_weights:
        return 0.0
    children = [engine.node(child) for child in node.children]
    if children and sum(child.rows for child in children) >= node.rows:
        return 0.0

    def wrong(part: _core.Node) -> float:
        return sum(weight for code, weight in part.class_weights if code != node.value)

    return wrong(node) - sum(map(wrong, children))


def _cp_table(tree: FittedTree) -> list[Subtree]:
    pruning = tree.pruning(None)
    whole, *smaller = pruning.subtrees
    cp = tree.min_cp(pruning.cost)
    return [*reversed(smaller), replace(whole, cp=cp, alpha=cp * pruning.root_cost)]
