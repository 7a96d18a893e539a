"""One tree, a forest and boosting on tables drawn at random, and on awkward and real ones.

BENCH_LEARNERS=cart,tree,forest,boost, BENCH_TASKS=regression,fixed and BENCH_SEEDS=3,17 narrow the
run.
"""

import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from statistics import geometric_mean

import numpy as np
from scipy import sparse

import treewright as tw
from benchmarks.fixed_tables import FixedTable, fixed_tables
from benchmarks.harness import CORES, US, Entry, Result, fresh_process, is_chosen, print_table
from benchmarks.suites.boost import LEAF_ROWS, LEAVES, RATE, log_loss
from benchmarks.suites.shapes import by_column
from benchmarks.workloads import TASKS, DrawnShape

# Nothing was tuned on these.
SEEDS = range(2000, 2024)
TREE_LEAF_ROWS, FOREST_TREES = 5, 20
# A call is repeated, and its best time kept, until this much time is spent or it has run 7 times.
REPEAT_SECONDS = 0.15

# A contender gives no entry for a table that it cannot fit.
Table = DrawnShape | FixedTable
Contender = Callable[[Table], Entry | None]


def our_cart(shape):
    full = {"cp": 0, "max_depth": None, "min_samples_leaf": TREE_LEAF_ROWS}
    full["min_samples_split"] = 2 * TREE_LEAF_ROWS
    return Entry(lambda: tw.cart(shape.x, shape.y, task=shape.task, **full))


def our_tree(shape):
    """`tree` drops the rows that miss a value, so it sits out tables with gaps."""
    full = {"mindev": 0, "mincut": TREE_LEAF_ROWS}
    fit = partial(tw.tree, shape.x, shape.y, task=shape.task, **full)
    return None if shape.kind == "with gaps" else Entry(fit)


def scikit_learn_tree(shape, criterion):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    family = partial(DecisionTreeClassifier, criterion=criterion)
    family = DecisionTreeRegressor if shape.is_regression else family
    tree = family(min_samples_leaf=TREE_LEAF_ROWS, random_state=1)
    return Entry(partial(tree.fit, by_column(shape.x), shape.y))


def _max_features(shape):
    return max(1, shape.columns // 3) if shape.is_regression else math.isqrt(shape.columns)


def our_forest(shape):
    full = {"n_trees": FOREST_TREES, "min_samples_leaf": 1, "max_features": _max_features(shape)}
    return Entry(
        lambda: tw.forest(shape.x, shape.y, task=shape.task, seed=1, progress=False, **full)
    )


def _forest_entry(shape, module, x):
    family = module.RandomForestRegressor if shape.is_regression else module.RandomForestClassifier
    forest = family(FOREST_TREES, max_features=_max_features(shape), n_jobs=CORES, random_state=1)
    return Entry(partial(forest.fit, x, shape.y))


def scikit_learn_forest(shape):
    from sklearn import ensemble

    return _forest_entry(shape, ensemble, by_column(shape.x))


def intelex_forest(shape):
    """It hands a table with gaps back to scikit-learn, and a sparse one, so it gets that dense."""
    from sklearnex import ensemble

    x = shape.x.toarray() if sparse.issparse(shape.x) else shape.x
    return None if shape.kind == "with gaps" else _forest_entry(shape, ensemble, x)


def _rounds(shape):
    return 30 if shape.classes > 3 or shape.columns > 1000 else 100


def _boosting_entry(shape, fit, answer):
    """`answer` gives numbers or probabilities, which need no further work in Python."""

    def figures(model):
        answers = np.asarray(answer(model))
        if shape.is_regression:
            return {"loss": float(np.sqrt(np.mean((answers - shape.test_y) ** 2)))}
        shares = np.c_[1 - answers, answers] if answers.ndim == 1 else answers
        return {"loss": log_loss(shares, range(shares.shape[1]), shape.test_y)}

    return Entry(fit, answer, figures=figures)


def our_boosting(shape):
    settings = {"n_trees": _rounds(shape), "max_leaves": LEAVES, "learning_rate": RATE}
    settings |= {"min_samples_leaf": LEAF_ROWS, "subsample": 1.0, "l2": 0.0}
    method = "predict" if shape.is_regression else "predict_proba"
    return _boosting_entry(
        shape,
        lambda: tw.boost(shape.x, shape.y, task=shape.task, seed=1, progress=False, **settings),
        lambda model: getattr(model, method)(shape.test_x),
    )


def _objective(shape, numeric, binary, multiclass):
    if shape.is_regression or shape.y.max() == 1:
        return {"objective": numeric if shape.is_regression else binary}
    return {"objective": multiclass, "num_class": shape.y.max() + 1}


def lightgbm(shape):
    import lightgbm

    settings = {"num_leaves": LEAVES, "learning_rate": RATE, "min_data_in_leaf": LEAF_ROWS}
    settings |= {"num_threads": CORES, "verbose": -1}
    settings |= _objective(shape, "regression", "binary", "multiclass")
    return _boosting_entry(
        shape,
        lambda: lightgbm.train(settings, lightgbm.Dataset(shape.x, shape.y), _rounds(shape)),
        lambda model: model.predict(shape.test_x, num_threads=CORES),
    )


def xgboost(shape):
    import xgboost

    settings = {"max_leaves": LEAVES, "eta": RATE, "grow_policy": "lossguide", "max_depth": 0}
    # It limits a leaf's hessian, which counts rows only under squared loss.
    settings["min_child_weight"] = LEAF_ROWS if shape.is_regression else 1
    settings |= {"lambda": 0, "nthread": CORES}
    settings |= _objective(shape, "reg:squarederror", "binary:logistic", "multi:softprob")
    matrix = partial(xgboost.QuantileDMatrix, shape.x, shape.y, nthread=CORES)
    return _boosting_entry(
        shape,
        lambda: xgboost.train(settings, matrix(), _rounds(shape)),
        lambda model: model.inplace_predict(shape.test_x),
    )


CONTESTS: dict[str, dict[str, Contender]] = {
    "cart": {US: our_cart, "scikit-learn": partial(scikit_learn_tree, criterion="gini")},
    "tree": {US: our_tree, "scikit-learn": partial(scikit_learn_tree, criterion="entropy")},
    "forest": {US: our_forest, "scikit-learn": scikit_learn_forest, "intelex": intelex_forest},
    "boost": {US: our_boosting, "LightGBM": lightgbm, "XGBoost": xgboost},
}


def _best_time(call):
    """With the result of the last call."""
    times = []
    while len(times) < 7 and sum(times) < REPEAT_SECONDS:
        result = None
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(contender: Contender, shape: Table) -> Result | None:
    entry = contender(shape.load())
    if entry is None:
        return None
    seconds, model = _best_time(entry.fit)
    result = Result(seconds, figures=entry.figures(model) if entry.figures else {})
    if entry.predict is not None:
        result.predict_seconds, _ = _best_time(partial(entry.predict, model))
    return result


def _measure_in_turns(contenders: dict[str, Contender], tables: list[Table]):
    """Table by table, so that a drift in the machine's speed reaches all contenders alike."""
    with ExitStack() as stack:
        processes = {name: stack.enter_context(fresh_process()) for name in contenders}
        return [
            {
                name: processes[name].submit(measure, contender, table).result()
                for name, contender in contenders.items()
            }
            for table in tables
        ]


def _ratios(results: dict[str, Result | None]) -> dict[str, float]:
    """For one table: each peer's time over ours, and for boosting our loss over the better's."""
    ours = results[US]
    peers = {name: own for name, own in results.items() if name != US and own and ours}
    ratios = {name: own.fit_seconds / ours.fit_seconds for name, own in peers.items()}
    if peers and "loss" in ours.figures:
        ratios["the faster"] = min(ratios.values())
        best_loss = min(own.figures["loss"] for own in peers.values())
        ratios["loss over the better"] = ours.figures["loss"] / best_loss
    if "XGBoost" in peers:
        ratios["prediction, XGBoost"] = peers["XGBoost"].predict_seconds / ours.predict_seconds
    return ratios


def _contest(learner: str, title: str, tables: list[Table]) -> None:
    field = CONTESTS[learner].items()
    field = {name: own for name, own in field if name == US or is_chosen("BENCH_PEERS", name)}
    by_table = _measure_in_turns(field, tables)
    ratios = [_ratios(results) for results in by_table]
    names = list(dict.fromkeys(name for own in ratios for name in own))
    rows = [["table", "our fit, ms", *names]]
    for table, results, own in zip(tables, by_table, ratios, strict=True):
        if results[US]:
            cells = (f"{own[name]:.3g}" if name in own else "" for name in names)
            rows.append([str(table), f"{results[US].fit_seconds * 1e3:.4g}", *cells])
    for label, summary in (("geometric mean", geometric_mean), ("least", min)):
        columns = ([own[name] for own in ratios if name in own] for name in names)
        rows.append([label, "", *(f"{summary(column):.3g}" for column in columns)])
    print_table(f"{learner} on {title}", rows)


def run():
    chosen = os.environ.get("BENCH_SEEDS")
    seeds = [int(seed) for seed in chosen.split(",")] if chosen else list(SEEDS)
    tables = {task: [DrawnShape(seed, task) for seed in seeds] for task in TASKS}
    for learner in CONTESTS:
        for name, own in (tables | {"fixed": fixed_tables()}).items():
            if is_chosen("BENCH_LEARNERS", learner) and is_chosen("BENCH_TASKS", name):
                _contest(learner, f"{name} tables", own)
