"""Prediction by imported models, beside their source and treelite's compiled predictor.

Each contender trains the same model beforehand. The tables' "fit s" is the time to import it, or to
compile it, for which tl2cgen needs gcc.
"""

import json
import tempfile
from functools import partial
from typing import Any

import numpy as np

import treewright as tw
from benchmarks.harness import CORES, US, Entry, contest
from benchmarks.workloads import Problem, as_codes

TREES, LEAVES = 300, 31


def trained(library: str, problem: Problem, n_trees: int) -> Any:
    """The library's own booster."""
    settings = {"n_estimators": n_trees, "learning_rate": 0.1, "n_jobs": CORES}
    if library == "LightGBM":
        from lightgbm import LGBMRegressor

        estimator = LGBMRegressor(num_leaves=LEAVES, verbose=-1, **settings)
        return estimator.fit(problem.x, problem.y).booster_
    from xgboost import XGBRegressor

    shape = {"max_leaves": LEAVES, "max_depth": 0, "grow_policy": "lossguide"}
    estimator = XGBRegressor(enable_categorical=True, **shape, **settings)
    return estimator.fit(problem.x, problem.y).get_booster()


def ours(library: str, n_trees: int, problem: Problem) -> Entry:
    booster, row = trained(library, problem, n_trees), problem.one_row()
    convert = tw.from_lightgbm if library == "LightGBM" else tw.from_xgboost
    return Entry(
        lambda: convert(booster),
        lambda model: model.predict(problem.test_x),
        lambda model: lambda: model.predict_one(row),
    )


def source(library: str, n_trees: int, problem: Problem) -> Entry:
    """From a matrix that is already coded, which is its fastest way."""
    booster, rows = trained(library, problem, n_trees), as_codes(problem.test_x)
    if library == "LightGBM":
        predict, one = booster.predict, partial(booster.predict, num_threads=1)
    else:
        predict = one = booster.inplace_predict
        rows = rows.astype(np.float32)
    return Entry(lambda: booster, lambda _: predict(rows), lambda _: lambda: one(rows[:1]))


def compiled(library: str, n_trees: int, problem: Problem) -> Entry:
    import tl2cgen
    from treelite import frontend

    booster, rows = trained(library, problem, n_trees), as_codes(problem.test_x)
    if library == "LightGBM":
        model = frontend.from_lightgbm(booster)
    else:
        # treelite refuses a model that keeps its categories' labels, and the rows are coded.
        saved = json.loads(booster.save_raw("json"))
        saved["learner"]["gradient_booster"]["model"].pop("cats", None)
        model, rows = frontend.from_xgboost_json(json.dumps(saved)), rows.astype(np.float32)

    def build() -> Any:
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/model.so"
            tl2cgen.export_lib(model, "gcc", path, {"parallel_comp": CORES})
            return tl2cgen.Predictor(path, nthread=CORES)

    return Entry(
        build,
        lambda predictor: predictor.predict(tl2cgen.DMatrix(rows)).ravel(),
        lambda predictor: lambda: predictor.predict(tl2cgen.DMatrix(rows[:1])),
    )


def compare(library: str, problem: Problem, n_trees: int = TREES) -> None:
    contenders = {US: ours, library: source, "tl2cgen": compiled}
    contest(
        f"A model from {library}, {n_trees} trees of {LEAVES} leaves",
        problem,
        {name: partial(each, library, n_trees) for name, each in contenders.items()},
    )


def run() -> None:
    for library in "LightGBM", "XGBoost":
        for table in "friedman", "flights":
            compare(library, Problem(table, "regression", 200_000))
