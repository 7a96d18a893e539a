"""Forests, boosting and probabilities in each database."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from export.systems import assert_same, each_system, in_onnx, in_sqlite_by_default, trying_rows
from learners import each_learner, usable
from tables import mixed

each_database = each_system(without=[in_onnx, in_sqlite_by_default])


def assert_probabilities(system, fit, rows):
    found = system(fit, rows, "probability")
    assert_allclose(found, fit.predict_proba(rows), rtol=1e-12, atol=1e-15, strict=True)


@pytest.mark.slow
@each_database
def test_three_hundred_boosted_trees_to_the_last_bit(system):
    fit = tw.boost("y ~ .", mixed(1500, 0, gaps=0.1), n_trees=300, max_leaves=31, seed=1)
    assert_same(system, fit, trying_rows(fit, 0, rows=200))


@pytest.mark.slow
@each_database
@pytest.mark.parametrize("learn", [tw.boost, tw.forest])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_values_labels_and_probabilities(system, learn, classes):
    data = mixed(150, classes, classes, gaps=0.15)
    fit = learn("y ~ .", data, n_trees=6, min_samples_leaf=3, seed=1)
    rows = trying_rows(fit, classes)
    assert_same(system, fit, rows)
    if classes:
        assert_probabilities(system, fit, rows)


@pytest.mark.slow
@each_database
@each_learner("single")
def test_probabilities_of_a_single_tree(system, learner):
    fit = learner.fit_tiny("y ~ .", usable(learner, mixed(60, 1, classes=3, gaps=0.1)))
    assert_probabilities(system, fit, trying_rows(fit, 1, rows=200))


@pytest.mark.slow
@each_database
def test_more_trees_than_an_expression_may_be_deep(system):
    fit = tw.boost("y ~ .", mixed(100, 1), n_trees=2100, max_leaves=2, seed=1)
    assert_same(system, fit, trying_rows(fit, 1, rows=50))
    data = mixed(40, 1, classes=3)
    fit = tw.forest("y ~ .", data, n_trees=301, min_samples_leaf=8, seed=1)
    rows = trying_rows(fit, 1, rows=50)
    assert_same(system, fit, rows)
    assert_array_equal(system(fit, rows, "probability"), fit.predict_proba(rows))


@each_database
def test_counts_and_many_levels(system):
    codes = np.arange(600) % 40
    rows = pl.DataFrame({"text": codes.astype(str), "code": codes[::-1], "flag": codes % 7 == 0})
    data = rows.with_columns(y=codes % 3 + codes[::-1] % 2 + 3 * rows["flag"].to_numpy())
    fit = tw.boost("y ~ text + factor(code) + flag", data, loss="poisson", n_trees=5, seed=1)
    rows = pl.concat([rows, pl.DataFrame({"text": ["?", None], "code": [None, 77], "flag": None})])
    assert_allclose(system(fit, rows), fit.predict(rows), rtol=1e-15)


@pytest.mark.slow
@each_database
def test_more_classes_than_a_function_takes_arguments(system):
    x = np.arange(260) // 2
    fit = tw.boost({"x": x}, x.astype(str), n_trees=1, min_samples_leaf=1, max_leaves=3)
    assert_same(system, fit, {"x": x[::13]})


def test_a_model_too_large_is_refused():
    x = np.random.default_rng(0).random(3000)
    fit = tw.forest({"x": x}, (np.arange(3000) % 50).astype(str), n_trees=10, min_samples_leaf=1)
    for dialect in ("duckdb", "sqlite", "postgres"):
        with pytest.raises(ValueError, match=r"too large for .* each tree 50 times"):
            fit.to_sql(dialect=dialect)


def test_bart_says_that_it_cannot():
    fit = tw.bart("y ~ .", mixed(30, 0), n_trees=2, n_draws=4, burn_in=4, seed=1)
    with pytest.raises(ValueError, match="BART cannot be written as SQL"):
        fit.to_sql()
