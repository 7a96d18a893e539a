"""Each measure of a trial equals scikit-learn's, with weights and ties."""

import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import treewright as tw
from learners import each_learner, usable
from tables import mixed
from treewright._evaluation import rows
from treewright._evaluation.measure import resolve_metric
from treewright._evaluation.trial import measures_in
from treewright._fitted.record import record_of

WEIGHTS = np.random.default_rng(0).exponential(size=200) * (np.arange(200) % 9 > 0)
each_weighting = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])


@each_weighting
@each_learner()
@pytest.mark.slow
def test_two_classes(learner, weights):
    train, test = (usable(learner, mixed(200, seed, classes=2)) for seed in (0, 1))
    fit, by = learner.fit("y ~ .", train), {"sample_weight": weights}
    predicted, probabilities = fit.predict(test), fit.predict_proba(test)
    for at, label in enumerate(fit.classes):
        trial = tw.try_tree(fit, test, weights=weights, positive=None if at else label)
        truth, called, chances = test.y == label, predicted == label, probabilities[:, at]
        assert measures_in(trial) == pytest.approx(
            {
                "error_rate": metrics.zero_one_loss(truth, called, **by),
                "log_loss": -np.average(
                    np.log(np.where(truth, chances, 1 - chances).clip(1e-15)), weights=weights
                ),
                "brier": metrics.brier_score_loss(truth, chances, **by),
                "auc": metrics.roc_auc_score(truth, chances, **by),
                "average_precision": metrics.average_precision_score(truth, chances, **by),
                "sensitivity": metrics.recall_score(truth, called, **by),
                "specificity": metrics.recall_score(~truth, ~called, **by),
                "precision": metrics.precision_score(truth, called, **by),
                "f1": metrics.f1_score(truth, called, **by),
            }
        )
        np.testing.assert_allclose(
            trial.confusion.T, metrics.confusion_matrix(test.y, predicted, **by)
        )


@each_weighting
def test_three_classes_in_blocks(weights, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK_CELLS", 100)
    fit, test = tw.boost("y ~ .", mixed(200, 0, classes=3), n_trees=5), mixed(200, 1, classes=3)
    trial, given = tw.try_tree(fit, test, weights=weights), (test.y, fit.predict_proba(test))
    assert (
        trial.loss
        == trial.log_loss
        == pytest.approx(metrics.log_loss(*given, sample_weight=weights))
    )
    assert trial.brier == pytest.approx(metrics.brier_score_loss(*given, sample_weight=weights))
    assert trial.auc is None


@each_weighting
@pytest.mark.parametrize(
    ("settings", "own"),
    [
        ({}, metrics.mean_squared_error),
        ({"loss": "absolute"}, metrics.mean_absolute_error),
        ({"loss": "poisson"}, metrics.mean_poisson_deviance),
        ({"loss": "quantile", "quantile": 0.8}, partial(metrics.mean_pinball_loss, alpha=0.8)),
    ],
)
def test_numbers(settings, own, weights):
    train, test = (mixed(200, seed).assign(y=lambda x: x.y.abs().round()) for seed in (0, 1))
    fit = tw.boost("y ~ .", train, n_trees=5, **settings)
    trial = tw.try_tree(fit, test, weights=weights)
    expected = {
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
        "mae": metrics.mean_absolute_error,
        "loss": own,
    }
    for name, function in expected.items():
        figure = function(test.y, fit.predict(test), sample_weight=weights)
        assert getattr(trial, name) == pytest.approx(figure)


@pytest.mark.parametrize("classes", [0, 2])
def test_the_fits_column_of_weights_is_used_at_any_scale(classes):
    data = mixed(200, 0, classes).assign(w=WEIGHTS)
    fit = tw.cart("y ~ .", data, weights="w")
    trial, plain = tw.try_tree(fit, data), tw.try_tree(fit, data.drop(columns="w"))
    assert trial == tw.try_tree(fit, data.drop(columns="w"), weights=WEIGHTS) != plain
    assert trial == tw.try_tree(fit, data[data.w > 0])
    assert tw.try_tree(fit, data, weights=False) == plain
    assert "Weighted" in str(trial) and "Weighted" not in str(plain)
    for scale in (1e-9, 1e9):
        scaled = tw.try_tree(fit, data.assign(w=scale * WEIGHTS))
        assert measures_in(scaled) == pytest.approx(measures_in(trial))
        assert scaled.residual_mean_deviance == pytest.approx(trial.residual_mean_deviance)


def test_a_threshold_gives_its_row_of_the_table():
    fit, test = tw.cart("y ~ .", mixed(200, 0, classes=2)), mixed(200, 1, classes=2)
    table = tw.try_tree(fit, test, weights=WEIGHTS, positive="class0").thresholds()
    assert len(table["threshold"]) > 2
    for threshold, *expected in zip(*table.values(), strict=True):
        trial = tw.try_tree(fit, test, weights=WEIGHTS, positive="class0", threshold=threshold)
        precision = trial.confusion[0, 0] / trial.confusion[0].sum()
        assert [trial.sensitivity, trial.specificity, precision] == pytest.approx(expected)


def test_rows_of_one_class_and_of_an_unseen_one():
    data = mixed(200, 0, classes=2)
    fit = tw.boost("y ~ .", data, n_trees=3)
    alone = tw.try_tree(fit, data.assign(y="class1"))
    assert np.isnan([alone.auc, alone.specificity]).all() and 0 < alone.sensitivity < 1
    unseen = tw.try_tree(fit, data.assign(y="new"))
    assert (unseen.error_rate, unseen.labels[-1], unseen.confusion[:, -1].sum()) == (1, "new", 200)


def test_many_classes_make_no_matrix_unasked():
    fit = tw.cart("y ~ .", mixed(50, 0, classes=2))
    data = mixed(5000, 1).assign(y=[f"c{row}" for row in range(5000)])
    tracemalloc.start()
    text = str(tw.try_tree(fit, data))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "too large to show" in text and peak < 5000**2


def test_a_metric_needs_only_a_schema_and_a_loss():
    schema = record_of(tw.cart("y ~ .", mixed(50, 0, classes=2))).schema
    truth, chances = np.array([0, 1, 1, 0]), np.array([0.1, 0.7, 0.4, 0.45])
    answers = np.c_[1 - chances, chances]
    figures = {
        None: ("log loss", metrics.log_loss(truth, chances)),
        "auc": ("1 - AUC", 0.25),
        "error_rate": ("misclassification rate", 0.25),
        lambda labels, _, weights: weights[labels == "class1"].sum(): ("metric given", 2),
    }
    for metric, expected in figures.items():
        measure = resolve_metric(metric, schema, {"loss": "logistic"})
        assert (measure.name, measure(truth, answers)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("classes", "keywords", "words"),
    [
        (2, {"positive": "yes"}, "positive must be 'class0' or 'class1'"),
        (3, {"positive": "class1"}, "positive is for two classes"),
        (0, {"threshold": 0.5}, "threshold is for two classes"),
        (2, {"threshold": 50}, "threshold must be"),
        (2, {"weights": -np.ones(50)}, "weights must be finite"),
        (2, {"weights": np.zeros(50)}, "all zero"),
    ],
)
def test_bad_input_names_its_cause(classes, keywords, words):
    data = mixed(50, 0, classes)
    with pytest.raises(ValueError, match=words):
        tw.try_tree(tw.cart("y ~ .", data), data, **keywords)


def test_a_lazy_frame_gives_up_only_the_columns_that_are_needed():
    data = pl.from_pandas(mixed(100, 0)).with_columns(w=pl.col("tied") + 1, v=1)
    fit = tw.cart("y ~ smooth + few", data, weights="w")
    lazy = data.lazy().with_columns(fails=pl.col("few").cast(pl.String).cast(pl.Int8))
    for weights in (None, "v"):
        assert tw.try_tree(fit, lazy, weights=weights) == tw.try_tree(fit, data, weights=weights)
    with pytest.raises(ValueError, match="no column 'ww'; did you mean 'w'"):
        tw.try_tree(fit, lazy, weights="ww")
