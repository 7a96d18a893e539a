"""What forests and boosted models tell of their trees."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _core
from treewright._fitted.record import Facade, FittedT
from treewright._fitted.tree import FittedTree
from treewright._models.members import MemberTrees
from treewright._text.nodes import Node


@dataclass(frozen=True)
class MemberNode(Node):
    # The index in `trees`.
    tree: int = field(kw_only=True)


class Ensemble(Facade[FittedT]):
    def nodes(self) -> list[MemberNode]:
        """The `nodes()` of each tree in turn, with its index. A data frame accepts the list."""
        trees = enumerate(MemberTrees(self))
        return [MemberNode(**vars(node), tree=at) for at, tree in trees for node in tree.nodes()]

    def apply(self, data: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """Rows × trees: the number of the leaf that each row reaches in each tree."""
        fitted = self._fitted
        table, threads = fitted.code(data), fitted.threads(n_jobs)
        numbers: NDArray[Any] = _core.apply_members(fitted.engine, table, threads)
        # Past depth 62, numbers outgrow int64.
        for index in np.flatnonzero(~numbers.all(axis=1)).tolist():
            tree = FittedTree.member_of(fitted, index)
            numbers = numbers.astype(object, copy=False)
            numbers[index] = tree.numbers[tree.engine.apply(table, threads)]
        return numbers.T
