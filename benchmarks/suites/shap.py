"""SHAP values beside LightGBM's and XGBoost's own, and beside the shap package for a forest.

The tables' "fit s" is the time to explain the held-out rows; the models are fitted beforehand.
"""

import treewright as tw
from benchmarks.harness import CORES, US, Entry, contest
from benchmarks.workloads import Problem

BOOSTED_TREES, LEAVES = 300, 31
FOREST_TREES, LEAF_ROWS = 20, 5


def our_boosting(problem: Problem) -> Entry:
    model = tw.boost(problem.x, problem.y, n_trees=BOOSTED_TREES, max_leaves=LEAVES)
    return Entry(lambda: model.explain(problem.test_x))


def lightgbm(problem: Problem) -> Entry:
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_estimators=BOOSTED_TREES, num_leaves=LEAVES, n_jobs=CORES, verbose=-1)
    model.fit(problem.x, problem.y)
    return Entry(lambda: model.predict(problem.test_x, pred_contrib=True))


def xgboost(problem: Problem) -> Entry:
    from xgboost import DMatrix, XGBRegressor

    shape = {"max_leaves": LEAVES, "max_depth": 0, "grow_policy": "lossguide"}
    model = XGBRegressor(
        n_estimators=BOOSTED_TREES,
        learning_rate=0.1,
        enable_categorical=True,
        n_jobs=CORES,
        **shape,
    )
    booster = model.fit(problem.x, problem.y).get_booster()
    rows = DMatrix(problem.test_x, enable_categorical=True)
    return Entry(lambda: booster.predict(rows, pred_contribs=True))


def our_forest(problem: Problem) -> Entry:
    model = tw.bagging(
        problem.x, problem.y, n_trees=FOREST_TREES, min_samples_leaf=LEAF_ROWS, seed=0
    )
    return Entry(lambda: model.explain(problem.test_x))


def shap_package(problem: Problem) -> Entry:
    from shap import TreeExplainer
    from sklearn.ensemble import RandomForestRegressor

    model = RandomForestRegressor(FOREST_TREES, min_samples_leaf=LEAF_ROWS, n_jobs=CORES)
    explainer = TreeExplainer(model.fit(problem.x, problem.y))
    return Entry(lambda: explainer.shap_values(problem.test_x, check_additivity=False))


class FewHeldOut(Problem):
    """`held_out` bounds the held-out rows of `flights` too."""

    def load(self) -> Problem:
        super().load()
        self.test_x, self.test_y = self.test_x[: self.held_out], self.test_y[: self.held_out]
        return self


def run() -> None:
    for table in "friedman", "flights":
        contest(
            f"SHAP of 2,000 rows, {BOOSTED_TREES} trees of {LEAVES} leaves",
            FewHeldOut(table, "regression", 50_000, held_out=2_000),
            {US: our_boosting, "LightGBM": lightgbm, "XGBoost": xgboost},
        )
    contest(
        f"SHAP of 200 rows, {FOREST_TREES} bagged trees with leaves of {LEAF_ROWS} rows",
        Problem("friedman", "regression", 20_000, held_out=200),
        {US: our_forest, "shap (one thread)": shap_package},
    )
