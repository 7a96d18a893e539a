"""Interaction constraints: each path through a tree stays within one list of predictors."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from treewright.sklearn import BoostingRegressor

LISTS = [["a", "b"], ["b", "c"]]


def table(rows=1500, seed=0):
    """Every pair of predictors interacts."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    y = x.sum(axis=1) + x.sum(axis=1) ** 2 / 2 + rng.normal(size=rows) / 10
    return x.assign(y=y)


def mixed_difference(model, first, second):
    """How far the effect of one predictor depends on another's value."""
    rows, others = table(300, 1), table(300, 2)
    corners = [[], [first], [second], [first, second]]
    answers = [model.predict(rows.assign(**others[names])) for names in corners]
    return np.abs(answers[0] - answers[1] - answers[2] + answers[3]).max()


def assert_keeps_the_lists(model):
    for pair in ("ab", "bc", "de"):
        assert mixed_difference(model, *pair) > 0.1
    for pair in ("ac", "ad", "ae", "bd", "be", "cd", "ce"):
        assert mixed_difference(model, *pair) < 1e-9


@pytest.mark.parametrize(
    "settings",
    [
        {"n_trees": 60},
        {"n_trees": 60, "max_features": 1, "random_thresholds": 0.5, "seed": 0},
        {"n_trees": 60, "loss": "absolute"},
        pytest.param({"derive": True}, marks=pytest.mark.slow),
    ],
)
def test_only_predictors_of_one_list_interact(settings):
    assert_keeps_the_lists(tw.boost("y ~ .", table(), interactions=LISTS, **settings))


def test_one_list_of_every_predictor_changes_nothing():
    data = table()
    free, listed = (
        tw.boost("y ~ .", data, n_trees=5, max_features=2, seed=0, interactions=lists)
        for lists in (None, [data.columns[:-1]])
    )
    assert (free.predict(data) == listed.predict(data)).all()


def test_the_model_keeps_and_reports_the_lists():
    model = tw.boost("y ~ .", table(), n_trees=2, interactions=({"b", "a"}, (), ("c",)))
    assert pickle.loads(pickle.dumps(model)).settings["interactions"] == [["a", "b"], ["c"]]
    assert "Interactions only within:  (a, b), (c), (d, e)" in str(model)


def test_added_trees_keep_the_lists_of_init():
    first = tw.boost("y ~ .", table(), n_trees=5, interactions=LISTS)
    more = tw.boost("y ~ .", table(), n_trees=60, init=first)
    assert more.settings["interactions"] == LISTS
    assert_keeps_the_lists(more)


def test_new_lists_must_hold_for_the_trees_of_init():
    stumps, deep = (tw.boost("y ~ .", table(), n_trees=5, max_depth=depth) for depth in (1, 4))
    assert_keeps_the_lists(tw.boost("y ~ .", table(), n_trees=60, init=stumps, interactions=LISTS))
    with pytest.raises(ValueError, match=r"a tree of init combines '\w', '\w'"):
        tw.boost("y ~ .", table(), n_trees=1, init=deep, interactions=LISTS)


def test_the_estimator_takes_them():
    data = table()
    estimator = BoostingRegressor(n_trees=60, interactions=LISTS).fit(data[list("abcde")], data.y)
    assert_keeps_the_lists(estimator.model_)


@pytest.mark.parametrize(
    ("lists", "error", "message"),
    [
        (["a", "b"], TypeError, r"such as \[\['a', 'b'\], \['c'\]\]"),
        ("ab", TypeError, "must be lists"),
        ([["a", "y"]], ValueError, "'y' is no predictor"),
    ],
)
def test_bad_lists_are_refused(lists, error, message):
    with pytest.raises(error, match=message):
        tw.boost("y ~ .", table(50), n_trees=1, interactions=lists)
