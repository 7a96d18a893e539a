"""The one figure by which models are ranked."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treewright import _checks
from treewright._data.positive import position_of
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.values import Floats
from treewright._evaluation.metrics import (
    METRICS,
    Context,
    Metric,
    Truth,
    metric_of_loss,
    usual_metrics,
)
from treewright._evaluation.rows import Answers, Observed
from treewright._fitted.forest import FittedForest
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree

MetricLike: TypeAlias = str | Callable[[Any, Any, Any], float] | None

_PLAIN_METRICS = {
    ResponseKind.NUMBER: "mse",
    ResponseKind.RATES: "poisson_deviance",
    ResponseKind.SURVIVAL: "concordance",
}


class Measure(NamedTuple):
    """A metric with its parameters. Calling it gives a figure of which less is better."""

    metric: Metric
    context: Context

    @property
    def name(self) -> str:
        """What a call gives, in words."""
        return "1 - " * self.metric.is_score + self.metric.words

    def __call__(self, truth: Truth, answers: Floats, weights: Floats | None = None) -> float:
        """Takes the coded truth, and values or rows × classes of probabilities."""
        weights = np.ones(len(truth)) if weights is None else weights
        return self.as_loss(self.metric.formula(truth, answers, weights, self.context))

    def row_losses(self, truth: Truth, answers: Floats) -> Floats:
        """For a metric that `is_mean`."""
        formula: Any = self.metric.formula
        return np.asarray(formula.row_losses(truth, answers, self.context), float)

    def as_loss(self, value: float) -> float:
        return 1 - value if self.metric.is_score else value

    def value(self, observed: Observed, answers: Answers) -> float:
        """The metric as it is usually given: AUC, say, and not 1 - AUC."""
        metric, truth, weights = self.metric, observed.truth, observed.weights
        if metric.reads_curves:
            return metric.formula(truth, answers.curves, weights, self.context)
        if not metric.reads_probabilities:
            return metric.formula(truth, answers.predictions(), weights, self.context)
        if not metric.is_mean:
            whole = np.concatenate(list(answers.probabilities()))
            return metric.formula(truth, whole, weights, self.context)
        mean, start, total = 0.0, 0, weights.sum()
        for block in answers.probabilities():
            rows = slice(start, start := start + len(block))
            fraction = float(weights[rows].sum() / total)
            mean += fraction * metric.formula(truth[rows], block, weights[rows], self.context)
        return mean


def resolve_metric(
    metric: MetricLike,
    schema: Schema,
    settings: Mapping[str, Any],
    *,
    positive: Any = None,
    fallback: str = "log_loss",
) -> Measure:
    """The measure that a user's `metric=` stands for.

    Args:
        metric: A field of `Trial`, a function, or `None` or "loss" for the fit's own loss.
        settings: The fit's keywords, of which `loss` and its parameters are read.
        positive: The class that is sought; by default the fit's own.
        fallback: The own loss of a classifier whose keywords name none.
    """
    positive = settings.get("positive") if positive is None else positive
    context, task = Context(settings, position_of(positive, schema)), schema.kind.task
    if callable(metric):
        return Measure(_from_function(metric, schema), context)
    name = "loss" if metric is None else metric
    if task == "regression" and name in usual_metrics("classification", 2):
        raise ValueError(
            f"metric={name!r} is for classes, but {schema.response.name!r} is a number; if it"
            " codes classes, fit with task='classification'"
        )
    _checks.choice("metric", name, ["loss", *usual_metrics(task, schema.n_classes)])
    if name == "loss":
        name = metric_of_loss(settings, task) or _PLAIN_METRICS.get(schema.kind, fallback)
    return Measure(METRICS[name], context)


def measure_for(model: Fitted, metric: MetricLike = None, positive: Any = None) -> Measure:
    """By default the model's own loss."""
    settings, fallback = model.settings.saved(), _class_loss(model)
    return resolve_metric(metric, model.schema, settings, positive=positive, fallback=fallback)


def plain_measure(model: Fitted) -> Measure:
    """For comparing fits of one learner whose losses differ."""
    return resolve_metric(None, model.schema, {}, fallback=_class_loss(model))


def _class_loss(model: Fitted) -> str:
    if isinstance(model, FittedTree):
        return "error_rate"
    # Gini impurity is the Brier score, which also bears the zeros among a forest's probabilities.
    return "brier" if isinstance(model, FittedForest) else "log_loss"


def _from_function(function: Callable[[Any, Any, Any], float], schema: Schema) -> Metric:
    def formula(truth: Truth, answers: Floats, weights: Floats, _: Context) -> float:
        if n_classes := schema.n_classes:
            has_unseen = truth.max() >= n_classes
            labels = np.array([*schema.classes, None], object) if has_unseen else schema.classes
            truth = labels[np.minimum(truth, n_classes)]
        # Copies, since the truth may be the user's own column, and all are used again.
        try:
            figure = function(truth.copy(), answers.copy(), weights.copy())
        except TypeError as error:
            error.add_note("metric is called as function(truth, answers, weights)")
            raise
        if np.ndim(figure) or figure is None:
            raise TypeError(f"metric must return one number, not {type(figure).__name__}")
        return float(figure)

    name = getattr(function, "__name__", "")
    words = name if name.isidentifier() else "metric given"
    return Metric(words, schema.kind.task, formula, reads_probabilities=schema.n_classes > 0)


def mean_and_se(values: list[float]) -> tuple[float, float]:
    """Over the folds in which the figure is defined."""
    known = np.array([value for value in values if not math.isnan(value)])
    mean = float(known.mean()) if len(known) else math.nan
    if len(known) < 2 or not math.isfinite(mean):
        return mean, math.nan
    return mean, float(known.std(ddof=1) / math.sqrt(len(known)))
