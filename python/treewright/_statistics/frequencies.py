"""Weights read as numbers of observations, in a way that does not depend on their scale."""

import numpy as np

from treewright._data.values import Floats

# Any rounded weights have a common divisor; that of counts is not far below the least of them.
_MAX_LEAST_COUNT = 100
# Past this, a quotient is whole by rounding alone.
_MAX_COUNT = 1e9
# So many of the lightest weights settle whether they are counts.
_N_TRIED = 256


def count_unit(weights: Floats) -> float | None:
    """The weight of one observation, if the weights are in proportion to whole numbers.

    This is the one definition of when weights are counts.
    """
    tried = lightest_weights(weights)
    ratios = tried / tried[0]
    if ratios[-1] > _MAX_COUNT:
        return None
    least_counts = (n for n in range(1, _MAX_LEAST_COUNT + 1) if _are_whole(n * ratios))
    return next((float(tried[0]) / count for count in least_counts), None)


def lightest_weights(weights: Floats) -> Floats:
    """All that `count_unit` reads: the least distinct ones, and the heaviest."""
    distinct = np.unique(weights)
    return np.append(distinct[:-1][:_N_TRIED], distinct[-1])


def observation_weight(weights: Floats | None) -> float:
    """The lightest weight if they are counts, and otherwise the mean."""
    if weights is None:
        return 1.0
    return float(weights.mean() if count_unit(weights) is None else weights.min())


def _are_whole(counts: Floats) -> bool:
    # The slack admits weights that were scaled in single precision.
    return bool((np.abs(counts - np.rint(counts)) <= np.minimum(2e-7 * counts, 1e-3)).all())


def quantiles(values: Floats, weights: Floats | None, levels: list[float]) -> Floats:
    """R's default quantiles, with each value repeated by its weight over the lightest."""
    if weights is None:
        return np.quantile(values, levels)
    order = np.argsort(values)
    counts = weights[order] / max(weights.min(), weights.max() / _MAX_COUNT)
    ends = np.cumsum(np.maximum(counts, 1))
    ranks = np.column_stack([np.r_[0, ends[:-1]], ends - 1]).ravel()
    return np.asarray(np.interp(np.multiply(levels, ranks[-1]), ranks, values[order].repeat(2)))
