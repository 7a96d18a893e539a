"""SHAP values of every family, against Shapley's formula, the prediction and the shap package."""

import _thread
import itertools
import math
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import special

import treewright as tw
from tables import friedman, mixed

LEARNERS = {
    "tree": {},
    "cart": {"cp": 0.003},
    "c45": {},
    "forest": {"n_trees": 3, "min_samples_leaf": 10, "seed": 0},
    "boost": {"n_trees": 3, "max_leaves": 6},
    "bart": {"n_trees": 4, "n_draws": 8, "burn_in": 100, "thin": 1, "seed": 0},
}
CASES = [
    (learner, classes)
    for learner, classes in itertools.product(LEARNERS, [0, 2, 3])
    if (learner, classes) not in [("c45", 0), ("bart", 3)]
]


@pytest.fixture(scope="module", params=CASES, ids=str)
def model(request):
    learner, classes = request.param
    return getattr(tw, learner)("y ~ .", mixed(200, 0, classes, gaps=0.1), **LEARNERS[learner])


@pytest.fixture(scope="module")
def new():
    data = mixed(40, 1, gaps=0.25)
    data.loc[:2, "many"] = "unseen"
    return data


def branch(test, value):
    if math.isnan(value):
        return None
    if test.kind == "levels":
        return next((side for side in (0, 1) if value in test.sides[side]), None)
    return {
        "below": int((value >= test.threshold) != test.flipped),
        "at_most": int(value > test.threshold),
        "present": 0,
        "each_level": int(value),
    }[test.kind]


def worth(tree, node, row, known, n_classes):
    """The value function of docs/explain.md."""
    own = node.value
    if n_classes:
        own = np.array([dict(node.class_weights).get(k, 0) for k in range(n_classes)]) / node.weight
    if (split := node.split) is None:
        return own
    children = [tree.node(index) for index in node.children]
    answers = [
        worth(tree, each, row, known, n_classes) if each.weight else own for each in children
    ]
    shares = [child.weight / node.weight for child in children]
    spread = np.dot(shares, answers) + (1 - sum(shares)) * own
    if split.test.column not in known:
        return spread
    for test in [split.test, *(surrogate[0] for surrogate in split.surrogates)]:
        if (taken := branch(test, row[test.column])) is not None:
            return answers[taken]
    return {"left": answers[0], "right": answers[-1], "stop": own, "spread": spread}[split.missing]


@pytest.mark.slow
def test_values_are_shapley_values(model, new):
    trees, explanation = model._fitted.engine, model.explain(new[:5])
    terms = [trees.term(index) for index in range(trees.n_terms)]
    orders = list(itertools.permutations(range(4)))
    for record, values in zip(new.to_dict("records"), explanation.values, strict=False):
        row, worths = model._fitted.schema.row_reader.read(record), {}
        for known in {frozenset(order[:size]) for order in orders for size in range(5)}:
            worths[known] = total = np.array(trees.base)
            for tree, scale, output in terms:
                n_classes = len(total) if output is None else 0
                total[output] += scale * worth(tree, tree.node(0), row, known, n_classes)
        expected = np.zeros((4, len(trees.base)))
        for order, place in itertools.product(orders, range(4)):
            gain = worths[frozenset(order[: place + 1])] - worths[frozenset(order[:place])]
            expected[order[place]] += gain / len(orders)
        assert values == pytest.approx(expected.squeeze(), abs=1e-12)
        assert explanation.base == pytest.approx(worths[frozenset()].squeeze(), abs=1e-12)


def test_values_sum_to_the_prediction(model, new):
    explanation = model.explain(new)
    total = explanation.base + explanation.values.sum(axis=1)
    if model.task == "regression":
        expected = model.predict(new)
    elif explanation.link == "probit":
        expected = special.ndtri(model.predict_draws(new)).mean(axis=0)
    elif explanation.link == "logit":
        expected = special.logit(model.predict_proba(new)[:, 1])
    else:
        expected = model.predict_proba(new)
        total = special.softmax(total, axis=1) if explanation.link == "softmax" else total
    assert total == pytest.approx(expected, abs=1e-9)
    assert explanation.predictors == model.predictors


def test_no_rows(model, new):
    explanation = model.explain(new[:0])
    assert explanation.values.shape[:2] == (0, 4)
    assert np.array_equal(explanation.base, model.explain(new).base)
    assert "0 rows" in str(explanation)


def test_values_depend_on_neither_threads_nor_batch():
    x, y = friedman(300)
    model = tw.bart(x, y, n_draws=100, burn_in=100, thin=1, seed=0)
    values = model.explain(x[:40], n_jobs=1).values
    for n_jobs in 2, 7:
        assert (model.explain(x[17:40], n_jobs=n_jobs).values == values[17:]).all()
    assert set(list(model.explain(x).importance())[:5]) == {"x0", "x1", "x2", "x3", "x4"}


def test_a_root_alone_credits_nothing():
    explanation = tw.cart(np.ones((30, 2)), np.arange(30.0)).explain(np.ones((1, 2)))
    assert (explanation.base, explanation.values.tolist()) == (14.5, [[0, 0]])


def test_a_very_deep_tree():
    data = pd.DataFrame({"x": np.arange(4000.0), "y": np.arange(4000.0) % 2})
    model = tw.tree("y ~ x", data, mincut=1, minsize=2, mindev=0)
    assert model.depth > 3000
    assert model.explain(data[::101]).values[:, 0] == pytest.approx(data.y[::101] - 0.5, abs=1e-11)


@pytest.mark.slow
def test_ctrl_c(ctrl_c):
    x, y = friedman(500)
    model, many = tw.bart(x, y, burn_in=100, thin=1, seed=0), friedman(1_000_000)[0]
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.explain(many)
    assert model.explain(x[:1]).values.any()


@pytest.mark.slow
def test_the_shap_package_agrees_on_the_same_tree():
    import shap

    x, y = friedman(500)
    x = x.astype(np.float32).astype(float)
    model = tw.cart(x, y, cp=0, min_samples_split=4, min_samples_leaf=2)
    nodes = [model._fitted.engine.node(index) for index in range(model._fitted.engine.n_nodes)]
    tests = [node.split and node.split.test for node in nodes]
    sides = [
        node.children[:: -1 if test.flipped else 1] if test else [-1, -1]
        for node, test in zip(nodes, tests, strict=True)
    ]
    left, right = np.array(sides).T.copy()
    same_tree = {
        "children_left": left,
        "children_right": right,
        "children_default": left,
        "features": np.array([test.column if test else -2 for test in tests]),
        "thresholds": np.array([test.threshold if test else 0 for test in tests]),
        "values": np.array([[node.value] for node in nodes]),
        "node_sample_weight": np.array([node.weight for node in nodes]),
    }
    expected = shap.TreeExplainer({"trees": [same_tree]}).shap_values(x[:50])
    assert model.explain(x[:50]).values == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 3])
def test_the_shap_package_plots_it(classes, new):
    import matplotlib

    matplotlib.use("agg")
    import shap
    from matplotlib import pyplot

    explanation = (
        tw.cart("y ~ .", mixed(200, 0, classes)).explain(new.fillna({"few": "b"})).to_shap()
    )
    if classes:
        explanation = explanation[:, :, "class1"]
    for draw, words in [
        (lambda: shap.plots.beeswarm(explanation, show=False), "smooth"),
        (lambda: shap.plots.bar(explanation, show=False), "smooth"),
        (lambda: shap.plots.waterfall(explanation[0], show=False), "missing = many"),
        (lambda: shap.plots.scatter(explanation[:, "few"], show=False), "b"),
    ]:
        draw()
        assert words in {text.get_text() for text in pyplot.gcf().findobj(matplotlib.text.Text)}
        pyplot.close("all")


@pytest.mark.slow
def test_the_shap_package_is_shown_times_as_times():
    days = pd.Series(pd.date_range("2020-01-01", periods=30)).mask(lambda each: each.index == 1)
    x = pd.DataFrame({"day": days, "moment": days + pd.Timedelta("1h"), "span": days - days[0]})
    shown = tw.cart(x, np.arange(30.0)).explain(x).to_shap().display_data
    assert list(map(str, shown[2])) == ["2020-01-03", "2020-01-03 01:00:00", "2 days, 0:00:00"]
    assert list(shown[1]) == [None] * 3


def test_the_report_has_no_false_digits():
    x = pd.DataFrame({"a": [0, 0, 1, 1] * 10, "b": [0, 1] * 20})
    report = str(tw.tree(x, 784.6 * x.a + 2.5 * x.b, mindev=0).explain(x))
    assert report.split()[-4:] == ["a", "392.30", "b", "1.25"]


@pytest.mark.slow
def test_explaining_does_not_import_shap():
    script = """if True:
        import sys, treewright as tw
        tw.cart({"x": [1, 2]}, [1, 2]).explain({"x": [1]})
        assert "shap" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
