"""Trying a model on rows that it has not seen."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._cached import cached_property
from treewright._data.positive import called_at, require_two_classes
from treewright._data.response import ResponseKind
from treewright._data.schema import Coded, Schema
from treewright._data.values import Floats, Level
from treewright._evaluation import survival
from treewright._evaluation.measure import Measure, measure_for
from treewright._evaluation.metrics import METRICS, Sweep, usual_metrics
from treewright._evaluation.rows import Answers, Observed, answers_of, rows_to_score
from treewright._fitted.record import Facade, Fitted, record_of
from treewright._fitted.tree import FittedTree
from treewright._results.outcomes import Outcomes
from treewright._text import numbers, report
from treewright._text.report import Block, Fact, Report, ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# All that the textbook's report adds to the deviance and the confusion matrix.
_TEXTBOOK = ("log_loss", "mse", "rmse", "r2")


@dataclass(frozen=True, repr=False, kw_only=True)
class Trial(Report):
    """The fields that do not apply to the model are `None`. With weights, means are weighted."""

    n: int
    # Rows without a response.
    n_dropped: int
    # The sum of the weights, if there are any.
    weight: float | None
    # The total exposure, with which the other figures are of rates, and means over the exposure.
    exposure: float | None = None
    # The fit's own loss, and what that is in words.
    loss: float
    loss_name: str
    # A count, or a sum of weights.
    misclassified: float | None = None
    error_rate: float | None = None
    # The model's classes, and then those that it never saw.
    labels: list[Level] | None = None
    log_loss: float | None = None
    brier: float | None = None
    # Of two classes, the one that the next six are about.
    positive: Level | None = None
    auc: float | None = None
    average_precision: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    precision: float | None = None
    f1: float | None = None
    # The probability from which the answer was `positive`, if one was given.
    threshold: float | None = None
    mse: float | None = None
    rmse: float | None = None
    r2: float | None = None
    mae: float | None = None
    n_events: int | None = None
    concordance: float | None = None
    # The mean Brier score of the survival curves, from time zero to `horizon`.
    integrated_brier: float | None = None
    horizon: float | None = None
    deviance: float | None = None
    df: int | None = None
    _outcomes: Outcomes = field(compare=False)

    @property
    def residual_mean_deviance(self) -> float | None:
        if self.deviance is None or self.df is None:
            return None
        return self.deviance / self.df if self.df > 0 else math.nan

    @cached_property
    def confusion(self) -> NDArray[Any] | None:
        """Counts or weights, with predictions in rows and the truth in columns, as in `labels`."""
        return self._outcomes.confusion(np.arange(len(self.labels))) if self.labels else None

    def thresholds(self) -> dict[str, Floats]:
        """What calling a row positive from each probability up would give, highest first."""
        sweep = self._sweep("thresholds")
        return {
            "threshold": sweep.thresholds,
            "sensitivity": sweep.sensitivity,
            "specificity": sweep.specificity,
            "precision": sweep.precision,
        }

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """By default "confusion" or "residuals", or with an exposure or survival "calibration".

        Two classes also have "roc", "precision_recall", "lift" and "calibration".
        """
        from treewright._plots import trial

        outcomes, suited = self._outcomes, ["residuals", "calibration"]
        if self.labels:
            suited = ["confusion", "roc", "precision_recall", "lift", "calibration"]
        elif outcomes.risk_groups is not None:
            suited = ["calibration"]
        elif outcomes.has_exposure:
            # Nearly all of a rate's residual is the chance of a short exposure.
            suited.reverse()
        kind = _checks.choice("kind", suited[0] if kind is None else kind, suited)
        if outcomes.risk_groups is not None:
            return trial.survival_calibration(outcomes, outcomes.risk_groups, ax=ax)
        if kind == "calibration" and not self.labels:
            return trial.mean_calibration(outcomes, ax=ax)
        if kind == "residuals":
            return trial.residuals(outcomes, ax=ax)
        if kind == "confusion":
            return trial.confusion(outcomes, ax=ax)
        sweep = self._sweep(f"kind={kind!r}")
        if kind == "calibration":
            return trial.calibration(outcomes, ax=ax)
        assert self.auc is not None and self.average_precision is not None
        if math.isnan(self.auc):
            raise ValueError(f"kind={kind!r} needs rows of both classes")
        if kind == "lift":
            return trial.lift(outcomes, sweep.called, sweep.sensitivity, ax=ax)
        if kind == "roc":
            return trial.roc(outcomes, sweep.specificity, sweep.sensitivity, self.auc, ax=ax)
        return trial.precision_recall(
            outcomes, sweep.sensitivity, sweep.precision, self.average_precision, ax=ax
        )

    def _sweep(self, needer: str) -> Sweep:
        outcomes = self._outcomes
        if outcomes.chances is None:
            raise ValueError(f"{needer} is for a model of two classes")
        return Sweep.of(outcomes.truth == outcomes.positive, outcomes.chances, outcomes.weights)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if self.deviance is not None and self.df is not None:
            # tigerTree shows four decimals, which suits classes but not a response of any scale.
            rounding = {"decimals": 4} if self.labels else {}
            figures = ratio(self.deviance, self.df, is_count=False, **rounding)
            blocks.append(Fact("Residual mean deviance", figures))
        if self.misclassified is not None and self.labels:
            figures = ratio(self.misclassified, self.weight or self.n)
            blocks.append(Fact("Misclassification error rate", figures))
            shown = np.arange(min(len(self.labels), report.MAX_CLASSES_SHOWN))
            counts = self._outcomes.confusion(shown)
            blocks += report.confusion_blocks("Confusion matrix", counts, self.labels)
        is_plain = self.weight is None and self.loss_name != METRICS["poisson_deviance"].words
        is_textbook = self.deviance is not None and is_plain
        scores = {
            METRICS[name].words: value
            for name, value in measures_in(self).items()
            if name in _TEXTBOOK or not is_textbook
        }
        if self.exposure is not None:
            # The squared errors of rates say little, as short exposures swamp them.
            scores = {
                f"{self.loss_name} per unit of exposure": self.loss,
                "exposure": self.exposure,
            }
        elif self.horizon is not None:
            words = METRICS["integrated_brier"].words
            scores[f"{words}, to time {numbers.number(self.horizon)}"] = scores.pop(words)
        elif not is_textbook:
            scores[self.loss_name] = self.loss
            scores.pop(METRICS["error_rate"].words, None)
        blocks += [Fact(x[0].upper() + x[1:], numbers.number(value)) for x, value in scores.items()]
        if self.n_events is not None:
            blocks.append(Fact("Events", f"{self.n_events} in {self.n} rows"))
        if self.threshold is not None:
            rule = f"{self.threshold:g}, on the chance of {self.positive}"
            blocks.append(Fact("Threshold", rule))
        blocks += report.positive_class(None if is_textbook else self.positive)
        if self.weight is not None:
            blocks.append(Fact("Weighted", f"{self.n} rows weigh {numbers.count(self.weight)}"))
        return blocks + report.dropped_rows(self.n_dropped)


def try_tree(
    model: Facade,
    data: Any,
    truth: Any = None,
    weights: Any = None,
    *,
    exposure: Any = None,
    positive: Any = None,
    threshold: float | None = None,
) -> Trial:
    """Scores any model on a table.

    Args:
        truth: Needed only if the table lacks the response.
        weights: A column's name or an array. By default the fit's column of weights, if the table
            has it; `False` counts every row once.
        exposure: A column's name or an array, if the table lacks the fit's column of exposures.
        positive: Of two classes, the one that is sought; by default the model's `positive`.
        threshold: Answer `positive` where its probability is at least this.
    """
    if not isinstance(model, Facade):
        raise TypeError(f"try_tree takes a fitted model first, not {type(model).__name__}")
    fitted = record_of(model)
    own = measure_for(fitted, None, positive)
    table, observed = rows_to_score(fitted.schema, data, truth, weights, exposure)
    answers = answers_of(fitted, table, fitted.threads())
    if threshold is not None:
        require_two_classes(fitted.schema, "threshold")
        sought = own.context.positive
        codes = called_at(threshold, _chances(answers, sought), sought)
        answers = answers._replace(predictions=lambda: codes)
    trial = judge(fitted.schema, own, observed, answers, threshold)
    return with_deviance(trial, fitted, table, observed)


def judge(
    schema: Schema,
    own: Measure,
    observed: Observed,
    answers: Answers,
    threshold: float | None = None,
) -> Trial:
    figures: dict[str, Any] = {
        name: Measure(METRICS[name], own.context).value(observed, answers)
        for name in usual_metrics(schema.kind.task, schema.n_classes)
    }
    sought, weights = own.context.positive, observed.weights
    is_weighted, risk_groups = observed.total_weight is not None, None
    if schema.kind is ResponseKind.RATES:
        figures["exposure"] = float(weights.sum())
    if schema.kind is ResponseKind.SURVIVAL and answers.curves is not None:
        truth = observed.truth
        figures["n_events"] = int(truth["event"].sum())
        figures["horizon"] = survival.horizon(truth, weights)
        risk_groups = survival.risk_groups(truth, answers.predictions(), answers.curves, weights)
    outcomes = Outcomes(
        schema.response.name,
        observed.labels,
        # The truth may be a view of the user's column.
        observed.truth.copy(),
        answers.predictions(),
        weights,
        is_weighted,
        sought,
        _chances(answers, sought) if schema.n_classes == 2 else None,
        schema.kind is ResponseKind.RATES,
        risk_groups,
        threshold,
    )
    if schema.n_classes:
        wrong = float(weights[outcomes.predictions != outcomes.truth].sum())
        figures["misclassified"] = wrong if is_weighted else int(wrong)
        figures["labels"] = observed.labels
        figures["positive"] = observed.labels[sought] if schema.n_classes == 2 else None
    return Trial(
        n=len(weights),
        n_dropped=observed.n_dropped,
        weight=observed.total_weight,
        loss=own.as_loss(own.value(observed, answers)),
        loss_name=own.name,
        threshold=threshold,
        _outcomes=outcomes,
        **figures,
    )


def with_deviance(trial: Trial, model: Fitted, table: Coded, observed: Observed) -> Trial:
    """Adds a single tree's deviance, for which the weights are scaled to a mean of one."""
    if not isinstance(model, FittedTree) or trial.concordance is not None:
        return trial
    if not trial.labels:
        mean_exposure = 1 if trial.exposure is None else trial.exposure / (trial.weight or trial.n)
        deviance = trial.loss * mean_exposure * trial.n
        return replace(trial, deviance=deviance, df=trial.n - model.n_leaves)
    nodes = model.engine.apply(table, model.threads()).astype(np.int64)
    weights = observed.weights / observed.weights.mean()
    sizes, cells = (
        np.bincount(np.unique_inverse(keys).inverse_indices, weights)
        for keys in (nodes, nodes * len(observed.labels) + observed.truth)
    )
    deviance = 2 * (math.fsum(sizes * np.log(sizes)) - math.fsum(cells * np.log(cells)))
    return replace(trial, deviance=deviance, df=trial.n - len(sizes))


def measures_in(trial: Trial) -> dict[str, float]:
    """The usual metrics that apply, by name."""
    values = {name: getattr(trial, name) for name, metric in METRICS.items() if metric.usual}
    return {name: value for name, value in values.items() if value is not None}


def _chances(answers: Answers, position: int) -> Floats:
    return np.concatenate([block[:, position] for block in answers.probabilities()])
