"""Responses such as 99999, which were typed in place of a value.

Nothing about its size tells such a code from a rare large claim. Its digits do, so a response is
taken for one only if it is far out, is spelt like one, and cannot be predicted.
"""

import re

import numpy as np

from treewright._data.training import Training
from treewright._data.values import Floats, Mask
from treewright._settings.cart import CartSettings

# A code is this many times as far from the median as any other response. A long tail thins out by
# degrees, and leaves no such gap.
_MIN_GAP = 10
# Past this gap, any digits will do, as those of a library's fill value.
_ABSURD_GAP = 1e4
# As in -99, 9998, 999.9 or 88888.
_CODE = re.compile(r"9+\.?9*[6-9]|([1-9])\1{2,}")
_INTEGER_LIMITS = {2.0**bits - less for bits in (8, 15, 16, 31, 32, 63, 64) for less in (0, 1)}
_MAX_FRACTION = 0.25
# A round number may well be a real amount, so fewer rows may hold one: three, or one in a hundred.
_MAX_ROUND_ROWS, _MAX_ROUND_FRACTION = 3, 0.01
_N_FOLDS = 5
_MIN_PREDICTED_FRACTION = 0.25
_PROBE = CartSettings(
    criterion="squared_error", cp=0, min_samples_split=2, min_samples_leaf=1, max_depth=6, shrink=1
)


def rows_with_codes(training: Training, threads: int) -> Mask:
    response = np.asarray(training.response, np.float64)
    is_code = np.zeros(len(response), bool)
    for value in _suspects(response):
        if not _is_predictable(training, response == value, threads):
            is_code |= response == value
    return is_code


def _suspects(response: Floats) -> list[float]:
    """The values that lie far beyond all others, and are spelt like codes."""
    values, counts = np.unique(response, return_counts=True)
    distances = np.abs(values - np.median(response))
    farthest = np.argsort(-distances, kind="stable")
    # Where most rows hold one value, as in claims, the few that differ are what there is to learn.
    is_spread = 2 * counts.max() <= len(response)
    max_round_rows = max(_MAX_ROUND_ROWS, _MAX_ROUND_FRACTION * len(response))
    beyond = farthest[np.cumsum(counts[farthest]) <= _MAX_FRACTION * len(response)]
    next_distances = distances[farthest[1 : len(beyond) + 1]]
    gaps = np.zeros(len(beyond))
    np.divide(distances[beyond], next_distances, out=gaps, where=next_distances > 0)
    is_few = is_spread & (np.cumsum(counts[beyond]) <= max_round_rows)
    n_suspects = n_absurd = int(np.flatnonzero(is_few & (gaps > _ABSURD_GAP)).max(initial=-1)) + 1
    for rank in range(n_absurd, len(beyond)):
        size = abs(float(values[beyond[rank]]))
        is_round = is_few[rank] and f"{size:e}".startswith("1.000000e+")
        if not (is_round or size in _INTEGER_LIMITS or _CODE.fullmatch(f"{size:.15g}")):
            break
        if gaps[rank] > _MIN_GAP:
            n_suspects = rank + 1
    suspects: list[float] = values[beyond[:n_suspects]].tolist()
    return suspects


def _is_predictable(training: Training, is_marked: Mask, threads: int) -> bool:
    """Whether a tree finds the marked rows that it was not shown."""
    n_marked = int(np.count_nonzero(is_marked))
    if n_marked < 2:
        return False
    marks = training._replace(response=is_marked.astype(np.float64))
    folds = np.where(is_marked, np.cumsum(is_marked), np.cumsum(~is_marked)) % _N_FOLDS
    found = 0.0
    for fold in np.unique(folds[is_marked]):
        tree, _ = _PROBE.for_engine().grow(marks.take(folds != fold), threads)
        found += tree.predict(training.table.take(is_marked & (folds == fold)), threads).sum()
    by_chance = float(is_marked.mean())
    return found / n_marked > by_chance + _MIN_PREDICTED_FRACTION * (1 - by_chance)
