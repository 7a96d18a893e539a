"""Cox's partial likelihood, with Breslow's rule for ties."""

import numpy as np

from treewright._data.values import Floats
from treewright._evaluation.survival import Times
from treewright._fitted.boost import bounded


class CoxLoss:
    """Of some rows' relative risks. The times are sorted once, so each call takes linear time."""

    def __init__(self, truth: Times, weights: Floats | None) -> None:
        times, events = truth["time"], truth["event"]
        self._events = events.astype(float)
        self._weights = np.ones(len(truth)) if weights is None else weights / weights.mean()
        # A row is at risk at this many of the distinct times of events.
        self._reach = np.searchsorted(np.unique(times[events]), times, "right")
        self._event_rows = np.flatnonzero(events)
        self._event_weights = self._weights[events]
        self._ending = np.bincount(self._reach, self._weights * events)[1:]
        self._null_at_risk = self._at_risk(np.ones(len(truth)))

    def __call__(self, scores: Floats) -> tuple[Floats, Floats, float]:
        """The gradients, the hessians and the loss.

        The hessian is a row's expected number of events, as if the baseline were known. The exact
        diagonal would not make a weight count as repeated rows.
        """
        with np.errstate(over="ignore"):
            risks = bounded(np.exp(scores))
        at_risk = self._at_risk(risks)
        expected = risks * np.append(0, np.cumsum(self._ending / at_risk))[self._reach]
        return expected - self._events, expected, self._deviance(risks, at_risk)

    def deviance(self, risks: Floats) -> float:
        """For each row, less that of equal risks, so that tables of any size can be compared."""
        risks = bounded(risks)
        return self._deviance(risks, self._at_risk(risks))

    def _deviance(self, risks: Floats, at_risk: Floats) -> float:
        # Not dot products, whose last digits depend on the threads of BLAS.
        of_sets = np.sum(self._ending * np.log(at_risk / self._null_at_risk))
        of_events = np.sum(self._event_weights * np.log(risks[self._event_rows]))
        return float(2 * (of_sets - of_events) / len(risks))

    def _at_risk(self, risks: Floats) -> Floats:
        leaving = np.bincount(self._reach, self._weights * risks)
        return np.cumsum(leaving[:0:-1], dtype=np.float64)[::-1]
