"""A user's own loss, which is known only by its gradients and hessians."""

import math

import numpy as np

from treewright._data.values import Floats
from treewright._settings.boost import LossFunction

_MAX_DOUBLINGS = 300
_BISECTIONS = 60


class CustomLoss:
    """The loss of some rows as their scores move, found by integrating the gradient."""

    def __init__(self, function: LossFunction, truth: Floats, weights: Floats | None) -> None:
        self._function, self._weights = function, weights
        self._truth = truth.view()
        self._truth.flags.writeable = False
        self._last: tuple[Floats, Floats, Floats] | None = None
        self._change = 0.0

    def __call__(self, scores: Floats) -> tuple[Floats, Floats, float]:
        """The gradients, the hessians, and how far the mean loss has moved since the first call."""
        gradients, hessians = self._terms(scores)
        if self._last is not None:
            last_scores, last_gradients, last_hessians = self._last
            step = scores - last_scores
            # The trapezoid rule with its end correction, which is exact for a quartic loss.
            slope = (last_gradients + gradients) / 2 + (last_hessians - hessians) * step / 12
            self._change += float(np.average(slope * step, weights=self._weights))
        self._last = scores, gradients, hessians
        return gradients, hessians, self._change

    def best_constant(self) -> float:
        """Where the mean gradient changes sign. Newton's method could overshoot without bound."""
        direction = -math.copysign(1, self._slope(0.0))
        near, far = 0.0, direction
        for _ in range(_MAX_DOUBLINGS):
            if self._slope(far) * direction >= 0:
                break
            near, far = far, 2 * far
        else:
            raise ValueError("the loss has no minimum: its gradient must rise with the score")
        for _ in range(_BISECTIONS):
            middle = (near + far) / 2
            near, far = (near, middle) if self._slope(middle) * direction >= 0 else (middle, far)
        return far

    def _slope(self, score: float) -> float:
        return float(
            np.average(self._terms(np.full(len(self._truth), score))[0], weights=self._weights)
        )

    def _terms(self, scores: Floats) -> tuple[Floats, Floats]:
        terms = self._function(self._truth, scores.copy())
        try:
            gradients, hessians = (
                np.broadcast_to(each, scores.shape).astype(float) for each in terms
            )
        except (TypeError, ValueError):
            raise ValueError(
                "a loss function must return (gradients, hessians), each with a number for each row"
            ) from None
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()):
            raise ValueError("the loss function gave a gradient or a hessian that is not finite")
        if hessians.min() < 0 or hessians.max() == 0:
            raise ValueError(
                "the loss function's hessians must be 0 or more, and not all 0; ones will do"
            )
        return gradients, hessians
