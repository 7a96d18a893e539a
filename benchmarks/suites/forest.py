"""Random forests of fully grown trees, each library drawing as many predictors at a split."""

import math
import pickle
from dataclasses import replace
from functools import partial

import treewright as tw
from benchmarks.harness import CORES, US, contest
from benchmarks.peers import scikit_learn_entry, treewright_entry, ydf_entry
from benchmarks.workloads import TASKS, Problem

TREES = 50


def max_features(problem):
    width = problem.x.shape[1]
    return width // 3 if problem.is_regression else math.isqrt(width)


def with_sizes(entry, count_nodes):
    def figures(model):
        return {"saved MB": len(pickle.dumps(model)) / 1e6, "nodes": count_nodes(model)}

    return replace(entry, figures=figures)


def ours(problem, trees=TREES, n_jobs=None):
    def fit():
        full = {"n_trees": trees, "min_samples_leaf": 1, "max_features": max_features(problem)}
        return tw.forest(problem.x, problem.y, **full, seed=1, n_jobs=n_jobs, progress=False)

    entry = treewright_entry(problem, fit)
    return with_sizes(entry, lambda model: sum(2 * tree.n_leaves - 1 for tree in model.trees))


def _ensemble_entry(problem, ensemble, trees):
    is_regression = problem.is_regression
    family = ensemble.RandomForestRegressor if is_regression else ensemble.RandomForestClassifier
    model = family(trees, max_features=max_features(problem), n_jobs=CORES, random_state=1)
    entry = scikit_learn_entry(problem, model)

    def predict_one(model):
        # Starting threads for one row would cost it several times more.
        return entry.predict_one(model.set_params(n_jobs=1))

    return replace(entry, predict_one=predict_one)


def scikit_learn(problem, trees=TREES):
    from sklearn import ensemble

    entry = _ensemble_entry(problem, ensemble, trees)
    return with_sizes(entry, lambda model: sum(tree.tree_.node_count for tree in model))


def intelex(problem):
    from sklearnex import ensemble

    return _ensemble_entry(problem, ensemble, TREES)


def ydf_forest(problem):
    import ydf

    return ydf_entry(
        problem,
        ydf.RandomForestLearner,
        num_trees=TREES,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=max_features(problem),
        compute_oob_performances=False,
    )


def run():
    title = f"Forest of {TREES} trees"
    field = {US: ours, "scikit-learn": scikit_learn, "intelex": intelex, "YDF": ydf_forest}
    for task in TASKS:
        for problem in (Problem("friedman", task, 200_000), Problem("flights", task)):
            contest(title, problem, field, runs=3)
    threads = {US: partial(ours, n_jobs=2), "one thread": partial(ours, n_jobs=1)}
    contest(f"{title} on two threads", Problem("friedman", "classification", 200_000), threads)
    wide = {US: partial(ours, trees=500), "scikit-learn": partial(scikit_learn, trees=500)}
    contest("Forest of 500 trees", Problem("ISLR/NCI60/labs", "classification"), wide)
