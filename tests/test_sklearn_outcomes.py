"""The estimators of survival, and exposure in the regressors."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treewright as tw
from outcomes import as_x_and_y, claims, lifetimes
from treewright import sklearn as tws

X, Y = as_x_and_y(lifetimes())
CLAIMS = claims()
FEW = {"n_trees": 10, "random_state": 1}


def each(*estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda one: type(one).__name__)


each_survival = each(tws.SurvivalTree(), tws.SurvivalForest(**FEW), tws.SurvivalBoosting(**FEW))
each_regressor = each(tws.TreeRegressor(), tws.ForestRegressor(**FEW), tws.BoostingRegressor(**FEW))


@each_survival
def test_survival_follows_the_model(estimator):
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(X, Y)))
    model, times = fitted.model_, fitted.unique_times_
    assert_array_equal(times, np.unique(Y.time))
    assert_array_equal(fitted.predict(X), model.predict(X))
    assert fitted.score(X, Y) == tw.try_tree(model, X, Y).concordance > 0.7
    chances = fitted.predict_survival_function(X, return_array=True)
    assert_array_equal(chances, model.predict_survival(X, times))
    functions, between = fitted.predict_survival_function(X[:3]), [0, 2.5, 40.1]
    assert_allclose([f(between) for f in functions], model.predict_survival(X[:3], between))
    assert_array_equal([functions[0].x, functions[0].y], [times, chances[0]])
    hazard = fitted.predict_cumulative_hazard_function(X[:1])[0]
    assert np.exp(-hazard(2.5)) == pytest.approx(functions[0](2.5))


@each_survival
def test_survival_works_in_a_search_of_a_pipeline(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator)
    grid = {f"{pipeline.steps[1][0]}__max_depth": [1, 3]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(X[["a", "noise"]], Y).best_score_ > 0.6


def test_survival_takes_validation_rows_and_names_a_bad_response():
    estimator = tws.SurvivalBoosting(**FEW).fit(X, Y, X_val=X, y_val=Y)
    assert_allclose(estimator.model_.validation_curve, estimator.model_.train_curve)
    with pytest.raises(ValueError, match="structured array"):
        estimator.fit(X, Y.time)
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(X, np.rec.fromarrays([Y.event, np.where(Y.time > 9, np.nan, Y.time)]))


@each_regressor
def test_exposure_is_an_array_or_a_column(estimator):
    y, days = CLAIMS.y, CLAIMS.days
    by_array = clone(estimator).fit(x := CLAIMS[list(X)], y, exposure=days)
    by_name = clone(estimator).fit(wide := CLAIMS[["days", *X]], y, exposure="days")
    rates = by_array.predict(x)
    assert_array_equal(by_name.predict(wide), rates)
    assert_allclose(by_name.feature_importances_, [0, *by_array.feature_importances_])
    expected = r2_score(y / days, rates, sample_weight=days)
    assert_allclose([by_name.score(wide, y), by_array.score(x, y, exposure=days)], expected)
    with pytest.raises(ValueError, match="score needs exposure"):
        by_array.score(x, y)
    named = cross_val_score(estimator, wide, y, cv=2, params={"exposure": "days"})
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(estimator).set_fit_request(exposure=True).set_score_request(exposure=True)
        assert_allclose(cross_val_score(routed, x, y, cv=2, params={"exposure": days}), named)


def test_validation_rows_need_their_exposure():
    x, y, days = CLAIMS[list(X)], CLAIMS.y, CLAIMS.days
    estimator, rows = tws.BoostingRegressor(**FEW), {"X_val": x, "y_val": y, "exposure": days}
    model = estimator.fit(x, y, exposure_val=days, **rows).model_
    assert_allclose(model.validation_curve, model.train_curve)
    with pytest.raises(ValueError, match="pass exposure_val"):
        estimator.fit(x, y, **rows)
