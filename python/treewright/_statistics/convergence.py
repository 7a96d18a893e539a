"""Whether Markov chains agree, and how many independent draws they are worth.

Both figures follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and take chains × draws.
They are NaN for fewer than four draws a chain, or for draws that never vary.
"""

import math
from statistics import NormalDist

import numpy as np

from treewright._data.values import Floats

MIN_DRAWS = 4


def r_hat(trace: Floats) -> float:
    """The rank-normalised split R-hat: the larger of those for location and for spread."""
    if not _is_informative(trace):
        return math.nan
    halves = _halves(trace)
    return max(_r_hat(_scores(draws)) for draws in (halves, np.abs(halves - np.median(halves))))


def effective_size(trace: Floats) -> float:
    """The bulk effective sample size."""
    if not _is_informative(trace):
        return math.nan
    scores = _scores(_halves(trace))
    length = scores.shape[1]
    spectrum = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(axis=0) / length
    within, overall = _variances(scores)
    correlations = 1 - (within - covariances) / overall
    correlations[0] = 1
    # Geyer's sequence: sums of neighbouring lags, made to fall, up to the first that is negative.
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    return float(scores.size / max(time, 1 / math.log10(scores.size)))


def _is_informative(trace: Floats) -> bool:
    return trace.shape[1] >= MIN_DRAWS and bool(np.ptp(_halves(trace)) > 0)


def _halves(trace: Floats) -> Floats:
    """Each chain as two, so that a drift counts as disagreement."""
    half = trace.shape[1] // 2
    return np.concatenate([trace[:, :half], trace[:, -half:]])


def _scores(draws: Floats) -> Floats:
    """The normal scores of the ranks, with ties at their mean rank."""
    _, groups, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    levels = (ranks - 3 / 8) / (draws.size + 1 / 4)
    scores: Floats = np.fromiter(map(NormalDist().inv_cdf, levels.tolist()), np.float64)[groups]
    return scores


def _variances(chains: Floats) -> tuple[float, float]:
    """The variance within a chain, and the estimate of that across all of them."""
    within = float(chains.var(axis=1, ddof=1).mean())
    return within, float(chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1))


def _r_hat(chains: Floats) -> float:
    within, overall = _variances(chains)
    if within == 0:
        return math.inf if overall else 1.0
    return math.sqrt(overall / within)
