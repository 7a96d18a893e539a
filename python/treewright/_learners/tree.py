"""Deviance trees, as R's `tree` grows them."""

from typing import Any

from treewright import _checks
from treewright._data.training import Task, prepare
from treewright._learners.binary import grow
from treewright._models.tree import Tree

DEFAULT_MINCUT = 5
DEFAULT_MINSIZE = 10


def tree(
    formula: Any,
    data: Any,
    *,
    mincut: int | None = None,
    minsize: int | None = None,
    mindev: float = 0.01,
    task: Task | None = None,
    weights: Any = None,
    n_jobs: int | None = None,
) -> Tree:
    """Grows a classification or regression tree from `(formula, data)` or `(X, y)`.

    A node splits if it has `minsize` rows (by default 10), each child has `mincut` (by default 5),
    and the deviance drops by more than `mindev` times the root's. If you give only one of `mincut`
    and `minsize`, the other moves to fit. Rows that miss a predictor are dropped; see `cart`.
    """
    settings = tree_settings(mincut, minsize, mindev)
    prepared = prepare(formula, data, task, weights, "incomplete")
    return grow("tree", settings, prepared, n_jobs)


def tree_settings(mincut: int | None, minsize: int | None, mindev: float) -> dict[str, Any]:
    least_child = DEFAULT_MINCUT if mincut is None else _checks.limit("mincut", mincut, 1)
    least_node = DEFAULT_MINSIZE if minsize is None else _checks.limit("minsize", minsize, 1)
    if minsize is None:
        least_node = max(least_node, 2 * least_child)
    elif mincut is None:
        least_child = max(1, min(least_child, least_node // 2))
    elif 2 * mincut > minsize:
        raise ValueError(
            f"mincut={mincut} needs minsize of at least {2 * mincut}, not {minsize}, since a split"
            " makes two children"
        )
    least_drop = _checks.real("mindev", mindev, least=0)
    return {"mincut": least_child, "minsize": least_node, "mindev": least_drop}
