"""A fitted gradient-boosting model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.schema import Coded
from treewright._data.values import Floats
from treewright._models.base import Link, Model
from treewright._models.members import MemberTrees
from treewright._text.numbers import number
from treewright._text.report import Block, Fact, Report

# For each loss, what the curves measure and what turns scores into answers.
LOSSES: dict[str, tuple[str, Link]] = {
    "squared": ("mean squared error", "identity"),
    "absolute": ("mean absolute error", "identity"),
    "quantile": ("mean pinball loss", "identity"),
    "poisson": ("mean Poisson deviance", "log"),
    "logistic": ("log loss", "logit"),
    "multinomial": ("log loss", "softmax"),
}
_PREDICTORS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class BoostingSummary(Report):
    response: str
    loss: str
    # `None` unless the loss is "quantile".
    quantile: float | None
    n_trees: int
    trees_per_round: int
    mean_leaves: float
    learning_rate: float
    n_rows: int
    n_dropped: int
    train_loss: float
    validation_loss: float | None
    best_n_trees: int
    # The rounds that were grown, of which early stopping kept `n_trees`.
    n_grown: int
    importance: dict[str, float]

    def _blocks(self) -> list[Block]:
        measure = LOSSES[self.loss][0]
        loss = f"{self.loss} loss" + (f" at {self.quantile:g}" if self.quantile else "")
        trees = str(self.n_trees)
        if self.trees_per_round > 1:
            trees += f" for each of {self.trees_per_round} classes"
        if self.n_grown > self.n_trees:
            trees += f" (the best of {self.n_grown} grown)"
        dropped = f" ({self.n_dropped} dropped for a missing response)" * bool(self.n_dropped)
        blocks: list[Block] = [
            f"Gradient boosting of {self.response}, with {loss}",
            Fact("Rows", f"{self.n_rows}{dropped}"),
            Fact("Number of trees", trees),
            Fact("Mean leaves per tree", number(self.mean_leaves, 3)),
            Fact("Learning rate", f"{self.learning_rate:g}"),
            Fact(f"Training {measure}", number(self.train_loss)),
        ]
        if self.validation_loss is not None:
            best = f" (lowest at {self.best_n_trees} trees)" * (self.best_n_trees < self.n_trees)
            blocks.append(Fact(f"Validation {measure}", number(self.validation_loss) + best))
        if total := sum(self.importance.values()):
            used = [f"{name} {gain / total:.0%}" for name, gain in self.importance.items() if gain]
            more = ", ..." * (len(used) > _PREDICTORS_SHOWN)
            blocks.append(Fact("Share of gain", ", ".join(used[:_PREDICTORS_SHOWN]) + more))
        return blocks


class Boosting(Model[_core.boost.Booster]):
    """A sum of small trees. Numbers of trees count rounds, each of which has a tree per score."""

    _engine_type = _core.boost.Booster

    @property
    def n_trees(self) -> int:
        """The rounds that the model holds, and predicts with."""
        return self._engine.n_rounds

    @property
    def best_n_trees(self) -> int:
        """The rounds with the lowest validation loss; without validation, all of them."""
        return self._engine.best_round

    @property
    def train_curve(self) -> Floats:
        """The mean training loss after each round that was grown."""
        return self._engine.train_curve

    @property
    def validation_curve(self) -> Floats | None:
        """The mean validation loss after each round that was grown."""
        return self._engine.validation_curve

    @property
    def trees(self) -> MemberTrees:
        """Round by round, and by class within a multinomial round. Their values are shrunk."""
        return MemberTrees(self)

    def predict(
        self, data: Any, *, n_trees: int | None = None, n_jobs: int | None = None
    ) -> NDArray[Any]:
        """A value or a label for each row, from all the rounds or from the first `n_trees`."""
        return self._answers(self._first(data, n_trees, n_jobs, as_shares=False)[:, 0])

    def predict_proba(
        self, data: Any, *, n_trees: int | None = None, n_jobs: int | None = None
    ) -> Floats:
        """The probability of each entry of `classes`, for each row."""
        self._require_task("classification", "predict_proba")
        return self._first(data, n_trees, n_jobs, as_shares=True)

    def staged_predict(self, data: Any, *, n_jobs: int | None = None) -> Iterator[NDArray[Any]]:
        """Yields what `predict` gives with one round, with two, and so on."""
        stages = self._stages(self._schema.code(data), self._threads(n_jobs), as_shares=False)
        return (self._answers(stage[:, 0]) for stage in stages)

    def staged_predict_proba(self, data: Any, *, n_jobs: int | None = None) -> Iterator[Floats]:
        """Yields what `predict_proba` gives with one round, with two, and so on."""
        self._require_task("classification", "staged_predict_proba")
        return self._stages(self._schema.code(data), self._threads(n_jobs), as_shares=True)

    def importance(self) -> dict[str, float]:
        """The total gain of each predictor's splits, largest first."""
        return self._ranked(self._engine.gains())

    def summary(self) -> BoostingSummary:
        engine, last = self._engine, self.n_trees - 1
        curve = self.validation_curve
        return BoostingSummary(
            response=self.response,
            loss=engine.loss,
            quantile=self.settings["quantile"] if engine.loss == "quantile" else None,
            n_trees=self.n_trees,
            trees_per_round=engine.n_outputs,
            mean_leaves=engine.n_leaves / (self.n_trees * engine.n_outputs),
            learning_rate=self.settings["learning_rate"],
            n_rows=self.n_rows,
            n_dropped=self.n_dropped,
            train_loss=float(self.train_curve[last]),
            validation_loss=None if curve is None else float(curve[last]),
            best_n_trees=self.best_n_trees,
            n_grown=len(self.train_curve),
            importance=self.importance(),
        )

    @property
    def _link(self) -> Link:
        return LOSSES[self._engine.loss][1]

    def _first(
        self, data: Any, n_trees: int | None, n_jobs: int | None, *, as_shares: bool
    ) -> Floats:
        most = self.n_trees
        rounds = most if n_trees is None else _checks.whole("n_trees", n_trees, 0, most)
        table, threads = self._schema.code(data), self._threads(n_jobs)
        return self._engine.predict_first(table, threads, rounds, as_shares)

    def _stages(self, table: Coded, threads: int, *, as_shares: bool) -> Iterator[Floats]:
        sums = np.zeros((table.n_rows, self._engine.n_outputs))
        for stage in range(self.n_trees):
            yield self._engine.add_round(table, threads, stage, sums, as_shares)

    def _check_settings(self) -> None:
        _checks.choice("loss", self.settings["loss"], [self._engine.loss])
        _checks.real("quantile", self.settings["quantile"])
        _checks.real("learning_rate", self.settings["learning_rate"])
        _checks.whole("seed", self.settings["seed"])
