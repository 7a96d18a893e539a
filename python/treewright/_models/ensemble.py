"""What forests and boosted models have in common."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.values import Floats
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

    def staged_predict(self, data: Any, *, n_jobs: int | None = None) -> Iterator[NDArray[Any]]:
        """Yields what `predict` gives with one tree, or one round, with two, and so on."""
        fitted = self._fitted
        return map(fitted.answers, fitted.stages(fitted.code(data), fitted.threads(n_jobs)))

    def staged_predict_proba(self, data: Any, *, n_jobs: int | None = None) -> Iterator[Floats]:
        """Yields what `predict_proba` gives with one tree, or one round, with two, and so on."""
        fitted = self._fitted
        fitted.require_task("classification", "staged_predict_proba")
        return fitted.stages(fitted.code(data), fitted.threads(n_jobs), "proba")

    def predict_quantiles(self, data: Any, q: Any, *, n_jobs: int | None = None) -> Floats:
        """The quantiles `q` of each row's response, as rows × quantiles. They never cross."""
        levels = [_checks.real("q", level, least=0, most=1) for level in np.ravel(q).tolist()]
        return self._fitted.predict_quantiles(data, levels, n_jobs, "predict_quantiles")

    def predict_interval(
        self, data: Any, level: float = 0.95, *, n_jobs: int | None = None
    ) -> Floats:
        """Rows × 2: the central interval that holds a new row's response with the chance `level`.

        Its width follows the row's own noise. It is calibrated on the rows that the fit held out,
        and so on new groups or later rows if it was given `groups` or `time`.
        """
        tail = (1 - _checks.real("level", level, above=0, below=1)) / 2
        return self._fitted.predict_quantiles(data, [tail, 1 - tail], n_jobs, "predict_interval")
