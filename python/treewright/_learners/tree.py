"""Deviance trees, as R's `tree` grows them."""

from typing import Any

from treewright._data.training import prepare
from treewright._learners.binary import grow
from treewright._learners.signature import learner
from treewright._models.tree import Tree
from treewright._settings.tree import TreeSettings


@learner(TreeSettings)
def tree(formula: Any, data: Any, given: TreeSettings) -> Tree:
    """Grows a classification or regression tree from `(formula, data)` or `(X, y)`.

    A node splits if it has `minsize` rows (by default 10), each child has `mincut` (by default 5),
    and the deviance drops by more than `mindev` times the root's. If you give only one of `mincut`
    and `minsize`, the other moves to fit. Rows that miss a predictor are dropped; see `cart`.
    """
    prepared = prepare(
        formula, data, given.task, given.weights, given.style.unusable, threads=given.threads
    )
    return grow(given, prepared, prepared.n_incomplete if prepared.n_dropped else 0)
