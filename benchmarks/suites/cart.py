"""Default CART with 10-fold cross-validation beside rpart, and pruning at scale."""

import treewright as tw
from benchmarks.harness import US, Entry, Result, best_time, contest, run_r
from benchmarks.workloads import TASKS, Problem, friedman


def ours(problem):
    def fit():
        grown = tw.cart(problem.x, problem.y)
        grown.cross_validate(problem.x, truth=problem.y, seed=1)
        return grown

    return Entry(fit, lambda model: model.predict(problem.test_x))


def rpart(problem):
    script = """
        library(rpart)
        seconds <- system.time(fit <- rpart(y ~ ., train))[["elapsed"]]
        answers <- predict(fit, test, type = if (is.factor(train$y)) "class" else "vector")
        report(fit_seconds = seconds, error = error(answers))
    """
    return Result(**run_r(script, problem))


def time_pruning(leaves):
    x, y, _ = friedman(leaves, 10)
    full = tw.tree(x, y, mincut=1, minsize=2, mindev=0)
    seconds = best_time(lambda: full.prune(leaves=100))
    print(f"| {full.n_leaves:,} | {seconds:.4g} | {seconds / full.n_leaves * 1e6:.2f} |")


def run():
    for task in TASKS:
        problem = Problem("friedman", task, 200_000)
        contest("Default CART with 10-fold cross-validation", problem, {US: ours, "rpart": rpart})
    print("\n**Pruning a full tree**\n\n| leaves | seconds | µs a leaf |\n|---|---|---|")
    for leaves in (10_000, 100_000, 1_000_000):
        time_pruning(leaves)
