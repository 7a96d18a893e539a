"""The ways to read a fitted tree agree with each other and with its predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treewright as tw
from learners import each_learner, usable
from tables import mixed


@pytest.fixture
def penguin_tree():
    return tw.cart("species ~ .", tw.datasets.penguins())


@each_learner("single")
def test_apply_trace_rules_and_predict_agree(learner):
    data = usable(learner, mixed(200, 0, classes=3))
    fit = learner.fit("y ~ .", data)
    rules = {rule.node: rule for rule in fit.rules()}
    nodes = {node.number: node for node in fit.nodes()}
    assert len(rules) == fit.n_leaves
    assert max(node.depth for node in nodes.values()) == fit.depth
    ends, rows = fit.apply(data), data.to_dict("records")
    assert fit.predict(data).tolist() == [rules[end].prediction for end in ends]
    np.testing.assert_allclose(fit.predict_proba(data), [nodes[e].probabilities for e in ends])
    for row, end in zip(rows, ends, strict=True):
        steps = fit.trace(row)
        assert (steps[-1].node, steps.prediction) == (end, rules[end].prediction)
        assert [nodes[step.node].parent for step in steps[1:]] == [s.node for s in steps[:-1]]


@each_learner("single", "numbers")
def test_a_rule_selects_the_rows_of_its_leaf(learner):
    data = mixed(300, 1, classes=3)[["smooth", "tied", "y"]]
    fit = learner.fit("y ~ .", data)
    for rule in fit.rules():
        chosen = data.eval(" and ".join(rule.conditions), engine="python")
        assert chosen.tolist() == (fit.apply(data) == rule.node).tolist()


@pytest.mark.slow
@each_learner()
def test_the_batch_predictor_equals_the_one_for_a_row(learner):
    """With factors of few and of very many levels, gaps, and levels that no node saw."""
    rng = np.random.default_rng(0)
    data = usable(learner, mixed(3000, 2, classes=3 if learner.has("multiclass") else 2, gaps=0.03))
    for count in (100, 600):
        data[f"of {count}"] = [f"level {code}" for code in rng.integers(0, count, 3000)]
    fit, new = learner.fit_tiny("y ~ .", data[:2500]), data[2300:]
    assert fit.predict(new).tolist() == [fit.predict_one(row) for row in new.to_dict("records")]


def test_data_frames_accept_nodes(penguin_tree):
    nodes = penguin_tree.nodes()
    for frame in (pd.DataFrame(nodes), pl.DataFrame(nodes)):
        assert list(frame["number"]) == [node.number for node in nodes]
        assert frame["n"][0] == 344


def test_a_trace_names_the_surrogate_that_it_follows(penguin_tree):
    first = penguin_tree.surrogates(1)[0]
    row = dict.fromkeys(penguin_tree.predictors) | {first.predictor: 20.0}
    assert first.condition == "bill_depth_mm >= 16.35"
    assert (
        str(penguin_tree.trace(row)[1]) == f"2) flipper_length_mm is missing, and {first.condition}"
    )


def test_a_deviance_tree_stops_a_row_that_it_cannot_place():
    iris = tw.datasets.iris()
    fit = tw.tree("Species ~ .", iris)
    row = {name: [5.0] for name in fit.predictors} | {"Petal.Width": [None]}
    assert fit.apply(row).tolist() == [3]
    assert fit.predict_proba(row).tolist() == [[0, 0.5, 0.5]]


def test_importance_adds_up_to_the_fall_in_deviance():
    fit = tw.tree("y ~ .", mixed(200, 3))
    scores = list(fit.importance().values())
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(fit.nodes()[0].deviance - fit.summary().deviance)


def test_a_regression_trial():
    train, test = mixed(200, 4), mixed(100, 5, gaps=0.1)
    test.loc[:4, "y"] = np.nan
    fit = tw.tree("y ~ .", train)
    trial, known = tw.try_tree(fit, test), test[5:]
    squares = (fit.predict(known) - known.y) ** 2
    assert (trial.n, trial.n_dropped, trial.df) == (95, 5, 95 - fit.n_leaves)
    assert (trial.deviance, trial.mse) == pytest.approx((squares.sum(), squares.mean()))
    assert trial.r2 == pytest.approx(1 - squares.mean() / known.y.var(ddof=0))


def test_a_class_never_seen_is_a_mistake_with_a_column_of_its_own():
    iris = tw.datasets.iris("pandas")
    trial = tw.try_tree(tw.tree("Species ~ .", iris[:100]), iris)
    assert trial.labels == ["setosa", "versicolor", "virginica"]
    assert trial.confusion.tolist() == [[50, 0, 0], [0, 50, 50], [0, 0, 0]]
    assert trial.log_loss == pytest.approx(-np.log(1e-15) / 3)
