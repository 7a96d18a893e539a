"""Weights read as numbers of observations, in a way that does not depend on their scale."""

import numpy as np

from treewright._data.values import Floats

# Any rounded weights have a common divisor; that of counts is not far below the least of them.
_MAX_LEAST_COUNT = 100
# Past this, a quotient is whole by rounding alone.
_MAX_COUNT = 1e9
_SAMPLE = 64


def observation_weight(weights: Floats | None) -> float:
    """The lightest weight if they look like counts, as they have a common divisor; or the mean."""
    if weights is None:
        return 1.0
    lightest = float(weights.min())
    if weights.max() > _MAX_COUNT * lightest:
        return float(weights.mean())
    ratios = np.unique(weights) / lightest
    for least_count in range(1, _MAX_LEAST_COUNT + 1):
        if _are_whole(least_count * ratios[:_SAMPLE]) and _are_whole(least_count * ratios):
            return lightest
    return float(weights.mean())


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
