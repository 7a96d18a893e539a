"""Boosting, a forest and one tree on tables that are small, wide, sparse or of many classes.

BENCH_LEARNERS=boost,forest,tree and BENCH_SHAPES="wide,ten classes" narrow the run.
"""

import numpy as np
from scipy import sparse

import treewright as tw
from benchmarks.harness import CORES, US, Entry, contest, is_chosen
from benchmarks.suites.boost import LEAF_ROWS, LEAVES, RATE, log_loss
from benchmarks.workloads import LARGE_SPARSE, SHAPES, Shape

BOOSTED_TREES, FOREST_TREES, RUNS = 100, 50, 3
ENSEMBLE = {"task": "classification", "seed": 1, "progress": False}


def _boosting_entry(problem, fit, predict_proba):
    """Times probabilities, which all three give without further work in Python."""

    def figures(model):
        shares = predict_proba(model)
        shares = np.c_[1 - shares, shares] if shares.ndim == 1 else shares
        return {"log loss": log_loss(shares, range(shares.shape[1]), problem.test_y)}

    return Entry(fit, predict_proba, figures=figures, gives_proba=True)


def fit_boost(x, y):
    settings = {"n_trees": BOOSTED_TREES, "max_leaves": LEAVES, "learning_rate": RATE}
    settings |= {"min_samples_leaf": LEAF_ROWS, "subsample": 1.0, "l2": 0.0}
    return tw.boost(x, y, **ENSEMBLE, **settings)


def fit_lightgbm(x, y):
    import lightgbm

    settings = {"num_leaves": LEAVES, "learning_rate": RATE, "min_data_in_leaf": LEAF_ROWS}
    settings |= {"objective": "binary", "num_threads": CORES, "verbose": -1}
    if y.max() > 1:
        settings |= {"objective": "multiclass", "num_class": y.max() + 1}
    return lightgbm.train(settings, lightgbm.Dataset(x, y), BOOSTED_TREES)


def our_boosting(problem):
    return _boosting_entry(
        problem,
        lambda: fit_boost(problem.x, problem.y),
        lambda model: model.predict_proba(problem.test_x),
    )


def lightgbm(problem):
    import lightgbm  # noqa: F401  # Before the clock starts.

    return _boosting_entry(
        problem,
        lambda: fit_lightgbm(problem.x, problem.y),
        lambda model: model.predict(problem.test_x, num_threads=CORES),
    )


def xgboost(problem):
    import xgboost

    settings = {"max_leaves": LEAVES, "eta": RATE, "grow_policy": "lossguide", "max_depth": 0}
    settings |= {"objective": "binary:logistic", "lambda": 0, "nthread": CORES}
    if problem.y.max() > 1:
        settings |= {"objective": "multi:softprob", "num_class": problem.y.max() + 1}
    return _boosting_entry(
        problem,
        lambda: xgboost.train(
            settings, xgboost.QuantileDMatrix(problem.x, problem.y, nthread=CORES), BOOSTED_TREES
        ),
        lambda model: model.inplace_predict(problem.test_x),
    )


def _entry(problem, fit, x):
    return Entry(lambda: fit(x, problem.y), lambda model: model.predict(problem.test_x))


def by_column(x):
    """The form in which scikit-learn's trees fit fastest."""
    return x.tocsc() if sparse.issparse(x) else np.asfortranarray(x)


def our_forest(problem):
    settings = {"n_trees": FOREST_TREES, "min_samples_leaf": 1}
    return _entry(problem, lambda x, y: tw.forest(x, y, **ENSEMBLE, **settings), problem.x)


def scikit_learn_forest(problem):
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(FOREST_TREES, n_jobs=CORES, random_state=1)
    return _entry(problem, forest.fit, by_column(problem.x))


def intelex_forest(problem):
    """It hands sparse matrices back to scikit-learn, so it gets them dense."""
    from sklearnex.ensemble import RandomForestClassifier

    if sparse.issparse(problem.x):
        problem.x, problem.test_x = problem.x.toarray(), problem.test_x.toarray()
    forest = RandomForestClassifier(FOREST_TREES, n_jobs=CORES, random_state=1)
    return _entry(problem, forest.fit, problem.x)


def our_tree(problem):
    full = {"min_samples_split": 2, "min_samples_leaf": 1, "cp": 0, "max_depth": None}
    return _entry(problem, lambda x, y: tw.cart(x, y, task="classification", **full), problem.x)


def scikit_learn_tree(problem):
    from sklearn.tree import DecisionTreeClassifier

    return _entry(problem, DecisionTreeClassifier(random_state=1).fit, by_column(problem.x))


CONTESTS = {
    "boost": (
        f"Boosting, {BOOSTED_TREES} trees of {LEAVES} leaves",
        {US: our_boosting, "LightGBM": lightgbm, "XGBoost": xgboost},
    ),
    "forest": (
        f"Forest of {FOREST_TREES} full trees",
        {US: our_forest, "scikit-learn": scikit_learn_forest, "intelex": intelex_forest},
    ),
    "tree": ("One full tree", {US: our_tree, "scikit-learn": scikit_learn_tree}),
}


def run():
    shapes = [Shape(name, *arguments) for name, arguments in SHAPES.items()]
    shapes.append(Shape("indicators as CSR", *SHAPES["indicators"], is_sparse=True))
    large = Shape("large CSR", *LARGE_SPARSE, is_sparse=True)
    for learner, (title, contenders) in CONTESTS.items():
        for shape in shapes + [large] * (learner == "boost"):
            if is_chosen("BENCH_LEARNERS", learner) and is_chosen("BENCH_SHAPES", shape.name):
                contest(title, shape, contenders, RUNS)
