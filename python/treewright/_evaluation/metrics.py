"""Every measure of a model's answers, in one table.

A metric is a function of the coded truth, the answers, the weights and a `Context`. The truth is a
number, or a class's position among the model's classes; a class never seen lies past their end.
With an exposure it is a rate, and the weights are multiplied by the exposure. For survival it has
the fields "event" and "time".
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright._data.response import Task
from treewright._data.values import Floats
from treewright._evaluation.survival import integrated_brier
from treewright._statistics.concordance import concordance

# Keeps the log loss finite where a model rules the true class out.
MIN_PROBABILITY = 1e-15

# The keywords that name a loss, or are among its parameters.
LOSS_KEYWORDS = ("loss", "quantile", "power", "delta")

Truth: TypeAlias = NDArray[Any]


class Context(NamedTuple):
    # The fit's keywords, among which a loss finds its parameters.
    settings: Mapping[str, Any]
    # Of two classes, the position of the one that is sought.
    positive: int = 1


Formula: TypeAlias = Callable[[Truth, Any, Floats, Context], float]


class Metric(NamedTuple):
    words: str
    task: Task
    formula: Formula
    # The values of a learner's `loss` or `criterion` that minimise it. Such a metric is measured
    # only for those fits, unless it is `usual`.
    losses: tuple[str, ...] = ()
    # Whether every `Trial` that it suits has it as a field.
    usual: bool = True
    # Whether it needs probabilities. Any other metric, given them, takes the likeliest class.
    reads_probabilities: bool = False
    # Whether its answers are survival `Curves`.
    reads_curves: bool = False
    needs_two_classes: bool = False
    # Whether it is 1 at best, and lower is worse.
    is_score: bool = False

    @property
    def is_mean(self) -> bool:
        """Whether it can be taken block by block."""
        return isinstance(self.formula, _MeanOf)


@dataclass(frozen=True)
class _MeanOf:
    row_losses: Callable[[Truth, Floats, Context], Any]

    def __call__(self, truth: Truth, answers: Floats, weights: Floats, context: Context) -> float:
        return float(np.average(self.row_losses(truth, answers, context), weights=weights))


class Sweep(NamedTuple):
    """The weight of the rows called positive, as the threshold falls through the probabilities."""

    thresholds: Floats
    true_positives: Floats
    false_positives: Floats

    @classmethod
    def of(cls, is_positive: NDArray[np.bool_], chances: Floats, weights: Floats) -> "Sweep":
        negated, rank = np.unique(-chances, return_inverse=True)
        hits, misses = (np.bincount(rank, weights * rows) for rows in (is_positive, ~is_positive))
        return cls(-negated, np.cumsum(hits), np.cumsum(misses))

    @property
    def sensitivity(self) -> Floats:
        return self.true_positives / (self.true_positives[-1] or math.nan)

    @property
    def specificity(self) -> Floats:
        return 1 - self.false_positives / (self.false_positives[-1] or math.nan)

    @property
    def precision(self) -> Floats:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def called(self) -> Floats:
        """The share of all rows."""
        weights = self.true_positives + self.false_positives
        return np.asarray(weights / weights[-1])


def _sweep(truth: Truth, probabilities: Floats, weights: Floats, context: Context) -> Sweep:
    return Sweep.of(truth == context.positive, probabilities[:, context.positive], weights)


def _auc(*arguments: Any) -> float:
    sweep = _sweep(*arguments)
    return float(np.trapezoid(np.r_[0, sweep.sensitivity], np.r_[0, 1 - sweep.specificity]))


def _average_precision(*arguments: Any) -> float:
    sweep = _sweep(*arguments)
    return float(np.sum(np.diff(sweep.sensitivity, prepend=0) * sweep.precision))


def _classes(answers: Floats) -> NDArray[np.intp]:
    return np.asarray(answers if answers.ndim == 1 else answers.argmax(axis=1), np.intp)


def _recall(*, of_positive: bool) -> Formula:
    def formula(truth: Truth, answers: Floats, weights: Floats, context: Context) -> float:
        rows = (truth == context.positive) == of_positive
        is_right = (_classes(answers) == context.positive) == of_positive
        return float(weights[rows & is_right].sum() / (weights[rows].sum() or math.nan))

    return formula


def _precision(truth: Truth, answers: Floats, weights: Floats, context: Context) -> float:
    is_positive, is_called = truth == context.positive, _classes(answers) == context.positive
    return float(weights[is_positive & is_called].sum() / (weights[is_called].sum() or math.nan))


def _f1(truth: Truth, answers: Floats, weights: Floats, context: Context) -> float:
    is_positive, is_called = truth == context.positive, _classes(answers) == context.positive
    either = weights[is_positive].sum() + weights[is_called].sum()
    return float(2 * weights[is_positive & is_called].sum() / (either or math.nan))


def _chance_of_truth(truth: Truth, probabilities: Floats) -> Floats:
    last = probabilities.shape[1] - 1
    found = probabilities[np.arange(len(truth)), np.minimum(truth, last)]
    return np.where(truth <= last, found, 0.0)


def _log_loss(truth: Truth, probabilities: Floats, _: Context) -> Any:
    return np.abs(np.log(np.maximum(_chance_of_truth(truth, probabilities), MIN_PROBABILITY)))


def _brier(truth: Truth, probabilities: Floats, _: Context) -> Any:
    chances = _chance_of_truth(truth, probabilities)
    squares = (probabilities**2).sum(axis=1) - chances**2 + (1 - chances) ** 2
    # Two classes have the same error, which by custom counts once.
    return squares / 2 if probabilities.shape[1] == 2 else squares


def _matrix_loss(truth: Truth, answers: Floats, context: Context) -> Any:
    rows = context.settings["loss"]
    # The last row is for an unseen class, which is the worst of mistakes.
    matrix = np.array([*rows, np.full(len(rows), np.max(rows))])
    return matrix[np.minimum(truth, len(rows)), _classes(answers)]


def _pinball(truth: Truth, values: Floats, context: Context) -> Any:
    return (truth - values) * (context.settings["quantile"] - (truth < values))


def _poisson_deviance(truth: Truth, rates: Floats, _: Context) -> Any:
    # A count below zero has no deviance, and one that the model rules out has an infinite one.
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * (np.where(truth == 0, 0, truth * np.log(truth / rates)) - truth + rates)


def _gamma_deviance(truth: Truth, means: Floats, _: Context) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * (truth / means - np.log(truth / means) - 1)


def _tweedie_deviance(truth: Truth, means: Floats, context: Context) -> Any:
    first, second = 1 - context.settings["power"], 2 - context.settings["power"]
    with np.errstate(invalid="ignore"):
        saturated = truth**second / (first * second)
    return 2 * (saturated - truth * means**first / first + means**second / second)


def _huber(truth: Truth, values: Floats, context: Context) -> Any:
    sizes = np.abs(values - truth)
    clipped = np.minimum(sizes, context.settings["delta"])
    return clipped * (sizes - clipped / 2)


_mse = _MeanOf(lambda truth, values, _: (values - truth) ** 2)


def _r2(truth: Truth, values: Floats, weights: Floats, context: Context) -> float:
    if truth.min() == truth.max():
        return math.nan
    mean = np.full(len(truth), np.average(truth, weights=weights))
    return 1 - _mse(truth, values, weights, context) / _mse(truth, mean, weights, context)


_NUMBER: Task = "regression"
_CLASSES: Task = "classification"
_OF_TWO: dict[str, Any] = {"needs_two_classes": True, "is_score": True}

METRICS: dict[str, Metric] = {
    "error_rate": Metric(
        "misclassification rate",
        _CLASSES,
        _MeanOf(lambda truth, answers, _: _classes(answers) != truth),
    ),
    "log_loss": Metric(
        "log loss",
        _CLASSES,
        _MeanOf(_log_loss),
        ("logistic", "multinomial"),
        reads_probabilities=True,
    ),
    "brier": Metric("Brier score", _CLASSES, _MeanOf(_brier), reads_probabilities=True),
    "auc": Metric("AUC", _CLASSES, _auc, reads_probabilities=True, **_OF_TWO),
    "average_precision": Metric(
        "average precision", _CLASSES, _average_precision, reads_probabilities=True, **_OF_TWO
    ),
    "sensitivity": Metric("sensitivity", _CLASSES, _recall(of_positive=True), **_OF_TWO),
    "specificity": Metric("specificity", _CLASSES, _recall(of_positive=False), **_OF_TWO),
    "precision": Metric("precision", _CLASSES, _precision, **_OF_TWO),
    "f1": Metric("F1", _CLASSES, _f1, **_OF_TWO),
    "matrix_loss": Metric("mean loss", _CLASSES, _MeanOf(_matrix_loss), ("matrix",), usual=False),
    "concordance": Metric(
        "concordance",
        "survival",
        lambda truth, risks, weights, _: concordance(truth["time"], truth["event"], risks, weights),
        is_score=True,
    ),
    "integrated_brier": Metric(
        "integrated Brier score",
        "survival",
        lambda truth, curves, weights, _: integrated_brier(truth, curves, weights),
        reads_curves=True,
    ),
    "mse": Metric("mean squared error", _NUMBER, _mse, ("squared",)),
    "rmse": Metric("root mean squared error", _NUMBER, lambda *given: math.sqrt(_mse(*given))),
    "r2": Metric("R-squared", _NUMBER, _r2, is_score=True),
    "mae": Metric(
        "mean absolute error",
        _NUMBER,
        _MeanOf(lambda truth, values, _: np.abs(values - truth)),
        ("absolute",),
    ),
    "pinball": Metric("mean pinball loss", _NUMBER, _MeanOf(_pinball), ("quantile",), usual=False),
    "poisson_deviance": Metric(
        "mean Poisson deviance", _NUMBER, _MeanOf(_poisson_deviance), ("poisson",), usual=False
    ),
    "gamma_deviance": Metric(
        "mean gamma deviance", _NUMBER, _MeanOf(_gamma_deviance), ("gamma",), usual=False
    ),
    "tweedie_deviance": Metric(
        "mean Tweedie deviance", _NUMBER, _MeanOf(_tweedie_deviance), ("tweedie",), usual=False
    ),
    "huber": Metric("mean Huber loss", _NUMBER, _MeanOf(_huber), ("huber",), usual=False),
}


def usual_metrics(task: Task, n_classes: int) -> list[str]:
    return [
        name
        for name, metric in METRICS.items()
        if metric.usual and metric.task == task and (n_classes == 2 or not metric.needs_two_classes)
    ]


def metric_of_loss(settings: Mapping[str, Any], task: Task | None = None) -> str | None:
    """The metric that a fit with these keywords minimises, if they name one."""
    loss = settings.get("loss") or settings.get("criterion")
    loss = "matrix" if isinstance(loss, list) else loss
    suited = (name for name, metric in METRICS.items() if task in (None, metric.task))
    return next((name for name in suited if loss in METRICS[name].losses), None)
