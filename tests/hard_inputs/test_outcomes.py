"""Counts over an exposure and survival times, in every learner."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import treewright as tw
from learners import LEARNERS, each_learner
from outcomes import SURV, as_x_and_y, claims, lifetimes

LIVES, CLAIMS = lifetimes(), claims()
each_outcome = pytest.mark.parametrize(
    ("formula", "data", "keywords"),
    [(SURV, LIVES, {}), ("y ~ .", CLAIMS, {"exposure": "days"})],
    ids=["survival", "counts"],
)


@each_outcome
@pytest.mark.parametrize(
    "learner", [each for each in LEARNERS if not each.has("outcomes")], ids=lambda each: each.name
)
def test_the_others_name_the_learners_that_can(learner, formula, data, keywords):
    with pytest.raises((TypeError, ValueError), match="use cart, forest, bagging or boost"):
        learner.fit(formula, data, **keywords)


@each_learner("outcomes")
def test_mistakes_are_named(learner):
    for changes, message in [
        ({"time": LIVES.time - 3}, "'time' has negative values"),
        ({"time": np.inf}, "'time' has infinite values"),
        ({"event": np.arange(300) % 3}, "'event' must hold 0 and 1"),
        ({"event": 0}, "no row has an event"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner.fit(SURV, LIVES.assign(**changes))
    for changes, message in [({"days": 0}, "'days' must be positive"), ({"y": -1}, "0 or more")]:
        with pytest.raises(ValueError, match=message):
            learner.fit("y ~ .", CLAIMS.assign(**changes), exposure="days")
    for formula in ("cbind(days, y) ~ a", "y ~ a + offset(log(days))"):
        with pytest.raises(ValueError, match="pass exposure="):
            learner.fit(formula, CLAIMS)
    with pytest.raises(ValueError, match="see predict_survival"):
        learner.fit(SURV, LIVES).predict_proba(LIVES)


@each_learner("outcomes")
def test_the_coding_of_times_and_events_changes_nothing(learner):
    risks = learner.fit(SURV, LIVES).predict(LIVES)
    for changes in [
        {"time": LIVES.time * 2.0**-40},
        {"time": LIVES.time * 2.0**40},
        {"time": pd.to_timedelta(LIVES.time, unit="D")},
        {"event": LIVES.event + 1},
    ]:
        assert_allclose(learner.fit(SURV, LIVES.assign(**changes)).predict(LIVES), risks)


@each_outcome
@each_learner("outcomes")
def test_threads_and_rows_without_weight_change_nothing(learner, formula, data, keywords):
    is_kept = np.arange(300) % 3 > 0
    expected = learner.fit(formula, data[is_kept], n_jobs=1, **keywords).predict(data)
    threaded = learner.fit(formula, data[is_kept], n_jobs=7, **keywords)
    assert_array_equal(threaded.predict(data), expected)
    assert_allclose(learner.fit(formula, data, weights=is_kept, **keywords).predict(data), expected)


@each_outcome
@each_learner("outcomes")
def test_constant_predictors_give_a_model_that_reports(learner, formula, data, keywords):
    fit = learner.fit(formula, data.assign(a=1, noise=1, kind="p"), **keywords)
    assert np.ptp(fit.predict(data)) == 0 and fit.predict(data[:0]).shape == (0,)
    assert "nan" not in f"{fit.summary()} {tw.try_tree(fit, data)}".split()


@each_outcome
@each_learner("outcomes")
@pytest.mark.slow
def test_sql_gives_the_prediction(learner, formula, data, keywords):
    fit = learner.fit(formula, data, **keywords)
    found = duckdb.from_df(data).select(f"{fit.to_sql(dialect='duckdb')} AS answer").df()
    assert_allclose(found.answer, fit.predict(data))


@each_learner("outcomes")
def test_a_sparse_matrix_gives_the_dense_curves(learner):
    x, y = as_x_and_y(LIVES)
    dense = x[["a", "noise"]].clip(lower=0).to_numpy()
    curves = [
        learner.fit(each, y).predict_survival(each, [3, 9])
        for each in (dense, sparse.csr_matrix(dense))
    ]
    assert_allclose(*curves)
