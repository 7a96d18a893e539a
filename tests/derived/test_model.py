"""A model with derived columns is an ordinary `Boosting`."""

import json
import pickle
import random

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from derived.recipes import EVERY_KIND, fitted, table
from payloads import sealed
from saving.mutations import altered_document, use
from treewright._models.base import from_bytes
from treewright._saving import envelope

each_form = pytest.mark.parametrize(
    ("response", "blend"), [("y", False), ("y", True), ("two", True), ("three", False)]
)


@pytest.fixture(scope="module")
def rows():
    return table(600, 2, is_odd=True)


def answers(model, rows):
    return model.predict(rows) if model.classes is None else model.predict_proba(rows)


@each_form
def test_every_way_to_predict_gives_the_same_bits(rows, response, blend):
    model, _ = fitted(response, blend=blend)
    whole = answers(model, rows)
    for size in (1, 7, 40):
        assert_array_equal(answers(model, rows[:size]), whole[:size])
    one = model.predict_one if response == "y" else model.predict_proba_one
    assert_array_equal([one(row) for row in rows[:80].to_dicts()], whole[:80])
    assert_array_equal(list(model.staged_predict(rows))[-1], model.predict(rows))
    assert_array_equal(answers(pickle.loads(pickle.dumps(model)), rows), whole)


@each_form
def test_settings_repeat_the_fit_on_any_number_of_threads(rows, response, blend):
    model, data = fitted(response, blend=blend)
    settings = json.loads(json.dumps(model.settings))
    for n_jobs in (1, 3):
        assert tw.boost("y ~ .", data, n_jobs=n_jobs, **settings)._to_bytes() == model._to_bytes()


def test_a_blend_is_the_mean_of_its_two_models(rows):
    (blend, data), (wide, _) = fitted(blend=True), fitted(n_trees=12)
    plain = tw.boost("y ~ .", data, **wide.settings | {"derive": None, "seed": 0})
    assert_allclose(blend.predict(rows), (wide.predict(rows) + plain.predict(rows)) / 2, atol=1e-13)
    assert blend.train_curve[-1] == (wide.train_curve[-1] + plain.train_curve[-1]) / 2
    assert blend.n_trees == len(blend.train_curve) == 24


@each_form
def test_explanations_speak_of_the_users_columns_and_add_up(rows, response, blend):
    model, data = fitted(response, blend=blend)
    explained = model.explain(rows)
    assert explained.predictors == model.predictors == rows.columns[:-1]
    assert_allclose(
        explained.base + explained.values.sum(axis=1), model.predict_scores(rows), atol=1e-11
    )
    splits = (
        tree._fitted.engine.node(at).split
        for tree in model.trees
        for at in range(tree._fitted.engine.n_nodes)
    )
    assert sum(model.importance().values()) == pytest.approx(sum(x.gain for x in splits if x))
    assert (
        set(model.importance()) == set(model.permutation_importance(data)) == set(model.predictors)
    )
    found = model.dependence(rows, "shop")
    forced = rows.with_columns(shop=pl.lit(found.grid["shop"][3]))
    assert_allclose(found.mean[3], answers(model, forced).mean(axis=0))


@pytest.mark.parametrize(
    "recipe", [{"difference": ["a", "b"]}, {"linear": {"a": 1, "b": -1, "c": 0.01}}]
)
def test_inputs_that_cancel_keep_their_own_shap_values(recipe):
    a, b, c = np.random.default_rng(0).normal(size=(3, 3000))
    data = {"a": a, "b": b, "c": c, "y": a - b}
    model = tw.boost("y ~ .", data, n_trees=80, max_leaves=8, derive=[recipe])
    values = model.explain({"a": [1.0, 1], "b": [1.0, 0], "c": [0.0, 0]}).values
    assert_allclose(values, [[1, -1, 0], [1, 0, 0]], atol=0.15)
    importance = model.importance()
    assert importance["a"] == pytest.approx(importance["b"], rel=0.1)
    assert importance["c"] < 0.001 * importance["a"]


def test_member_trees_name_the_columns_and_take_the_users_table(rows):
    model, data = fitted()
    assert_allclose(
        model.base_score + sum(x.predict(rows) for x in model.trees), model.predict(rows)
    )
    assert_array_equal(model.apply(rows)[:, 0], model.trees[0].apply(rows))
    tree = pickle.loads(pickle.dumps(model.trees[0]))
    [root, *_] = (node.predictor for node in tree.nodes() if node.predictor in model.derived)
    assert all(root in str(text) for text in (tree, tree.rules(), tree.summary()))
    assert tree.predictors == model.predictors
    for row in rows[:30].to_dicts():
        assert tree.trace(row).prediction == tree.predict_one(row)
    assert tree.plot().figure
    with pytest.raises(ValueError, match="cannot draw the derived column"):
        tree.plot_partition(data)


def test_the_report_lists_them():
    model, _ = fitted(blend=True)
    assert {"a / b", "weekday(when)", "mean by (shop, it's)"} < set(model.derived)
    assert model.summary().derived == model.derived
    assert "a / b" in str(model) and "Blend" in str(model)
    assert "Derived" not in str(tw.boost("y ~ a", table(50, 0), n_trees=2))


def test_a_derived_column_never_takes_a_predictors_name():
    data = table(80, 0).with_columns(pl.col("c").alias("a / b"))
    model = tw.boost("y ~ .", data, n_trees=2, derive=[{"ratio": ["a", "b"]}])
    assert model.derived == ["a / b #2"]


def test_a_continued_model_keeps_them_as_levels_are_added(rows):
    model, _ = fitted()
    more = table(400, 3).with_columns(pl.col("it's").replace("é", "new"))
    longer = tw.boost("y ~ .", more, init=model, n_trees=5)
    assert longer.derived == model.derived
    assert_array_equal(longer.predict(rows, n_trees=24), model.predict(rows))
    assert_array_equal(longer.predict(more, n_trees=24), model.predict(more))
    assert np.std(longer.predict(more) - more["y"].to_numpy()) < np.std(
        model.predict(more) - more["y"].to_numpy()
    )
    assert_array_equal(pickle.loads(pickle.dumps(longer)).predict(rows), longer.predict(rows))
    with pytest.raises(ValueError, match="init derives 'a \\+ b' from 'a'"):
        tw.boost("y ~ .", more, init=model, n_trees=5, monotone={"a": 1})
    with pytest.raises(ValueError, match="derive nothing"):
        tw.boost("y ~ .", more, init=model, n_trees=5, derive=EVERY_KIND)


@pytest.mark.parametrize(
    "form", [np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.csc_array]
)
def test_matrices_of_every_form(form):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4)) * (rng.random((600, 4)) < 0.6)
    keywords = {"n_trees": 4, "max_leaves": 2, "derive": [{"sum": ["x1", "x3"]}], "seed": 0}
    dense, other = (tw.boost(each, x[:, 1] + x[:, 3], **keywords) for each in (x, form(x)))
    assert {node.predictor for node in dense.nodes()} == {"x1 + x3", None}
    assert_array_equal(other.predict(form(x)), dense.predict(x))


def test_validation_rows_are_judged_as_new_rows_are(rows):
    _, data = fitted()
    model = tw.boost("y ~ .", data, derive=EVERY_KIND, n_trees=10, validation=rows)
    assert model.validation_curve[-1] == pytest.approx(
        np.mean((model.predict(rows) - rows["y"].to_numpy()) ** 2)
    )


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"derive": "a / b"}, TypeError, "derive must be"),
        ({"derive": ["a / b"]}, TypeError, "recipes such as"),
        ({"derive": [{"quotient": ["a", "b"]}]}, ValueError, "'ratio'"),
        ({"derive": [{"ratio": ["a", "shp"]}]}, ValueError, "'shp' is no predictor.*shop"),
        ({"derive": [{"ratio": ["a", "shop"]}]}, ValueError, "two plain numbers"),
        ({"derive": [{"ratio": ["a"]}]}, ValueError, "two plain numbers"),
        ({"derive": [{"linear": ["a", "b"]}]}, TypeError, "each with its weight"),
        ({"derive": [{"linear": {"a": np.inf}}]}, ValueError, "weight"),
        ({"derive": [{"mean": ["a"]}]}, ValueError, "factors"),
        ({"derive": [{"mean": ["shop"], "class": 1}]}, ValueError, "with classes"),
        ({"derive": [{"hour": ["a"]}]}, ValueError, "dates or times"),
        ({"derive": EVERY_KIND, "monotone": {"a": 1}}, ValueError, "would break monotone"),
        ({"derive": True}, ValueError, "self-tuned"),
        ({"blend": True}, ValueError, "needs derived columns"),
        ({"derive": EVERY_KIND, "blend": True, "n_trees": 1}, ValueError, "two or more rounds"),
    ],
)
def test_bad_keywords(keywords, error, words):
    with pytest.raises(error, match=words):
        tw.boost("y ~ .", table(30, 0), **{"n_trees": 2} | keywords)


@pytest.mark.slow
def test_an_altered_step_is_refused_or_works():
    data = table(60, 0).drop("when")
    model = tw.boost("y ~ .", data, n_trees=4, min_samples_leaf=2, derive=EVERY_KIND[3:7], seed=0)
    _, header, payload = envelope.unpack(model._to_bytes())
    rng, n_opened = random.Random(0), 0
    for _ in range(400):
        schema = header["schema"] | {"derived": altered_document(header["schema"]["derived"], rng)}
        try:
            altered = from_bytes(sealed(header | {"schema": schema}, payload))
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            use(altered)
            n_opened += 1
    assert 0 < n_opened < 300
