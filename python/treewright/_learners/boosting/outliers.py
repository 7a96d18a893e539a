"""What keeps a few heavy rows, or a few huge responses, from deciding a fit alone."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treewright import _core
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._evaluation.measure import Measure
from treewright._evaluation.metrics import METRICS, Context, metric_of_loss
from treewright._holdout.rows import Rows
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._learners.boosting.race import RaceResult
from treewright._settings.boost import PLAIN, BoostSettings
from treewright._settings.link import Link, inverse
from treewright._settings.losses import LOSSES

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


def outlier_bounds(
    settings: BoostSettings, rows: Rows, judging: Judging, scores: Floats
) -> list[float] | None:
    """The range of the ordinary responses, if a few beyond it hold most of a mean's loss.

    The `scores` are held-out ones, so a large response that the table predicts is ordinary.
    """
    truth = judging.truth
    losses = _row_losses(settings, truth, inverse(LOSSES[str(settings.loss)].link, scores))
    cap = cap_of(losses.clip(0))
    low, high = float(truth[losses <= cap].min()), float(truth[losses <= cap].max())
    if low == high:
        # As with rare claims, the few are all that there is to learn from.
        return None
    # The sample may have missed them, so they are sought in every row.
    excess, weight = np.sum(rows.gather(partial(_excess, settings, low, high)), axis=0)
    is_dominant = excess / weight > np.average(np.minimum(losses, cap), weights=judging.weights)
    return [low, high] if is_dominant else None


def _excess(
    settings: BoostSettings, low: float, high: float, part: Training, first_row: int
) -> tuple[float, float]:
    """The loss that no answer within the range could avoid, and the part's weight."""
    weights = np.ones(part.table.n_rows) if part.weights is None else part.weights
    is_out = (part.response < low) | (part.response > high)
    truth = part.response[is_out]
    return np.sum(
        weights[is_out] * _row_losses(settings, truth, truth.clip(low, high))
    ), weights.sum()


def _row_losses(settings: BoostSettings, truth: Any, answers: Any) -> Floats:
    keywords = settings.saved()
    metric = METRICS[str(metric_of_loss(keywords, "regression"))]
    return Measure(metric, Context(keywords)).row_losses(truth, answers)


def balanced(result: RaceResult, judging: Judging) -> Floats:
    """The held-out scores, shifted to give back the total of the responses, outliers and all."""
    truth, link = judging.truth, LOSSES[str(result.winner.loss)].link
    means = [np.average(x, weights=judging.weights) for x in (truth, inverse(link, result.scores))]
    return result.scores + shift_between(link, *means)


def shift_between(link: Link, wanted: float, mean: float) -> float:
    """What to add to every score, for the mean answer to become the one wanted."""
    return math.log(wanted / mean) if link == "log" else float(wanted - mean)


def unclipped(result: RaceResult, judging: Judging, objective: Objective) -> RaceResult:
    """With its curve moved to the loss on the responses as they are, which is the one to report."""
    truth = judging.truth
    if not result.winner.clip or not (row_losses := objective.row_losses(result.winner, truth)):
        return result
    is_of_mean = LOSSES[str(result.winner.loss)].is_of_mean
    losses = row_losses(balanced(result, judging) if is_of_mean else result.scores)
    return result._replace(
        curve=result.curve - result.loss + np.average(losses, weights=judging.weights)
    )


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
    scale = max(spread(errors), spread(rows.response) / 100) or 1
    return float(f"{_HUBER_CONSTANT * scale:.3g}")
