"""A grid of settings, judged on quiz data."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import treewright as tw
from tables import mixed

TRAIN, QUIZ = mixed(300, 0, classes=3), mixed(200, 1, classes=3)
NUMBERS = mixed(200, 0), mixed(100, 1)


def test_every_combination_is_scored_as_if_by_hand():
    result = tw.tune(
        tw.tree, "y ~ .", TRAIN, QUIZ, mindev=np.array([0.1, 0.01]), mincut=range(2, 5)
    )
    for row, (mindev, mincut) in zip(result.table, product([0.1, 0.01], [2, 3, 4]), strict=True):
        fit = tw.tree("y ~ .", TRAIN, mindev=mindev, mincut=mincut)
        assert row.settings == {"mindev": mindev, "mincut": mincut}
        assert (row.size, row.error) == (fit.n_leaves, tw.try_tree(fit, QUIZ).error_rate)
    assert tw.try_tree(result.best, QUIZ).error_rate == min(row.error for row in result.table)
    assert result.choice.settings.items() <= result.best.settings.items()


def test_a_tie_goes_to_the_smaller_model():
    iris = tw.datasets.iris()
    result = tw.tune(tw.tree, "Species ~ .", iris, iris, mindev=[0.01, 0.02])
    assert result.table[0].error == result.table[1].error
    assert result.best.n_leaves == result.table[1].size < result.table[0].size


@pytest.mark.parametrize("learner", ["forest", "boost"])
def test_an_ensemble_counts_all_its_leaves(learner):
    result = tw.tune(getattr(tw, learner), "y ~ .", *NUMBERS, n_trees=[2, 9])
    assert result.choice.size == sum(tree.n_leaves for tree in result.best.trees)
    assert result.choice.error == tw.try_tree(result.best, NUMBERS[1]).mse


def test_random_learners_share_one_seed():
    quick = {"n_trees": [10, 10], "n_draws": 20, "burn_in": 5, "thin": 1}
    result = tw.tune(tw.bart, "y ~ .", *NUMBERS, **quick)
    assert result.table[0] == result.table[1]
    assert 10 < result.choice.size < 60
    assert tw.tune(tw.bart, "y ~ .", *NUMBERS, seed=7, **quick).best.seed == 7
    assert tw.tune(partial(tw.bart, seed=8), "y ~ .", *NUMBERS, **quick).best.seed == 8


def test_settings_that_are_lists_can_be_fixed():
    priors, weights = [0.5, 0.25, 0.25], np.linspace(1, 2, 300)
    expected = str(tw.cart("y ~ .", TRAIN, priors=priors, weights=weights))
    with pytest.warns(UserWarning, match="the quiz rows are not"):
        result = tw.tune(tw.cart, "y ~ .", TRAIN, QUIZ, priors=[priors], weights=weights)
    assert str(result.best) == expected
    columns = {"weights": pd.Series(weights), "cp": pd.Series([0.01, 1])}
    quiz = QUIZ, QUIZ.y, np.ones(200)
    result = tw.tune(tw.cart, "y ~ .", TRAIN, quiz, priors=priors, **columns)
    assert (len(result.table), str(result.best)) == (2, expected)


@pytest.mark.parametrize(
    ("grid", "measure", "loss"),
    [
        ({"loss": "absolute"}, "mean absolute error", np.abs),
        (
            {"loss": ["quantile"], "quantile": 0.9},
            "mean pinball loss",
            lambda miss: np.maximum(0.9 * miss, -0.1 * miss),
        ),
        ({"loss": ["absolute", "quantile"]}, "mean squared error", np.square),
    ],
)
def test_fits_that_share_a_loss_are_judged_by_it(grid, measure, loss):
    result, quiz = tw.tune(tw.boost, "y ~ .", *NUMBERS, n_trees=[2, 9], **grid), NUMBERS[1]
    assert result.measure == measure
    assert result.choice.error == pytest.approx(loss(quiz.y - result.best.predict(quiz)).mean())


def test_a_loss_matrix_judges_the_fits():
    loss = np.array([[0, 1, 4], [2, 0, 1], [7, 3, 0]])
    result = tw.tune(tw.cart, "y ~ .", TRAIN, QUIZ, loss=loss, criterion=["gini", "entropy"])
    confusion = tw.try_tree(result.best, QUIZ).confusion
    assert (len(result.table), result.measure) == (2, "mean loss")
    assert result.choice.error == pytest.approx((confusion * loss.T).sum() / len(QUIZ))


def test_a_refused_combination_is_reported_and_the_rest_go_on():
    result = tw.tune(tw.tree, "y ~ .", TRAIN, QUIZ, mincut=[2, 10], minsize=[10, 20])
    assert len(result.table) == 3
    assert [settings for settings, _ in result.refused] == [{"mincut": 10, "minsize": 10}]
    assert "Not fitted (mincut=10, minsize=10): mincut=10 needs minsize" in str(result)


@pytest.mark.parametrize(
    ("learner", "formula", "grid", "error", "words"),
    [
        (tw.tree, "y ~ smoth", {"mincut": [1, 2]}, ValueError, "did you mean 'smooth'"),
        (tw.tree, "y ~ .", {"mincutt": [1]}, TypeError, "'mincutt'; did you mean 'mincut'"),
        (tw.boost, "y ~ .", {"n_estimators": [1]}, TypeError, "did you mean 'n_trees'"),
        (tw.tree, "smooth ~ .", {"metric": "auc"}, ValueError, "task='classification'"),
        (tw.tree, "y ~ .", {"mincut": []}, ValueError, "values for mincut"),
        (tw.tree, "y ~ .", {"mincut": range(10**12)}, ValueError, "values for mincut"),
        (tw.tree, "y ~ .", {"mincut": range(999), "minsize": range(999)}, ValueError, "combinat"),
        ("tree", "y ~ .", {}, TypeError, "learner must be a function"),
    ],
)
def test_bad_input_names_its_cause(learner, formula, grid, error, words):
    with pytest.raises(error, match=words):
        tw.tune(learner, formula, TRAIN, QUIZ, **grid)


def test_one_bar_counts_the_fits(capsys):
    tw.tune(tw.boost, "y ~ .", *NUMBERS, n_trees=[5, 6, 7], progress=True)
    assert "3/3" in capsys.readouterr().err
    tw.tune(tw.boost, "y ~ .", *NUMBERS, n_trees=[5, 6, 7])
    assert capsys.readouterr().err == ""


def test_a_long_report_keeps_the_best():
    result = tw.tune(tw.tree, "y ~ .", TRAIN, QUIZ, mincut=range(1, 61))
    lines = str(result).splitlines()
    assert len(lines) == 43
    assert lines[2].endswith("*")


def test_the_plot_has_every_attempt():
    result = tw.tune(tw.cart, "y ~ .", *NUMBERS, cp=[0.1, 0.01, 0])
    _, dots, best = result.plot(ax=Figure().add_subplot()).lines
    assert dots.get_xydata().tolist() == sorted([row.size, row.error] for row in result.table)
    assert best.get_xydata().tolist() == [[result.choice.size, result.choice.error]]


def test_folds_give_the_errors_of_cross_validate_and_a_fit_on_every_row():
    given = {"seed": 1, "n_trees": 5, "weights": np.linspace(0, 2, 300)}
    result = tw.tune(tw.boost, "y ~ .", TRAIN, folds=3, max_depth=[1, 2], l2=[-1, 1], **given)
    assert (len(result.refused), result.measure, result.n_folds) == (2, "log loss", 3)
    for row in result.table:
        alone = tw.cross_validate(tw.boost, "y ~ .", TRAIN, 3, **given, **row.settings)
        assert (row.error, row.se) == (alone.mean, alone.se)
    whole = tw.boost("y ~ .", TRAIN, **given, **result.choice.settings)
    np.testing.assert_array_equal(result.best.predict_proba(QUIZ), whole.predict_proba(QUIZ))
    assert "on 3 folds; cv error is the log loss" in str(result)


@pytest.mark.parametrize(("learner", "field"), [(tw.boost, "log_loss"), (tw.forest, "brier")])
def test_an_ensemble_is_ranked_by_its_own_weighted_loss(learner, field):
    train, quiz = (rows.assign(w=rows.tied + 1) for rows in (TRAIN, QUIZ))
    result = tw.tune(learner, "y ~ .", train, quiz, n_trees=[1, 9], weights="w")
    assert result.choice.error == getattr(tw.try_tree(result.best, QUIZ, weights=quiz.w), field)


def test_fits_with_different_weights_are_scored_with_none():
    train, quiz = (rows.assign(w=rows.tied + 1, v=6 - rows.tied) for rows in NUMBERS)
    result = tw.tune(tw.cart, "y ~ smooth", train, quiz, weights=["w", "v"])
    assert result.choice.error == tw.try_tree(result.best, NUMBERS[1]).mse
    result = tw.tune(tw.cart, "y ~ smooth", train, folds=3, weights=["w", "v", None], seed=1)
    assert result.table[2].error == tw.cross_validate(tw.cart, "y ~ smooth", train, 3, seed=1).mean


def test_a_score_is_ranked_from_the_top():
    result = tw.tune(tw.cart, "y ~ .", *NUMBERS, cp=[1, 0.01], metric="r2")
    assert (result.choice.settings, result.measure) == ({"cp": 0.01}, "1 - R-squared")
    assert result.choice.error == 1 - tw.try_tree(result.best, NUMBERS[1]).r2


def test_quiz_rows_or_folds_are_needed():
    for given in ({}, {"quiz": QUIZ, "folds": 3}, {"quiz": 3}):
        with pytest.raises(TypeError, match="either quiz rows or folds"):
            tw.tune(tw.tree, "y ~ .", TRAIN, mincut=[1, 2], **given)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_x_and_y_are_tuned_on_folds_or_on_a_weighted_quiz(form):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200, 3)), rng.exponential(size=200)
    x, y = form(x), x[:, 0] + rng.normal(size=200)
    result = tw.tune(tw.cart, x, y, folds=3, seed=1, cp=[1, 0.05], weights=weights)
    alone = tw.cross_validate(tw.cart, x, y, 3, seed=1, cp=0.05, weights=weights)
    assert (result.choice.error, result.best.n_rows) == (alone.mean, 200)
    quiz = x[100:], y[100:], weights[100:]
    result = tw.tune(tw.cart, x[:100], y[:100], quiz, cp=[1, 0.05], weights=weights[:100])
    assert result.choice.error == tw.try_tree(result.best, *quiz).mse
