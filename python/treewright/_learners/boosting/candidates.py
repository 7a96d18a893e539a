"""The settings among which a self-tuned fit chooses."""

import math
from dataclasses import replace
from typing import Any

from treewright._learners.boosting.judging import Judging
from treewright._settings.boost import BoostSettings

_COLUMNS = (
    "max_leaves",
    "min_samples_leaf",
    "l2",
    "max_features",
    "random_thresholds",
    "path_smoothing",
)
_CANDIDATES = [
    # For weak or additive signals.
    (5, 3, 3.0, 0.5, 0.7, 20.0),
    # For smooth signals with some interactions.
    (14, 2, 1.0, 0.9, 0.85, 30.0),
    # For strong signals with many interactions.
    (40, 3, 2.0, 0.6, 0.7, 20.0),
    # For sharp edges.
    (16, 5, 1.0, 0.8, 0.0, 2.0),
]
# For a few sharp effects in much noise. It is no use for later rows: it isolates the last few times
# unsmoothed, and every later row then falls in their leaf.
_SPARSE_CANDIDATE = (3, 10, 1.0, 0.8, 0.0, 0.0)
_SUBSAMPLE = 0.8
# Many rows leave little variance for randomness to remove, and it costs rounds and time.
LARGE_ROWS = 100_000
_LARGE_CANDIDATES = [
    (8, 10, 3.0, 0.9, 0.0, 20.0),
    (24, 10, 3.0, 0.8, 0.0, 20.0),
    (64, 10, 3.0, 0.7, 0.0, 20.0),
]
# With shared splits, for classes that the same predictors tell apart.
_SHARED_CANDIDATES = [(8, 3, 2.0, 0.7, 0.7, 20.0), (24, 3, 2.0, 0.7, 0.7, 20.0)]
# With so many classes a tree for each is dear, and only two of the other candidates are tried.
# Fewer gain little by sharing, and more would need so many rounds that the model is huge.
_SHARING_CLASSES = range(8, 151)
# A leaf of a quantile should have about this many rows beyond it.
_TAIL_ROWS = 2


def candidates_for(
    settings: BoostSettings, judging: Judging, rate: float, *, is_large: bool
) -> list[BoostSettings]:
    """Each fills in what the user left out."""
    found: list[BoostSettings] = []
    n_rows, n_classes = judging.n_learned, judging.training.n_classes
    rows, subsample = (_LARGE_CANDIDATES, 1.0) if is_large else (_CANDIDATES, _SUBSAMPLE)
    if not is_large and judging.training.times is None:
        rows = [*rows[:-1], _SPARSE_CANDIDATE, rows[-1]]
    ways = [(row, settings.shared_splits) for row in rows]
    if settings.shared_splits is None and n_classes in _SHARING_CLASSES and not settings.monotone:
        ends = [rows[0], rows[-1]]
        ways = [(row, None) for row in ends]
        ways += [(row, True) for row in (ends if is_large else _SHARED_CANDIDATES)]
    for row, is_shared in ways:
        values: dict[str, Any] = dict(zip(_COLUMNS, row, strict=True))
        if settings.loss in ("absolute", "quantile"):
            tail = min(settings.quantile, 1 - settings.quantile)
            values |= {"min_samples_leaf": math.ceil(_TAIL_ROWS / tail), "path_smoothing": 0.0}
        # No limit that counts rows may keep a tiny table from being learned.
        values["min_samples_leaf"] = max(1, min(values["min_samples_leaf"], int(n_rows // 16)))
        values["path_smoothing"] = min(values["path_smoothing"], n_rows // 8)
        candidate = settings.filled(values | {"subsample": subsample, "learning_rate": rate})
        candidate = replace(candidate, shared_splits=is_shared)
        if candidate not in found:
            found.append(candidate)
    return [replace(each, n_trees=1, validation=None) for each in found]
