"""A fitted forest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.values import Floats, Level
from treewright._models.base import Model
from treewright._models.members import MemberTrees
from treewright._models.tree import Tree
from treewright._text import numbers
from treewright._text.report import Block, Fact, Report, confusion_blocks, dropped_rows


@dataclass(frozen=True, repr=False)
class ForestSummary(Report):
    learner: str
    task: str
    response: str
    n_rows: int
    n_dropped: int
    n_trees: int
    max_features: int
    n_predictors: int
    oob_error: float
    # Out of bag, with predictions in rows, in the order of `labels`. `None` for regression.
    confusion: NDArray[np.int64] | None
    labels: list[Level]

    def _blocks(self) -> list[Block]:
        name = "Bagged trees" if self.learner == "bagging" else "Random forest"
        measure = "mean squared error" if self.confusion is None else "error rate"
        error = (
            "none: no row was left out"
            if math.isnan(self.oob_error)
            else numbers.number(self.oob_error)
        )
        blocks: list[Block] = [
            f"{name} for {self.response} ({self.task})",
            Fact("Number of trees", str(self.n_trees)),
            Fact("Predictors tried at each split", f"{self.max_features} of {self.n_predictors}"),
            Fact("Rows", str(self.n_rows)),
            *dropped_rows(self.n_dropped),
            Fact(f"Out-of-bag {measure}", error),
        ]
        if self.confusion is not None and not math.isnan(self.oob_error):
            blocks += confusion_blocks("Out-of-bag confusion matrix", self.confusion, self.labels)
        return blocks


class Forest(Model[_core.Forest]):
    """A random forest, or bagged trees. Printing it gives a short report."""

    _engine_type = _core.Forest

    @property
    def trees(self) -> Sequence[Tree]:
        return MemberTrees(self)

    @property
    def oob_error(self) -> float:
        """The error rate or mean squared error of the rows that have an out-of-bag prediction."""
        return float(self.oob_curve[-1])

    @property
    def oob_curve(self) -> Floats:
        """`oob_error` after each tree."""
        return self._engine.oob_curve

    @property
    def oob_prediction(self) -> NDArray[Any]:
        """For each row of the training table, the answer of the trees that never drew it.

        A row that every tree drew, or that the fit left out, has NaN, or `None` among labels.
        """
        predictions = self._engine.oob_prediction
        if not len(predictions):
            raise ValueError(
                "a forest grown on a Dask frame keeps no answer for each row; see oob_error"
            )
        unused = np.array(self._fit.facts.get("unused_rows", []), np.intp)
        predictions = np.insert(predictions, unused - np.arange(len(unused)), np.nan)
        is_absent = np.isnan(predictions)
        if self._schema.n_classes and is_absent.any():
            labels = self._answers(np.nan_to_num(predictions)).astype(object)
            labels[is_absent] = None
            return labels
        return self._answers(predictions)

    @property
    def oob_confusion(self) -> NDArray[np.int64]:
        """Out-of-bag counts, with predictions in rows, in the order of `classes`."""
        self._require_task("classification", "oob_confusion")
        counts = np.zeros((self._schema.n_classes,) * 2, np.int64)
        for predicted, truth, count in self._engine.oob_confusion:
            counts[predicted, truth] = count
        return counts

    def importance(self, kind: str = "impurity") -> dict[str, float]:
        """A tree's mean fall in impurity from each predictor, largest first.

        With `kind="permutation"`, the mean rise in a tree's out-of-bag error when the predictor is
        shuffled, which unlike impurity does not favour predictors with many values.
        """
        is_impurity = _checks.choice("kind", kind, ("impurity", "permutation")) == "impurity"
        return self._ranked(self._engine.gains() if is_impurity else self._engine.harms())

    def predict_quantiles(self, data: Any, q: Any, *, n_jobs: int | None = None) -> Floats:
        """The quantiles `q` of each row's response, as rows × quantiles. They never cross."""
        self._require_task("regression", "predict_quantiles")
        levels = [_checks.real("q", level, least=0, most=1) for level in np.ravel(q).tolist()]
        return self._engine.predict_quantiles(
            self._schema.code(data), levels, self._threads(n_jobs)
        )

    def summary(self) -> ForestSummary:
        return ForestSummary(
            learner=self._fit.learner,
            task=self.task,
            response=self.response,
            n_rows=self.n_rows,
            n_dropped=self.n_dropped,
            n_trees=len(self.trees),
            max_features=self._fit.settings["max_features"],
            n_predictors=len(self._schema.predictors),
            oob_error=self.oob_error,
            confusion=self.oob_confusion if self._schema.n_classes else None,
            labels=list(self._schema.response.levels),
        )

    def _check_settings(self) -> None:
        _checks.whole("max_features", self._fit.settings["max_features"], 1)
        previous, n_used = -1, len(self._engine.oob_prediction)
        for before, row in enumerate(self._fit.facts.get("unused_rows", [])):
            previous = _checks.whole("an unused row", row, previous + 1, n_used + before)
