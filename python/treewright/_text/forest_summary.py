"""The summary of a forest."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright._data.values import Level
from treewright._fitted.forest import FittedForest, confusion_matrix
from treewright._text import numbers
from treewright._text.report import (
    MAX_CLASSES_SHOWN,
    Block,
    Fact,
    Report,
    confusion_blocks,
    dropped_rows,
    positive_class,
)


@dataclass(frozen=True, repr=False)
class ForestSummary(Report):
    learner: str
    task: str
    response: str
    # The class that the fit was told is the event.
    positive: Level | None
    n_rows: int
    n_dropped: int
    n_trees: int
    max_features: int
    n_predictors: int
    min_samples_leaf: int
    oob_error: float
    # What `oob_error` measures, in words.
    measure: str
    # "on new groups" or "with copies kept together"; empty if rows were left out one by one.
    left_out: str
    labels: list[Level]
    # The cells that are not zero. With thousands of classes the matrix is built only on request.
    _cells: list[tuple[int, int, float]]

    @property
    def confusion(self) -> NDArray[Any] | None:
        """Out of bag, with predictions in rows, in the order of `labels`. `None` for regression."""
        return confusion_matrix(self._cells, len(self.labels)) if self.labels else None

    @property
    def concordance(self) -> float | None:
        """Harrell's C out of bag. `None` unless the task is survival."""
        return 1 - self.oob_error if self.task == "survival" else None

    def _blocks(self) -> list[Block]:
        name = "Bagged trees" if self.learner == "bagging" else "Random forest"
        measure, figure, lack = self.measure, self.oob_error, "no row was left out"
        if self.concordance is not None:
            measure, figure, lack = "concordance", self.concordance, "no pair can be compared"
        error = f"none: {lack}" if math.isnan(figure) else numbers.number(figure)
        blocks: list[Block] = [
            f"{name} for {self.response} ({self.task})",
            *positive_class(self.positive),
            Fact("Number of trees", str(self.n_trees)),
            Fact("Predictors tried at each split", f"{self.max_features} of {self.n_predictors}"),
            Fact("Fewest rows in a leaf", str(self.min_samples_leaf)),
            Fact("Rows", str(self.n_rows)),
            *dropped_rows(self.n_dropped),
            Fact(f"Out-of-bag {measure} {self.left_out}".rstrip(), error),
        ]
        if self._cells:
            is_shown = len(self.labels) <= MAX_CLASSES_SHOWN
            counts = confusion_matrix(self._cells, len(self.labels)) if is_shown else np.empty(0)
            blocks += confusion_blocks("Out-of-bag confusion matrix", counts, self.labels)
        return blocks


def summarise(model: FittedForest) -> ForestSummary:
    return ForestSummary(
        learner=model.settings.learner,
        task=model.task,
        response=model.response,
        positive=model.settings.positive,
        n_rows=model.n_rows,
        n_dropped=model.n_dropped,
        n_trees=model.engine.n_terms,
        max_features=model.settings.features_per_split(model.schema),
        n_predictors=len(model.schema.predictors),
        min_samples_leaf=model.settings.min_samples_leaf or 1,
        oob_error=model.oob_error,
        measure=model.error.words,
        left_out=model.left_out,
        labels=list(model.schema.response.levels),
        _cells=model.engine.oob_confusion,
    )
