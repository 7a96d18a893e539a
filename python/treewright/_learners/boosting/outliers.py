"""What keeps a few heavy rows, or a few huge responses, from deciding a fit alone."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treewright import _core
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._holdout.rows import Rows
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._settings.boost import PLAIN, BoostSettings

# The quick fit of the median whose errors give Huber's loss its scale.
_PILOT: dict[str, Any] = PLAIN | {
    "loss": "absolute",
    "n_trees": 40,
    "learning_rate": 0.4,
    "max_leaves": 8,
}
# In standard deviations, where Huber's loss keeps 95% of the mean's efficiency for normal errors.
_HUBER_CONSTANT = 1.345


def capped_weights(rows: Training) -> tuple[Training, float]:
    """The rows with no weight far above the rest, and the fraction of the weight that is left.

    Each class is taken apart, so that weights that balance the classes stay as they are.
    """
    if rows.weights is None:
        return rows, 1.0
    weights = rows.weights.copy()
    classes = rows.response if rows.n_classes else np.zeros(len(weights))
    for each in np.unique(classes):
        own = classes == each
        weights[own] = np.minimum(weights[own], cap_of(weights[own]))
    return rows._replace(weights=weights), float(weights.sum() / rows.weights.sum())


def cap_of(amounts: Floats) -> float:
    """The largest cap that is at most √n times the mean of the capped amounts (Ionides 2008)."""
    rising, root = np.sort(amounts), np.sqrt(len(amounts))
    n_capped = np.arange(len(amounts))[::-1]
    last = np.flatnonzero(rising * (root - n_capped) <= np.cumsum(rising))[-1]
    return float(rising[: last + 1].sum() / (root - n_capped[last]))


def outlier_delta(rows: Rows, judging: Judging, answers: Floats) -> float | None:
    """The error past which squared loss should turn linear, if a few rows hold most of that loss.

    `answers` are held-out ones, so a large response that the table predicts is no outlier.
    """
    truth = judging.judged.response[judging.held_out]
    errors = truth - answers
    squares = (errors - np.median(errors)) ** 2
    cap = cap_of(squares)
    ordinary = truth[squares <= cap]
    if ordinary.min() == ordinary.max():
        # As with rare claims, the few are all that there is to learn from.
        return None
    # The sample may have missed them, so they are sought in every row.
    excess, weight = np.sum(rows.gather(partial(_excess, ordinary.min(), ordinary.max())), axis=0)
    is_dominant = excess / weight > np.average(np.minimum(squares, cap), weights=judging.weights)
    return _rounded(math.sqrt(cap)) if is_dominant and cap else None


def _excess(low: float, high: float, part: Training, first_row: int) -> tuple[float, float]:
    weights = np.ones(part.table.n_rows) if part.weights is None else part.weights
    return np.sum(weights * (part.response - part.response.clip(low, high)) ** 2), weights.sum()


def huber_delta(
    settings: BoostSettings, objective: Objective, rows: Training, bins: _core.Bins, threads: int
) -> float:
    """Huber's constant times a robust standard deviation of the errors."""
    median = partial(np.quantile, q=0.5, method="inverted_cdf", weights=rows.weights)

    def spread(errors: Any) -> float:
        sizes = np.abs(errors - median(errors))
        return float(1.4826 * median(sizes) or np.average(sizes, weights=rows.weights))

    pilot = objective.fit(replace(settings, **_PILOT), rows, None, bins, threads)
    errors = rows.response - pilot.predict(rows.table, threads)
    if objective.init is not None:
        errors -= objective.init.engine.predict(rows.table, threads)
    # Where the pilot is exact, a scale of nothing would stall the fit.
    return _rounded(_HUBER_CONSTANT * (max(spread(errors), spread(rows.response) / 100) or 1))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
