"""The summary of a forest."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treewright._data.values import Level
from treewright._fitted.forest import FittedForest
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


def summarise(model: FittedForest) -> ForestSummary:
    return ForestSummary(
        learner=model.settings.learner,
        task=model.task,
        response=model.response,
        n_rows=model.n_rows,
        n_dropped=model.n_dropped,
        n_trees=model.engine.n_terms,
        max_features=model.settings.features_per_split(model.schema),
        n_predictors=len(model.schema.predictors),
        oob_error=model.oob_error,
        confusion=model.oob_confusion() if model.schema.n_classes else None,
        labels=list(model.schema.response.levels),
    )
