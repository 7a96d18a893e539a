"""Of two classes, `positive` names the one that everything speaks of, and changes no answer."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import f1_score

import treewright as tw
from learners import each_learner, usable
from tables import mixed
from treewright.sklearn import BoostingClassifier, ForestClassifier

DATA = mixed(300, 1, classes=2)
# The chance of the first class falls as `smooth` rises.
FIRST, SECOND = "class0", "class1"
FEW = {"n_trees": 20, "max_leaves": 4, "seed": 1}
LINE = DATA.head(1).loc[[0] * 50].assign(smooth=np.linspace(-3, 3, 50))


@each_learner()
def test_it_is_saved_and_scored_and_changes_no_probability(learner):
    data = usable(learner, DATA)
    seeded = {"seed": 1} if learner.fit("y ~ .", data).seed is not None else {}
    plain = learner.fit("y ~ .", data, **seeded)
    fit = pickle.loads(pickle.dumps(learner.fit("y ~ .", data, positive=FIRST, **seeded)))
    assert (plain.positive, fit.positive, fit.settings["positive"]) == (SECOND, FIRST, FIRST)
    assert fit.classes.tolist() == [FIRST, SECOND]
    assert_array_equal(fit.predict_proba(data), plain.predict_proba(data))
    assert f"Positive class:  {FIRST}" in str(fit.summary())
    trial = tw.try_tree(fit, data)
    assert (trial.positive, trial.sensitivity) == (FIRST, tw.try_tree(plain, data).specificity)
    assert tw.try_tree(fit, data, positive=SECOND).positive == SECOND


@each_learner()
@pytest.mark.parametrize("positive", [None, FIRST])
def test_a_threshold_is_on_the_chance_of_the_positive_class(learner, positive):
    data = usable(learner, DATA)
    fit = learner.fit("y ~ .", data, positive=positive)
    chances = fit.predict_proba(data)[:, int(positive is None)]
    for threshold in (0, chances[0], 0.2, 1):
        answers = fit.predict(data, threshold=threshold)
        assert_array_equal(answers == fit.positive, chances >= threshold)
        assert tw.try_tree(fit, data, threshold=threshold).misclassified == sum(answers != data.y)
    assert fit.predict_one(data.iloc[0], threshold=0) == fit.positive


def test_what_is_refused():
    with pytest.raises(ValueError, match="positive must be 'class0' or 'class1', not 'bad'"):
        tw.cart("y ~ .", DATA, positive="bad")
    with pytest.raises(ValueError, match="positive is for two classes, but 'y' has 3"):
        tw.forest("y ~ .", mixed(90, 1, classes=3), positive=FIRST)
    with pytest.raises(ValueError, match="threshold is for two classes, but 'y' is a number"):
        tw.boost("y ~ .", mixed(90, 1), **FEW).predict(DATA, threshold=0.5)
    with pytest.raises(ValueError, match="threshold must be"):
        tw.cart("y ~ .", DATA).predict(DATA, threshold=20)


def test_numbers_are_classes_once_one_is_positive():
    data = DATA.assign(y=(DATA.y == SECOND) * 1)
    fit = tw.boost("y ~ .", data, positive=np.int64(0), **FEW)
    assert (fit.task, fit.settings["positive"]) == ("classification", 0)
    assert tw.boost("y ~ .", data, **fit.settings).positive == 0
    assert tw.cross_validate(tw.cart, "y ~ .", data, folds=3, positive=0).trials[0].positive == 0


def test_scores_trees_and_explanations_are_its_log_odds():
    fit = tw.boost("y ~ .", DATA, positive=FIRST, **FEW)
    scores, explanation = fit.predict_scores(DATA), fit.explain(DATA)
    assert_allclose(expit(scores), fit.predict_proba(DATA)[:, 0])
    assert_allclose(fit.base_score + sum(tree.predict(DATA) for tree in fit.trees), scores)
    assert_allclose(explanation.base + explanation.values.sum(axis=1), scores)
    assert f"logit scale of {FIRST}" in str(explanation)
    name, value = str(fit.explain(LINE.tail(1))).splitlines()[2].split()
    assert name == "smooth" and float(value) < 0


def test_barts_draws_are_its_chances():
    few = {"n_trees": 5, "n_draws": 20, "burn_in": 20, "seed": 1}
    plain, fit = (tw.bart("y ~ .", DATA, positive=x, **few) for x in (None, FIRST))
    draws = fit.predict_draws(DATA)
    assert_allclose(draws.mean(axis=0), fit.predict_proba(DATA)[:, 0])
    ends = fit.predict_interval(DATA, 0.8, "mean")
    assert_allclose(ends, np.quantile(draws, [0.1, 0.9], axis=0).T)
    assert_allclose(fit.explain(DATA).values, -plain.explain(DATA).values)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_a_constraint_holds_for_its_chance_and_is_reported(loss):
    fit = tw.boost("y ~ .", DATA, positive=FIRST, monotone={"smooth": -1}, loss=loss, **FEW)
    assert "Monotone, the chance of 'class0' falling with:  smooth" in str(fit)
    more = tw.boost("y ~ .", DATA, init=fit, **FEW)
    turned = tw.boost("y ~ .", DATA, init=fit, positive=SECOND, **FEW)
    assert (more.positive, turned.settings["monotone"]) == (FIRST, {"smooth": 1})
    for model in (fit, more, turned):
        chances = model.predict_proba(LINE)[:, 0]
        assert (np.diff(chances) <= 0).all() and chances[0] > chances[-1] + 0.3


def test_cross_validation_and_tuning_tell_the_fits():
    rule = {"positive": FIRST, "monotone": {"smooth": -1}, **FEW}
    assert tw.cross_validate(tw.boost, "y ~ smooth", DATA, folds=3, metric="auc", **rule).mean > 0.7
    assert tw.tune(tw.boost, "y ~ .", DATA, DATA, l2=[0, 1], **rule).best.positive == FIRST


def test_a_metric_of_the_fit_is_about_it():
    fit = tw.boost("y ~ .", DATA, positive=FIRST, validation=DATA, metric="f1", **FEW)
    assert 1 - fit.validation_curve[fit.n_trees - 1] == pytest.approx(tw.try_tree(fit, DATA).f1)


@pytest.mark.parametrize("estimator", [BoostingClassifier, ForestClassifier])
def test_an_estimator_takes_it_and_a_threshold(estimator):
    x = DATA.drop(columns="y")
    fit = clone(estimator(n_trees=10, positive=FIRST)).fit(x, DATA.y)
    assert fit.model_.positive == FIRST
    assert_array_equal(fit.predict(x, threshold=0.2) == FIRST, fit.predict_proba(x)[:, 0] >= 0.2)


@pytest.mark.parametrize("positive", [FIRST, SECOND])
def test_f1_is_scikit_learns(positive):
    fit, weights = tw.boost("y ~ .", DATA, positive=positive, **FEW), 1.0 + np.arange(300) % 3
    for threshold in (None, 0.2):
        answers = fit.predict(DATA, threshold=threshold)
        expected = f1_score(DATA.y, answers, pos_label=positive, sample_weight=weights)
        trial = tw.try_tree(fit, DATA, weights=weights, threshold=threshold)
        assert trial.f1 == pytest.approx(expected)
    assert trial.threshold == 0.2
    assert f"Threshold:  0.2, on the chance of {positive}" in str(trial)


def test_a_constraint_against_the_data_gets_a_warning():
    with pytest.warns(UserWarning, match="shuts out 'smooth', .* or pass positive='class0'"):
        tw.boost("y ~ .", DATA, monotone={"smooth": -1, "tied": 1}, **FEW)
    with pytest.warns(UserWarning, match=r"shuts out 'smooth', 'tied', .* y goes the other way"):
        tw.boost("y ~ .", mixed(1000, 1), monotone={"smooth": -1, "tied": -1}, **FEW)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [60, 300, 3000])
@pytest.mark.parametrize("strength", [0, 1])
def test_a_warning_is_rare_for_noise_or_for_a_trend_that_another_predictor_explains(rows, strength):
    n_warnings = 0
    for seed in range(20):
        x = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 4)), columns=[*"abce"])
        x["b"] += x.a
        # Alone, `b` goes with a lower response; beside `a`, with a higher one.
        y = strength * (x.b - 4 * x.a) + x.pop("e")
        with warnings.catch_warnings(record=True, action="always") as said:
            tw.boost(x, y, monotone={"b": 1, "c": 1}, n_trees=1)
        n_warnings += len(said)
    assert n_warnings <= 1
