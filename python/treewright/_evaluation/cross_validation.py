"""Cross-validation of any learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._cached import cached_property
from treewright._data.schema import Schema
from treewright._data.training import describe_response
from treewright._data.values import Floats
from treewright._data.weights import weights_to_judge_by
from treewright._evaluation.measure import Measure, MetricLike, mean_and_se, measure_for
from treewright._evaluation.metrics import METRICS, MIN_PROBABILITY, Context
from treewright._evaluation.resampling import FittedFold, Resampler, shared_settings
from treewright._evaluation.rows import Answers, Observed, answers_of, observe, rows_to_score
from treewright._evaluation.trial import Trial, judge, measures_in, with_deviance
from treewright._fitted.record import Facade
from treewright._holdout.folds import Fold, Positions
from treewright._progress import progress_bar
from treewright._text import numbers
from treewright._text.report import Block, Grid, Report

# The most held-out probabilities that are kept, as rows × classes.
MAX_PROBABILITIES = 1 << 27
_MAX_AUC_SHIFT = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut(Report):
    """What `cross_validate` found."""

    response: str
    # For each fold: its train and test positions, its trial, and its value of the metric.
    folds: Sequence[Fold]
    trials: list[Trial]
    scores: list[float]
    # The metric in words, and the mean of `scores` with its standard error.
    measure: str
    mean: float
    se: float
    # For each row, from the last fold that left it out; NaN or `None` if none did.
    predictions: NDArray[Any]
    # The labels, and rows × classes. Past `MAX_PROBABILITIES`, the latter and `pooled` are `None`.
    classes: NDArray[Any] | None
    probabilities: Floats | None
    seed: int
    _pooled: Trial | None
    # The pooled AUC if every fit had learned from the same base rate.
    _evened_auc: float | None

    @cached_property
    def pooled(self) -> Trial | None:
        """One trial of all the held-out answers. Survival has none, as each fit's risks have their
        own scale."""
        auc, evened = self._pooled and self._pooled.auc, self._evened_auc
        if isinstance(auc, float) and evened is not None and abs(auc - evened) > _MAX_AUC_SHIFT:
            _checks.warn(
                f"the pooled AUC is {auc:.2f}, but {evened:.2f} once the folds' base rates are made"
                " equal: a fold with more of a class is predicted from rows with less of it. The"
                " pooled ranking and its curves show that; use fewer folds, or each fold's trial"
            )
        return self._pooled

    def _blocks(self) -> list[Block]:
        figures = {self.measure: (self.mean, self.se)}
        by_fold = [measures_in(trial) for trial in self.trials]
        has_exposure = self.trials[0].exposure is not None
        for name in () if has_exposure else by_fold[0]:
            values = [fold.get(name, np.nan) for fold in by_fold]
            figures.setdefault(METRICS[name].words, mean_and_se(values))
        rows = [
            [x, numbers.number(mean), numbers.number(se, 2)] for x, (mean, se) in figures.items()
        ]
        positive = self.trials[0].positive
        title = f"{len(self.trials)}-fold cross-validation for {self.response}"
        title += ", weighted" * (self.trials[0].weight is not None)
        title += ", per unit of exposure" * has_exposure
        title += f"; the positive class is {positive}" * (positive is not None)
        return [title, Grid(["", "mean", "se"], rows)]


class _FoldResult(NamedTuple):
    schema: Schema
    own: Measure
    measure: Measure
    trial: Trial
    score: float
    rows: Positions
    predictions: Floats
    probabilities: Floats | None


def cross_validate(
    learner: Callable[..., Facade],
    formula: Any,
    data: Any,
    folds: Any = 10,
    groups: Any = None,
    seed: int | None = None,
    *,
    time: Any = None,
    metric: MetricLike = None,
    positive: Any = None,
    progress: bool | None = None,
    **settings: Any,
) -> HeldOut:
    """Fits `learner` to `(formula, data)` or `(X, y)` without each fold, and scores it on the fold.

    Args:
        folds: A number, each row's fold as a column's name or an array, pairs of train and test
            positions, or a scikit-learn splitter. A number gives each fold its share of each class,
            or of the events.
        groups: A column's name or an array. Rows that share a value stay in one fold.
        seed: For the folds, and for the learner if it draws at random.
        time: A column's name or an array. The rows are cut into `folds + 1` periods, and each but
            the first is predicted from all before it.
        metric: A field of `Trial`, or `function(truth, answers, weights)`. By default an ensemble's
            own loss, and a single tree's error.
        positive: Of two classes, the event, for the fits and their scores; by default the second.
        settings: The learner's keywords. `weights` and `exposure` also apply to the scores.
    """
    seed, settings = shared_settings(learner, settings, seed, positive)
    resampler = Resampler(learner, formula, data, settings, folds, groups, time, seed)
    table, usable = resampler.table, resampler.usable

    def judge_fold(fold: FittedFold) -> _FoldResult:
        model, schema = fold.model, fold.model.schema
        own, measure = measure_for(model, None, positive), measure_for(model, metric, positive)
        coded, observed = rows_to_score(schema, fold.data, fold.truth, fold.weights, fold.exposure)
        answers = answers_of(model, coded, model.threads())
        trial = with_deviance(judge(schema, own, observed, answers), model, coded, observed)
        score = measure.value(observed, answers)
        if not observed.kept.all():
            answers = answers_of(model, schema.code(fold.data), model.threads())
        has_room = 0 < schema.n_classes * len(usable) <= MAX_PROBABILITIES
        probabilities = np.concatenate(list(answers.probabilities())) if has_room else None
        predictions = answers.predictions()
        return _FoldResult(
            schema, own, measure, trial, score, fold.rows, predictions, probabilities
        )

    with progress_bar(progress, len(resampler.folds), "fold") as report:
        results = resampler.run(settings, judge_fold, report)

    first = results[0]
    schema = first.schema
    if schema.n_classes:
        known = table.outcome.values.take(usable)
        schema = replace(
            schema, response=describe_response(table.response, known, "classification")
        )
    predictions, probabilities = _gathered(results, schema, len(usable))
    is_answered, pooled, evened_auc = ~np.isnan(predictions), None, None
    if probabilities is not None or schema.kind.task == "regression":
        all_weights = weights_to_judge_by(schema, table.source, resampler.weights)
        weights = None if all_weights is None else all_weights[is_answered]
        observed = observe(schema, resampler.outcome.take(is_answered), weights)
        rows = np.flatnonzero(is_answered)[observed.kept]
        blocks = [] if probabilities is None else [probabilities[rows]]
        pooled = judge(
            schema, first.own, observed, Answers(lambda: predictions[rows], lambda: blocks)
        )
        if schema.n_classes == 2 and probabilities is not None:
            shifts = _base_log_odds(schema, resampler, all_weights)
            evened_auc = _evened_auc(observed, probabilities[rows, 1], shifts[rows])
    scores = [result.score for result in results]
    return HeldOut(
        schema.response.name,
        resampler.folds,
        [result.trial for result in results],
        scores,
        first.measure.metric.words,
        *mean_and_se(scores),
        _labels(schema, predictions) if schema.n_classes else predictions,
        schema.classes if schema.n_classes else None,
        probabilities,
        seed,
        pooled,
        evened_auc,
    )


def _base_log_odds(schema: Schema, resampler: Resampler, weights: Floats | None) -> Floats:
    """For each row, the log odds of the second class among the rows that it was predicted from."""
    usable = resampler.usable
    codes = np.zeros(len(usable), np.intp)
    codes[usable] = schema.response.level_codes(resampler.outcome.values.take(usable))
    amounts = usable * (1.0 if weights is None else weights)
    rates = np.full(len(usable), 0.5)
    for train, test in resampler.folds:
        rates[test] = np.average(codes[train], weights=amounts[train])
    return _log_odds(rates)


def _evened_auc(observed: Observed, chances: Floats, base_log_odds: Floats) -> float:
    # Rounded, so that answers which are no more than their base rates tie.
    scores = (_log_odds(chances) - base_log_odds).round(6)
    is_certain = (chances == 0) | (chances == 1)
    scores[is_certain] = np.where(chances[is_certain] == 0, -np.inf, np.inf)
    both = np.column_stack([-scores, scores])
    return METRICS["auc"].formula(observed.truth, both, observed.weights, Context({}))


def _log_odds(chances: Floats) -> Floats:
    bounded = chances.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.asarray(np.log(bounded / (1 - bounded)))


def _gathered(
    results: list[_FoldResult], schema: Schema, n_rows: int
) -> tuple[Floats, Floats | None]:
    """The folds' answers by row, in the codes of the whole table, whose classes a fold may lack."""
    has_room = 0 < schema.n_classes * n_rows <= MAX_PROBABILITIES
    predictions = np.full(n_rows, np.nan)
    probabilities = np.full((n_rows, schema.n_classes), np.nan) if has_room else None
    for result in results:
        codes = np.array([schema.response.positions[x] for x in result.schema.response.levels])
        own = result.predictions
        predictions[result.rows] = codes[own.astype(np.intp)] if schema.n_classes else own
        if probabilities is not None:
            probabilities[result.rows] = 0
            probabilities[np.ix_(result.rows, codes)] = result.probabilities
    return predictions, probabilities


def _labels(schema: Schema, codes: Floats) -> NDArray[Any]:
    is_absent = np.isnan(codes)
    labels = np.array([*schema.classes, None], object) if is_absent.any() else schema.classes
    return np.asarray(labels[np.where(is_absent, -1, codes).astype(np.intp)])
