"""A fitted BART model: draws from the posterior of a sum of trees."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from treewright import _checks
from treewright._data.values import Floats
from treewright._fitted.bart import FittedBart
from treewright._models.base import Model
from treewright._text.bart_summary import BartSummary, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Bart(Model[FittedBart], record=FittedBart):
    """`predict` and `predict_proba` give posterior means. Made by `treewright.bart`."""

    @property
    def sigma(self) -> Floats:
        """Chains × draws of the noise's standard deviation, which the probit model fixes at 1."""
        return self.trace if self.task == "regression" else np.ones_like(self.trace)

    @property
    def trace(self) -> Floats:
        """Chains × draws of what R-hat is computed on: sigma, or for classes the log-likelihood."""
        return self._fitted.engine.trace()

    def predict_draws(self, data: Any, *, n_jobs: int | None = None) -> Floats:
        """Draws × rows of the mean response, or of the probability of the positive class.

        The chains come one after the other, as in `sigma.ravel()`.
        """
        fitted = self._fitted
        draws = fitted.engine.predict_draws(fitted.code(data), fitted.threads(n_jobs)).T
        return draws if fitted.positive else np.subtract(1, draws, out=draws)

    def predict_interval(
        self,
        data: Any,
        level: float = 0.95,
        kind: Literal["prediction", "mean"] = "prediction",
        *,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × 2: the central interval for a new observation, or for the mean response.

        For classes, the mean is the probability of the positive class.
        """
        level = _checks.real("level", level, above=0, below=1)
        with_noise = _checks.choice("kind", kind, ("prediction", "mean")) == "prediction"
        if with_noise and self.task == "classification":
            raise ValueError(
                "a class has no prediction interval; pass kind='mean' for an interval around the"
                " probability of the positive class"
            )
        table = self._fitted.code(data)
        ends = self._fitted.engine.predict_interval(
            table, level, with_noise, self._fitted.threads(n_jobs)
        )
        return ends if self._fitted.positive else 1 - ends[:, ::-1]

    def importance(self) -> dict[str, float]:
        """Each predictor's share of all splits in all draws, largest first."""
        return self._fitted.importance()

    def summary(self) -> BartSummary:
        return summarise(self._fitted)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Each chain's `trace`."""
        from treewright._plots import bart

        return bart.trace(self._fitted, ax=ax)
