"""How each library's models are called, for the suites that share them."""

from benchmarks.harness import CORES, Entry


def treewright_entry(problem, fit):
    row = problem.one_row()
    return Entry(
        fit,
        predict=lambda model: model.predict(problem.test_x),
        predict_one=lambda model: lambda: model.predict_one(row),
    )


def scikit_learn_entry(problem, estimator):
    """Predicts from an array, which is scikit-learn's fastest way."""
    import warnings

    warnings.filterwarnings("ignore", "X does not have valid feature names")
    x, test_x = problem.for_numeric_peer()
    row = test_x[:1].copy()
    return Entry(
        lambda: estimator.fit(x, problem.y),
        predict=lambda model: model.predict(test_x),
        predict_one=lambda model: lambda: model.predict(row),
    )


def ydf_entry(problem, learner, **settings):
    import ydf

    ydf.verbose(0)

    def columns(table):
        return {
            name: table[name].to_numpy(str if table[name].dtype == "category" else None)
            for name in table
        }

    train, test = columns(problem.x) | {"y": problem.y}, columns(problem.test_x)
    task = ydf.Task.REGRESSION if problem.is_regression else ydf.Task.CLASSIFICATION

    def predict(model):
        answers = model.predict(test, num_threads=CORES)
        return answers if problem.is_regression else answers > 0.5

    return Entry(
        lambda: learner(label="y", task=task, num_threads=CORES, **settings).train(train), predict
    )
