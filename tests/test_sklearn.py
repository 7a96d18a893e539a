"""The scikit-learn estimators."""

import inspect

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import treewright as tw
from tables import mixed
from treewright import sklearn as tws

BART = {"n_trees": 20, "n_draws": 30, "burn_in": 30, "random_state": 1}
ESTIMATORS = {
    tws.TreeClassifier(): tw.cart,
    tws.TreeRegressor(): tw.cart,
    tws.C45Classifier(): tw.c45,
    tws.ForestClassifier(n_trees=15, random_state=1): tw.forest,
    tws.ForestRegressor(n_trees=15, random_state=1): tw.forest,
    tws.BoostingClassifier(n_trees=30, min_samples_leaf=5, random_state=1): tw.boost,
    tws.BoostingRegressor(n_trees=30, min_samples_leaf=5, random_state=1): tw.boost,
    tws.BartClassifier(**BART): tw.bart,
    tws.BartRegressor(**BART): tw.bart,
}


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda one: type(one).__name__)


def rows_for(estimator, rows=300):
    data = mixed(rows, 1, classes=2 * is_classifier(estimator), gaps=0.05)
    return data.drop(columns="y"), data.y


@pytest.mark.slow
@each(ESTIMATORS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(estimator):
    # RandomForest* and HistGradientBoosting* are exempt from this, and DecisionTree* from nothing.
    exempt = {"check_sample_weight_equivalence_on_dense_data": "draws and bins count rows"}
    is_exempt = ESTIMATORS[estimator] in (tw.forest, tw.boost)
    check_estimator(estimator, expected_failed_checks=exempt if is_exempt else None)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.slow
@each(ESTIMATORS)
def test_the_model_is_the_learners_own(estimator):
    X, y = rows_for(estimator)
    keywords = {key.replace("random_state", "seed"): x for key, x in estimator.get_params().items()}
    model = ESTIMATORS[estimator](X, y, **keywords)
    for table in (X, pl.from_pandas(X), pa.Table.from_pandas(X)):
        fitted = clone(estimator).fit(table, y)
        assert str(fitted.model_) == str(model)
        assert_array_equal(fitted.predict(table), model.predict(X))
        assert fitted.feature_names_in_.tolist() == list(X)
    scores = np.array([model.importance()[name] for name in X])
    assert_allclose(fitted.feature_importances_, scores / scores.sum())
    as_objects = clone(estimator).fit(X.to_numpy(), y)
    assert_array_equal(as_objects.predict(X.to_numpy().tolist()), model.predict(X))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert_array_equal(as_objects.predict(X), model.predict(X))


@each(ESTIMATORS)
def test_the_defaults_are_the_learners(estimator):
    learners = inspect.signature(ESTIMATORS[estimator]).parameters
    ours = type(estimator)().get_params()
    differing = {
        key for key in ours.keys() - {"random_state"} if ours[key] != learners[key].default
    }
    is_cart = ESTIMATORS[estimator] is tw.cart
    assert differing == ({"min_samples_split", "min_samples_leaf"} if is_cart else set())


@pytest.mark.slow
@each(ESTIMATORS)
def test_a_parallel_search_over_a_pipeline(estimator):
    X, y = rows_for(estimator)
    scale = make_column_transformer((StandardScaler(), ["smooth"]), remainder="passthrough")
    pipeline = Pipeline([("scale", scale.set_output(transform="pandas")), ("model", estimator)])
    knob, useless = ("k", 1e6) if hasattr(estimator, "k") else ("min_samples_leaf", 1000)
    grid = {f"model__{knob}": [useless, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {f"model__{knob}": 2}


@each(list(filter(is_classifier, ESTIMATORS)))
def test_calibration(estimator):
    X, y = rows_for(estimator)
    calibrated = CalibratedClassifierCV(estimator, cv=3).fit(X[:200], y[:200])
    assert calibrated.score(X[200:], y[200:]) > 0.65


def test_a_class_without_weight_keeps_its_column():
    fitted = tws.TreeClassifier().fit([[0], [1], [2]], [10, 2, 7], sample_weight=[1, 1, 0])
    assert fitted.classes_.tolist() == [2, 7, 10]
    assert fitted.predict_proba([[0], [1]]).tolist() == [[0, 0, 1], [1, 0, 0]]
