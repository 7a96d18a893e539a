"""What a forest's pilot is shown. The engine grows and scores it."""

from typing import Any

import numpy as np

from treewright import _core
from treewright._data.training import Training
from treewright._holdout import sampling
from treewright._holdout.rows import LocalRows
from treewright._learners.boosting.outliers import cap_of

# The pilot scores about this many rows × classes, within the limits on rows.
_SCORED_CELLS = 2_000_000
_MIN_SCORED_ROWS, _MAX_SCORED_ROWS = 2000, 200_000
# A few responses are huge if their squares outweigh all the others' this many times.
_HUGE = 4


def choose_leaf_size(training: Training, plan: dict[str, Any], threads: int) -> int:
    most = np.clip(_SCORED_CELLS // max(training.n_classes, 1), _MIN_SCORED_ROWS, _MAX_SCORED_ROWS)
    is_scored = sampling.sampler(LocalRows(training), plan["seed"], int(most))(training, 0)
    scored = np.flatnonzero(is_scored).astype(np.uint32)
    return _core.Forest.choose_leaf_size(_winsorised(training), scored, plan, threads)


def _winsorised(training: Training) -> Training:
    """The rows with a few huge responses pulled in, if they would decide the size for all.

    They still stand far out, so a table that can predict them still gets the leaves for that.
    """
    if training.kind.task != "regression":
        return training
    exposure = 1.0 if training.exposure is None else training.exposure
    typical = np.median(training.response / exposure) * exposure
    squares = (training.response - typical) ** 2 / exposure
    cap = cap_of(squares)
    # Where nearly all are equal, the few that differ are all that there is to learn.
    if not cap or squares.sum() <= (1 + _HUGE) * np.minimum(squares, cap).sum():
        return training
    reach = np.sqrt(cap * exposure)
    return training._replace(response=training.response.clip(typical - reach, typical + reach))
