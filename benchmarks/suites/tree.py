"""One fully grown tree with leaves of five rows."""

from benchmarks.harness import US, Entry, Result, contest, run_r
from benchmarks.peers import scikit_learn_entry, treewright_entry, ydf_entry
from benchmarks.workloads import TASKS, Problem


def ours(problem):
    import treewright as tw

    return treewright_entry(problem, lambda: tw.tree(problem.x, problem.y, mindev=0))


def scikit_learn(problem):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    if problem.is_regression:
        return scikit_learn_entry(problem, DecisionTreeRegressor(min_samples_leaf=5))
    model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5)
    return scikit_learn_entry(problem, model)


def ydf_cart(problem):
    import ydf

    return ydf_entry(problem, ydf.CartLearner, max_depth=-1, min_examples=5, validation_ratio=0.0)


def rpart(problem):
    script = """
        library(rpart)
        seconds <- system.time(fit <- rpart(
            y ~ ., train, parms = if (is.factor(train$y)) list(split = "information"),
            cp = 0, minsplit = 10, minbucket = 5, xval = 0, maxcompete = 0, maxsurrogate = 0
        ))[["elapsed"]]
        answers <- predict(fit, test, type = if (is.factor(train$y)) "class" else "vector")
        report(fit_seconds = seconds, error = error(answers))
    """
    return Result(**run_r(script, problem))


def our_defaults(problem):
    import treewright as tw

    return Entry(lambda: tw.tree(problem.x, problem.y))


def scikit_learn_defaults(problem):
    from sklearn.tree import DecisionTreeClassifier

    return Entry(lambda: DecisionTreeClassifier().fit(problem.x, problem.y))


def run():
    pair = {US: ours, "scikit-learn": scikit_learn}
    for task in TASKS:
        for problem in (Problem("friedman", task, 200_000), Problem("flights", task)):
            contest("Full tree", problem, pair, runs=3)
            contest("Full tree", problem, {US: ours, "YDF": ydf_cart, "rpart": rpart})
        small = contest("Full tree", Problem("friedman", task, 100_000), {US: ours})[US]
        large = contest("Full tree", Problem("friedman", task, 1_000_000), pair)[US]
        print(
            f"\nTen times the rows take {large.fit_seconds / small.fit_seconds:.1f} times as long."
        )
    defaults = {US: our_defaults, "scikit-learn": scikit_learn_defaults}
    contest("Default tree", Problem("datasets/iris/Species", "classification"), defaults)
