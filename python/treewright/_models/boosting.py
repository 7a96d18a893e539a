"""A fitted gradient-boosting model."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.values import Floats
from treewright._fitted.boost import FittedBoosting
from treewright._models.base import Model
from treewright._models.ensemble import Ensemble
from treewright._models.members import MemberTrees
from treewright._text.boost_summary import BoostingSummary, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Output: TypeAlias = Literal["answer", "proba", "scores"]


class Boosting(Model[FittedBoosting], Ensemble[FittedBoosting], record=FittedBoosting):
    """A sum of small trees. Numbers of trees count rounds, each of which has a tree per score."""

    @property
    def n_trees(self) -> int:
        """The rounds that the model holds, and predicts with."""
        return self._fitted.engine.n_rounds

    @property
    def best_n_trees(self) -> int:
        """The rounds with the lowest validation loss; without validation, all of them."""
        return self._fitted.engine.best_round

    @property
    def base_score(self) -> float | Floats:
        """The score before any tree, or one for each class under the multinomial loss."""
        base = self._fitted.engine.base
        return (
            np.array(base) if self._fitted.link == "softmax" else self._fitted.score_sign * base[0]
        )

    @property
    def train_curve(self) -> Floats:
        """The mean training loss after each round that was grown."""
        return self._fitted.engine.train_curve

    @property
    def validation_curve(self) -> Floats | None:
        """The mean validation loss after each round that was grown."""
        return self._fitted.engine.validation_curve

    @property
    def derived(self) -> list[str]:
        """The columns that the model works out from its predictors, as its trees name them."""
        return [each.name for each in self._fitted.schema.derived]

    @property
    def trees(self) -> MemberTrees:
        """Round by round, and by class within a multinomial round. Their values are shrunk."""
        return MemberTrees(self)

    def predict(
        self,
        data: Any,
        *,
        n_trees: int | None = None,
        threshold: float | None = None,
        n_jobs: int | None = None,
    ) -> NDArray[Any]:
        """A value or a label for each row, from all the rounds or from the first `n_trees`.

        With `threshold`, the answer is the `positive` class wherever its probability reaches that.
        """
        if threshold is not None:
            chances = partial(self.predict_proba, data, n_trees=n_trees, n_jobs=n_jobs)
            return self._fitted.answers_at(threshold, chances)
        if n_trees is None:
            return super().predict(data, n_jobs=n_jobs)
        return self._fitted.answers(self._first(data, n_trees, n_jobs, output="answer")[:, 0])

    def predict_proba(
        self, data: Any, *, n_trees: int | None = None, n_jobs: int | None = None
    ) -> Floats:
        """The probability of each entry of `classes`, for each row."""
        if n_trees is None:
            return super().predict_proba(data, n_jobs=n_jobs)
        self._fitted.require_task("classification", "predict_proba")
        return self._first(data, n_trees, n_jobs, output="proba")

    def predict_scores(
        self, data: Any, *, n_trees: int | None = None, n_jobs: int | None = None
    ) -> Floats:
        """Each row's score before the link, such as the log odds of the `positive` class.

        Under the multinomial loss it is rows × classes.
        """
        scores = self._first(data, n_trees, n_jobs, output="scores")
        return scores if self._fitted.link == "softmax" else self._fitted.score_sign * scores[:, 0]

    def importance(self) -> dict[str, float]:
        """The total gain of each predictor's splits, largest first."""
        return self._fitted.importance()

    def summary(self) -> BoostingSummary:
        return summarise(self._fitted)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The training and validation loss by number of trees."""
        from treewright._plots import boost

        return boost.losses(self._fitted, ax=ax)

    def _first(
        self, data: Any, n_trees: int | None, n_jobs: int | None, *, output: Output
    ) -> Floats:
        most = self.n_trees
        rounds = most if n_trees is None else _checks.whole("n_trees", n_trees, 0, most)
        table, threads = self._fitted.code(data), self._fitted.threads(n_jobs)
        return self._fitted.engine.predict_first(table, threads, rounds, output)
