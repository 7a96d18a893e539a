"""Judging predicted survival curves by right-censored times."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright._data.values import Floats, Mask
from treewright._results.outcomes import RiskGroups, even_groups
from treewright._statistics.survival import kaplan_meier

# Curves are judged up to this quantile of the times. Past it, too few rows are still followed.
HORIZON_LEVEL = 0.9
N_TIMES = 50
N_RISK_GROUPS = 4
_BLOCK_CELLS = 1 << 24

# A structured array with the fields "event" and "time", as scikit-survival has them.
Times: TypeAlias = NDArray[Any]
# From some times to rows × times of the chance of lasting past them.
Curves: TypeAlias = Callable[[tuple[float, ...]], Floats]


def as_times(times: NDArray[Any], events: Mask) -> Times:
    joined = np.empty(len(times), [("event", bool), ("time", float)])
    joined["event"], joined["time"] = events, times
    return joined


def horizon(truth: Times, weights: Floats) -> float:
    return float(np.quantile(truth["time"], HORIZON_LEVEL, method="inverted_cdf", weights=weights))


def integrated_brier(truth: Times, curves: Curves, weights: Floats) -> float:
    """The mean Brier score from time zero to the horizon (Graf and others, 1999).

    A row whose fate is known stands in for those like it that were censored.
    """
    times, events = truth["time"], truth["event"]
    if not horizon(truth, weights):
        return math.nan
    # An event comes before a censoring at the same time.
    followed = kaplan_meier(np.where(events, np.nextafter(times, -1), times), ~events, weights)
    of_ended = weights * events / followed.just_before(times)
    scores = [
        of_ended[times <= time] @ chances[times <= time] ** 2
        + weights[times > time] @ (1 - chances[times > time]) ** 2 / followed.at(time)
        for time, chances in _by_time(truth, curves, weights)
    ]
    return float(np.mean(scores) / weights.sum())


def risk_groups(truth: Times, risks: Floats, curves: Curves, weights: Floats) -> RiskGroups:
    groups = even_groups(risks, weights, N_RISK_GROUPS)
    totals, times, means = np.bincount(groups, weights), [], []
    for time, chances in _by_time(truth, curves, weights):
        times.append(time)
        means.append(np.bincount(groups, weights * chances) / totals)
    return RiskGroups(groups, np.array(times), np.transpose(means))


def _by_time(truth: Times, curves: Curves, weights: Floats) -> Iterator[tuple[Any, Floats]]:
    """The middles of equal steps up to the horizon, each with every row's chance of lasting."""
    times = (np.arange(N_TIMES) + 0.5) / N_TIMES * horizon(truth, weights)
    step = max(1, _BLOCK_CELLS // len(truth))
    for start in range(0, N_TIMES, step):
        block = tuple(times[start : start + step])
        yield from zip(block, curves(block).T, strict=True)
