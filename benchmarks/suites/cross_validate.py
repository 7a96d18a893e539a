"""Ten-fold cross-validation of a plain boosting fit beside `lightgbm.cv`, on the same folds."""

import numpy as np

import treewright as tw
from benchmarks.harness import CORES, US, Entry, contest
from benchmarks.suites.boost import LEAF_ROWS, LEAVES, RATE, TREES
from benchmarks.workloads import TASKS, Problem

FOLDS = 10


def _folds(problem: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    fold_of_row = np.random.default_rng(0).permutation(len(problem.y)) % FOLDS
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(FOLDS)
    ]


def ours(problem: Problem) -> Entry:
    settings = {
        "n_trees": TREES,
        "max_leaves": LEAVES,
        "learning_rate": RATE,
        "min_samples_leaf": LEAF_ROWS,
        "progress": False,
    }
    folds = _folds(problem)
    return Entry(
        lambda: tw.cross_validate(tw.boost, problem.x, problem.y, folds, **settings),
        figures=lambda result: {"cv loss": result.mean},
    )


def lightgbm(problem: Problem) -> Entry:
    """It bins the table once for all folds, and scores them after every round."""
    import lightgbm

    objective, metric = ("l2", "l2") if problem.is_regression else ("binary", "binary_logloss")
    settings = {
        "objective": objective,
        "num_leaves": LEAVES,
        "learning_rate": RATE,
        "min_data_in_leaf": LEAF_ROWS,
        "num_threads": CORES,
        "verbose": -1,
    }
    folds = _folds(problem)
    return Entry(
        lambda: lightgbm.cv(settings, lightgbm.Dataset(problem.x, problem.y), TREES, folds),
        figures=lambda curves: {"cv loss": curves[f"valid {metric}-mean"][-1]},
    )


def run() -> None:
    title = f"{FOLDS}-fold cross-validation of {TREES} trees of {LEAVES} leaves"
    for task in TASKS:
        contest(title, Problem("flights", task), {US: ours, "LightGBM": lightgbm})
