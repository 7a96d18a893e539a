"""Gradient boosting beside LightGBM, XGBoost and scikit-learn, at equal settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import treewright as tw
from benchmarks.harness import CORES, US, Entry, contest
from benchmarks.workloads import Problem, as_codes

TREES, LEAVES, RATE, LEAF_ROWS = 300, 31, 0.1, 20


def log_loss(shares: np.ndarray, classes: Any, truth: Any) -> float:
    of_truth = shares[np.asarray(truth)[:, None] == np.asarray(classes)]
    return float(-np.log(np.maximum(of_truth, 1e-15)).mean())


def _figures(problem: Problem) -> Callable[[Any], dict[str, float]] | None:
    def figures(model: Any) -> dict[str, float]:
        shares = model.predict_proba(problem.test_x)
        return {"log loss": log_loss(shares, [False, True], problem.test_y)}

    return None if problem.is_regression else figures


def _entry(problem: Problem, fit: Callable[[], Any], one: Callable[[Any], Any] | None) -> Entry:
    return Entry(fit, lambda model: model.predict(problem.test_x), one, _figures(problem))


def ours(problem: Problem) -> Entry:
    settings = {"n_trees": TREES, "max_leaves": LEAVES, "learning_rate": RATE, "progress": False}
    row = problem.one_row()
    one = "predict_one" if problem.is_regression else "predict_proba_one"
    return _entry(
        problem,
        lambda: tw.boost(problem.x, problem.y, min_samples_leaf=LEAF_ROWS, **settings),
        lambda model: partial(getattr(model, one), row),
    )


def lightgbm(problem: Problem) -> Entry:
    import lightgbm

    family = lightgbm.LGBMRegressor if problem.is_regression else lightgbm.LGBMClassifier
    settings = {"n_estimators": TREES, "num_leaves": LEAVES, "learning_rate": RATE, "verbose": -1}
    # Its quickest way to one answer: a row that is already coded, and no threads to start.
    row = as_codes(problem.test_x.head(1))
    return _entry(
        problem,
        lambda: family(min_child_samples=LEAF_ROWS, n_jobs=CORES, **settings).fit(
            problem.x, problem.y
        ),
        lambda model: lambda: model.booster_.predict(row, num_threads=1),
    )


def xgboost(problem: Problem) -> Entry:
    import xgboost

    family = xgboost.XGBRegressor if problem.is_regression else xgboost.XGBClassifier
    settings = {
        "n_estimators": TREES,
        "max_leaves": LEAVES,
        "learning_rate": RATE,
        "grow_policy": "lossguide",
        "max_depth": 0,
        "reg_lambda": 0,
        # It limits a leaf's hessian, which counts rows only under squared loss.
        "min_child_weight": LEAF_ROWS if problem.is_regression else 1,
        "enable_categorical": True,
        "n_jobs": CORES,
    }
    return _entry(problem, lambda: family(**settings).fit(problem.x, problem.y), None)


def scikit_learn(problem: Problem) -> Entry:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    is_regression = problem.is_regression
    family = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
    settings = {
        "max_iter": TREES,
        "max_leaf_nodes": LEAVES,
        "learning_rate": RATE,
        "min_samples_leaf": LEAF_ROWS,
        "early_stopping": False,
    }
    return _entry(problem, lambda: family(**settings).fit(problem.x, problem.y), None)


CONTENDERS = {US: ours, "LightGBM": lightgbm, "XGBoost": xgboost, "scikit-learn": scikit_learn}


def run() -> None:
    for table, rows in [("friedman", 200_000), ("friedman", 1_000_000), ("flights", 0)]:
        for task in ("regression", "classification"):
            title = f"Boosting, {TREES} trees of {LEAVES} leaves"
            contest(title, Problem(table, task, rows), CONTENDERS)
