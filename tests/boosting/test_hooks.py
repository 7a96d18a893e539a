"""A user's own loss, and adding trees to a fitted model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from learners import outputs
from tables import mixed


def squared(truth, scores):
    return scores - truth, 1.0


def poisson(truth, scores):
    return np.exp(scores) - truth, np.exp(scores)


@pytest.mark.parametrize(("function", "name"), [(squared, "squared"), (poisson, "poisson")])
def test_a_function_gives_what_the_loss_of_that_name_gives(function, name):
    data = mixed(9000, 1).assign(
        y=lambda t: np.floor(1000 * np.exp(t.y / 9)), w=np.arange(9000) % 3 + 0.5
    )
    settings = {"n_trees": 8, "weights": "w", "validation": 0.2, "seed": 1}
    own, named = (tw.boost("y ~ .", data, loss=loss, **settings) for loss in (function, name))
    assert_allclose(own.predict(data), named.predict_scores(data), rtol=1e-7)
    # A deviance is twice the loss whose gradient the function gives.
    for curve in ("train_curve", "validation_curve"):
        assert_allclose(2 * np.diff(getattr(own, curve)), np.diff(getattr(named, curve)), rtol=1e-5)


@pytest.mark.slow
def test_a_function_tunes_itself_and_is_not_saved():
    train, test = mixed(300, 1), mixed(1000, 2)
    own = tw.boost("y ~ .", train, loss=lambda truth, scores: squared(truth, scores))
    assert tw.try_tree(own, test).mse == pytest.approx(
        tw.try_tree(tw.boost("y ~ .", train), test).mse, rel=0.05
    )
    assert_array_equal(pickle.loads(pickle.dumps(own)).predict(test), own.predict(test))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda y, s: s - y, "must return"),
        (lambda y, s: (s[1:], s[1:]), "must return"),
        (lambda y, s: (s * np.nan, 1), "not finite"),
        (lambda y, s: (s - y, -1), "hessians must be 0 or more"),
        (lambda y, s: (1, 1), "no minimum"),
    ],
)
def test_a_bad_function_is_named(function, words):
    with pytest.raises(ValueError, match=words):
        tw.boost("y ~ .", mixed(50, 1), loss=function, n_trees=2)


@pytest.mark.parametrize(
    ("classes", "loss"), [(0, None), (0, "huber"), (0, "absolute"), (2, None), (3, None)]
)
def test_adding_trees_gives_the_model_of_one_longer_fit(classes, loss):
    data = mixed(400, 1, classes, gaps=0.1)
    first, whole = (tw.boost("y ~ .", data, loss=loss, n_trees=n) for n in (4, 10))
    both = pickle.loads(pickle.dumps(tw.boost("y ~ .", data, init=first, n_trees=6)))
    assert (first.n_trees, both.n_trees) == (4, 10)
    assert_array_equal(both.predict(data, n_trees=4), first.predict(data))
    # Rounding decides whether a row lies exactly on a median.
    tolerance = 0.3 if loss == "absolute" else 1e-8
    assert_allclose(outputs(both, data), outputs(whole, data), atol=tolerance)
    assert_allclose(both.train_curve[4:], whole.train_curve[4:], atol=tolerance / 10)


def test_a_continued_fit_tunes_itself_on_new_rows():
    old, new, test = mixed(300, 1), mixed(600, 2), mixed(600, 3)
    first = tw.boost("y ~ .", old, n_trees=50)
    shifted = tw.boost(new.drop(columns="y"), new.y + 3 * (new.smooth > 0), init=first)
    moved = (shifted.predict(test) - first.predict(test))[test.smooth.abs() > 0.3]
    assert_allclose([moved[moved > 1.5].mean(), moved[moved < 1.5].mean()], [3, 0], atol=0.4)


def test_a_formula_names_the_response_that_init_left_unnamed():
    data = mixed(200, 0).rename(columns={"y": "price"})
    first = tw.boost(data.drop(columns="price"), data.price.to_numpy(), n_trees=2)
    more = tw.boost("price ~ .", data, init=first, n_trees=2)
    assert more.response == "price"
    assert tw.try_tree(more, data).mse == pytest.approx(more.train_curve[-1])


def test_init_must_suit_the_call():
    data = mixed(100, 1)
    first = tw.boost("y ~ smooth + few", data, n_trees=2)
    with pytest.raises(ValueError, match="differs in 'tied'"):
        tw.boost("y ~ smooth + few + tied", data, init=first)
    with pytest.raises(ValueError, match="has the log link"):
        tw.boost("y ~ smooth + few", data, init=first, loss="poisson")
    with pytest.raises(TypeError, match="init must be a fitted Boosting"):
        tw.boost("y ~ .", data, init=tw.cart("y ~ .", data))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scores_are_the_base_plus_the_trees(classes):
    data = mixed(200, 1, classes)
    fit = tw.boost("y ~ .", data, n_trees=3)
    terms = np.reshape([tree.predict(data) for tree in fit.trees], (3, -1, 200)).sum(axis=0).T
    assert_allclose(fit.predict_scores(data), fit.base_score + terms.squeeze())
