"""A fitted forest."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from treewright._data.values import Floats
from treewright._evaluation.measure import Measure
from treewright._evaluation.metrics import METRICS, Context
from treewright._evaluation.rows import rows_to_score
from treewright._fitted.forest import FittedForest
from treewright._models.base import Model
from treewright._models.ensemble import Ensemble
from treewright._models.members import MemberTrees
from treewright._models.tree import Tree
from treewright._text.forest_summary import ForestSummary, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Forest(Model[FittedForest], Ensemble[FittedForest], record=FittedForest):
    """A random forest, or bagged trees. Printing it gives a short report."""

    @property
    def trees(self) -> Sequence[Tree]:
        return MemberTrees(self)

    @property
    def oob_error(self) -> float:
        """The error on the rows that have an out-of-bag prediction.

        It is the error rate, the mean squared error or Poisson deviance, or 1 − concordance. With
        `groups`, it is the error on new groups.
        """
        return self._fitted.oob_error

    @property
    def oob_curve(self) -> Floats:
        """`oob_error` after each tree."""
        return self._fitted.engine.oob_curve

    @property
    def oob_prediction(self) -> NDArray[Any]:
        """For each row of the training table, the answer of the trees that never drew it.

        A row that every tree drew, or that the fit left out, has NaN, or `None` among labels.
        """
        return self._fitted.oob_prediction()

    @property
    def oob_confusion(self) -> NDArray[Any]:
        """Out-of-bag counts, weighted, with predictions in rows, in the order of `classes`."""
        self._fitted.require_task("classification", "oob_confusion")
        return self._fitted.oob_confusion()

    def importance(self, kind: str = "impurity") -> dict[str, float]:
        """A tree's mean fall in impurity from each predictor, largest first.

        With `kind="permutation"`, the mean rise in a tree's out-of-bag error when the predictor is
        shuffled, which unlike impurity does not favour predictors with many values.
        """
        return self._fitted.importance(kind)

    def summary(self) -> ForestSummary:
        return summarise(self._fitted)

    def plot(
        self,
        data: Any = None,
        truth: Any = None,
        *,
        weights: Any = None,
        exposure: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The out-of-bag error by number of trees and, given `data`, the error on those rows.

        `truth`, `weights` and `exposure` are as for `try_tree`.
        """
        from treewright._plots import forest

        fitted = self._fitted
        if data is None:
            return forest.errors(fitted, None, ax=ax)
        table, observed = rows_to_score(fitted.schema, data, truth, weights, exposure)
        error = Measure(METRICS[fitted.error.metric], Context({}))
        stages = fitted.stages(table, fitted.threads())
        curve = np.array([error(observed.truth, stage, observed.weights) for stage in stages])
        return forest.errors(fitted, curve, ax=ax)
