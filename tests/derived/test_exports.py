"""Models with derived columns give the same answers in other systems."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import treewright as tw
from derived.recipes import fitted, table
from export.systems import assert_same, in_duckdb, in_onnx, in_postgres, in_sqlite, onnx_outputs

DATABASES = [in_duckdb, in_sqlite, in_postgres]
each_system = pytest.mark.parametrize("system", [*DATABASES, in_onnx])


@pytest.fixture(scope="module")
def rows():
    return table(300, 2, is_odd=True).drop("y")


def test_the_model_under_test_splits_on_every_derived_column_but_the_count():
    model, _ = fitted()
    unused = set(model.derived) - {node.predictor for node in model.nodes()}
    assert unused <= {"count by (shop, it's)"}


@each_system
def test_a_count(system, rows):
    data = table(1500, 1).with_columns(y=pl.len().over("shop", "it's"))
    model = tw.boost("y ~ .", data, derive=[{"count": ["shop", "it's"]}], n_trees=2)
    assert_allclose(system(model, rows), model.predict(rows), rtol=0, atol=1e-13)


@each_system
@pytest.mark.parametrize("blend", [False, True])
def test_numbers(system, rows, blend):
    model, _ = fitted(blend=blend)
    assert_allclose(system(model, rows), model.predict(rows), rtol=0, atol=1e-13)


@each_system
def test_a_member_tree(system, rows):
    assert_same(system, fitted()[0].trees[0], rows)


@pytest.mark.parametrize("system", DATABASES)
@pytest.mark.parametrize("response", ["two", "three"])
def test_classes_in_sql(system, rows, response):
    model, _ = fitted(response, n_trees=8)
    assert_same(system, model, rows)
    assert_allclose(system(model, rows, "probability"), model.predict_proba(rows), atol=1e-13)


def test_classes_in_onnx(rows):
    model, _ = fitted("three", n_trees=8)
    assert_allclose(onnx_outputs(model, rows)[1], model.predict_proba(rows), atol=1e-13)


@each_system
def test_more_trees_than_one_sum_holds_and_integer_columns(system):
    rng = np.random.default_rng(0)
    data = pl.DataFrame({name: rng.integers(-4, 9, 200) for name in ("a", "tw_derived_1", "id")})
    data = data.with_columns(y=pl.col("a") / (pl.col("tw_derived_1") + 0.5) + pl.col("id") % 3)
    recipes = [{"ratio": ["a", "tw_derived_1"]}, {"mean": ["factor(id)"]}]
    formula = "y ~ a + tw_derived_1 + factor(id)"
    model = tw.boost(formula, data, derive=recipes, n_trees=320, max_leaves=3, seed=0)
    assert_allclose(system(model, data), model.predict(data), rtol=0, atol=1e-12)
