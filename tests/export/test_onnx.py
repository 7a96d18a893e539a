"""Every family in onnxruntime."""

import math

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import treewright as tw
from export.systems import around, onnx_outputs, thresholds, trying_rows
from learners import each_learner, usable
from tables import mixed
from treewright._export.onnx.ensemble import MAX_DEPTH
from treewright._export.onnx.graph import OPSETS, Graph, declare
from treewright._export.onnx.probit import normal_cdf


def assert_close(fit, data):
    found = onnx_outputs(fit, data)
    if fit.classes is None:
        assert_allclose(found[0], fit.predict(data), rtol=1e-12, atol=1e-12, strict=True)
    else:
        assert_array_equal(found[0], fit.predict(data), strict=True)
        assert_allclose(found[1], fit.predict_proba(data), rtol=0, atol=1e-13, strict=True)


@pytest.mark.slow
@each_learner()
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_values_labels_and_probabilities(learner, gaps):
    for classes in [2, *[0] * learner.has("regression"), *[3] * learner.has("multiclass")]:
        fit = learner.fit("y ~ .", usable(learner, mixed(150, classes, classes, gaps)))
        rows = trying_rows(fit, classes)
        assert_close(fit, rows)
        assert [len(each) for each in onnx_outputs(fit, rows.clear())] == [0] * (1 + bool(classes))


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "absolute"},
        {"loss": "quantile", "quantile": 0.9},
        {"loss": "poisson"},
        {"validation": 0.3, "patience": 2, "learning_rate": 0.5},
        {"max_depth": 0},
    ],
)
def test_boosting_settings(settings):
    data = mixed(200, 1, gaps=0.1)
    fit = tw.boost("y ~ .", data.assign(y=data.y.abs()), n_trees=30, seed=1, **settings)
    assert_close(fit, trying_rows(fit, 1))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_forest_breaks_near_ties_as_predict_does(classes):
    fit = tw.forest("y ~ .", mixed(60, 1, classes), n_trees=6, min_samples_leaf=3, seed=1)
    rows = trying_rows(fit, 1, rows=5000)
    shares = np.sort(fit.predict_proba(rows))
    assert (shares[:, -1] - shares[:, -2] < 1e-12).any()
    assert_array_equal(onnx_outputs(fit, rows)[1], fit.predict_proba(rows))
    assert_close(fit, rows)


@each_learner("ensemble")
@pytest.mark.slow
def test_many_levels_transforms_dates_and_a_telling_gap(learner):
    rng = np.random.default_rng(0)
    code, size = rng.integers(0, 300, 3000), rng.lognormal(size=3000)
    data = pd.DataFrame(
        {
            "level": pd.Categorical(code.astype(str)),
            "size": size,
            "day": np.datetime64("2024-01-01") + (code % 20).astype("m8[D]"),
            "flag": code % 2 == 0,
            "gap": np.where(code % 5, 1.0, np.nan),
        }
    )
    data["y"] = code % 3 + code % 20 / 5 + np.log(size) + 3 * data.gap.isna()
    fit = learner.fit("y ~ . - size + log(size)", data, n_trees=3)
    sizes = around(around(np.exp(thresholds(fit, "log(size)"))))
    assert_close(fit, data.assign(size=rng.choice(sizes, len(data))))


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_members_too_deep_for_a_tree_ensemble(task):
    x = np.arange(2.0 * MAX_DEPTH)
    settings = {"replace": False, "min_samples_leaf": 1, "task": task, "seed": 1}
    fit = tw.forest({"x": x}, x % 2, n_trees=2, **settings)
    assert fit.trees[0].depth > MAX_DEPTH
    assert_close(fit, {"x": [*x, np.nan]})


def test_roots_whose_leaf_and_branch_could_share_an_id():
    """Older runtimes take such a root for a leaf; `.ci/old-onnxruntime` runs this in one."""
    x = np.arange(90.0)
    for leaves, sign in [(3, 1), (3, -1), (2, 1), (4, 1)]:
        fit = tw.boost({"x": sign * x}, (x // 30) ** 3, n_trees=4, max_leaves=leaves)
        assert_close(fit, {"x": sign * x})
        (node,) = (each for each in fit.to_onnx().graph.node if each.op_type == "TreeEnsemble")
        ints = {each.name: each.ints for each in node.attribute}
        for root in ints["tree_roots"]:
            assert ints["nodes_truenodeids"][root] != ints["nodes_falsenodeids"][root]


def test_a_model_divided_among_operators(monkeypatch):
    monkeypatch.setattr("treewright._export.onnx.ensemble.BRANCHES_PER_OPERATOR", 10)
    fit = tw.boost("y ~ .", mixed(200, 1, classes=3, gaps=0.1), n_trees=4, seed=1)
    assert sum(each.op_type == "TreeEnsemble" for each in fit.to_onnx().graph.node) > 2
    assert_close(fit, trying_rows(fit, 1))


def test_the_inputs_are_plain_columns():
    penguins = tw.datasets.penguins()
    fit = tw.boost("species ~ island + bill_length_mm", penguins, n_trees=5)
    session = onnxruntime.InferenceSession(fit.to_onnx().SerializeToString())
    rows = {
        "island": np.array(["Dream", "Biscoe", ""]),
        "bill_length_mm": np.array([50, 50, np.nan]),
    }
    assert [each.name for each in session.get_outputs()] == ["prediction", "probabilities"]
    assert_array_equal(session.run(["prediction"], rows)[0], fit.predict(rows))


def test_levels_that_read_alike_are_refused():
    fit = tw.tree({"x": pd.Categorical([1, "1"])}, [1, 2])
    with pytest.raises(ValueError, match="'x' has a number and a text that read alike"):
        fit.to_onnx()


def test_the_normal_distribution_function():
    graph = Graph(["z"])
    result = declare(normal_cdf(graph, "z"), float, [None])
    model = helper.make_model(
        graph.finish("cdf", [declare("z", float, [None])], [result]),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", OPSETS[""])],
    )
    z = np.linspace(-12, 12, 20_001)
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"z": z})
    assert_allclose(found, [math.erfc(-each / math.sqrt(2)) / 2 for each in z], rtol=0, atol=5e-16)


@pytest.mark.parametrize("learn", [tw.cart, tw.forest, tw.boost])
def test_a_graph_past_the_limit_of_its_file_is_refused(learn, monkeypatch):
    few = {} if learn is tw.cart else {"n_trees": 3, "seed": 1}
    fit = learn("y ~ .", mixed(200, 1, classes=3), **few)
    size = fit.to_onnx().ByteSize()
    for limit in (size - 1, size // 100):
        monkeypatch.setattr("treewright._export.onnx.graph.MAX_BYTES", limit)
        with pytest.raises(ValueError, match="too large for ONNX"):
            fit.to_onnx()
    monkeypatch.setattr("treewright._export.onnx.graph.MAX_BYTES", 2 * size)
    assert fit.to_onnx().ByteSize() == size
