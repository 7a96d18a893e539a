"""The nested subtrees that weakest-link pruning passes through."""

from dataclasses import dataclass
from typing import NamedTuple

from treewright import _checks, _core


class Cost(NamedTuple):
    name: str
    loss: list[list[float]] | None = None

    def of(self, node: _core.Node) -> float:
        if self.name == "deviance":
            return node.deviance
        answer, loss = int(node.value), self.loss
        return sum(
            weight * (loss[code][answer] if loss else code != answer)
            for code, weight in node.class_weights
        )


@dataclass(frozen=True)
class Subtree:
    leaves: int
    cost: float
    # The least price per leaf at which this subtree is the best.
    alpha: float
    # `alpha` and `cost` over the root's cost.
    cp: float
    rel_error: float


class Pruning:
    def __init__(self, tree: _core.Tree, cost: Cost) -> None:
        if not tree.is_binary:
            raise ValueError(
                "only a binary tree has a pruning path; use snip, or c45's own confidence"
            )
        self.cost = cost
        self.path = _core.PrunePath(tree, cost)
        found = self.path.subtrees().tolist()
        root = self.root_cost = found[-1][1]
        self.subtrees = [
            Subtree(
                int(leaves),
                total,
                alpha,
                alpha / root if root else 0.0,
                total / root if root else 1.0,
            )
            for leaves, total, alpha in found
        ]

    def choose(self, leaves: int | None, alpha: float | None, cp: float | None) -> int:
        """The position on the path that exactly one of the three arguments names."""
        if sum(each is not None for each in (leaves, alpha, cp)) != 1:
            raise TypeError("give exactly one of leaves, alpha and cp")
        if leaves is not None:
            wanted = _checks.whole("leaves", leaves, 1)
            return max(0, sum(subtree.leaves >= wanted for subtree in self.subtrees) - 1)
        if alpha is not None:
            return self.path.best_at(_checks.real("alpha", alpha, least=0))
        return self.path.best_at(_checks.real("cp", cp, least=0) * self.root_cost)
