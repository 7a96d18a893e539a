"""The local fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.tallies import disaggregated
from treewright._data.training import Training, prepare
from treewright._fitted.boost import Baseline, FittedBoosting, bounded
from treewright._learners.boosting import held_out, tuning
from treewright._learners.boosting.continuation import continuing, prepare_as
from treewright._learners.boosting.exposure import as_rates
from treewright._learners.boosting.hooks import Extras
from treewright._learners.boosting.sample import Sample
from treewright._learners.signature import learner
from treewright._models.boosting import Boosting
from treewright._progress import progress_bar
from treewright._settings.boost import BoostSettings
from treewright._statistics.survival import nelson_aalen

_NODE_BYTES = 150
_SCORE_BYTES = 8
# With fewer rows, or only one for each class, none can be held out, and the fit is a plain one.
_MIN_TUNING_ROWS, _UNTUNED_TREES = 4, 100


@learner(BoostSettings)
def boost(formula: Any, data: Any, given: BoostSettings) -> Boosting:
    """Fits gradient-boosted trees to `(formula, data)` or `(X, y)`.

    Without `n_trees` the fit tunes itself: it chooses its rounds, and each setting that is left
    out, by held-out loss, and then learns from every row. With `n_trees` it is one plain fit, and
    a setting that is left out has the value in brackets.

    Args:
        n_trees: Rounds of boosting. With three or more classes, each adds a tree per class.
        learning_rate: The shrinkage of each tree, at most 1 [0.1].
        max_leaves: A tree grows by splitting the leaf that gains most, up to this many leaves.
            `None` sets no limit [31].
        max_depth: A further limit; 1 gives stumps.
        min_samples_leaf: The fewest rows in a leaf [20].
        l2: The penalty on the squares of the leaves' values, in rows [0].
        subsample: The fraction of the rows, drawn afresh, that each round learns from [1].
        max_features: The predictors drawn at each split: a count, a fraction or "sqrt" [1.0].
        random_thresholds: The fraction of the trees in which a number offers each split only one
            cut, drawn at random [0].
        path_smoothing: A leaf's value moves toward its parent's, as if it had this many more
            rows there [0].
        max_bins: The most bins of a numeric predictor, up to 255.
        loss: By default "squared", "logistic", "multinomial", "cox" or, with an exposure,
            "poisson", to suit the response. Also "absolute", "huber", "quantile", "gamma",
            "tweedie", or a `function(truth, scores)` that gives gradients and hessians.
        quantile: The quantile that `loss="quantile"` estimates.
        power: The variance power of `loss="tweedie"`, between 1 and 2.
        delta: The error at which `loss="huber"` turns linear. By default 1.345 times a robust
            standard deviation of the response.
        shift: Added to every score. A self-tuned quantile gets its coverage right by it [0].
        monotone: 1 or -1 for each predictor with which the answer may only rise or only fall.
            A classifier's answer is the probability of its last class.
        validation: A fraction of the rows to hold out, a table, `(X, y)`, `(X, y, weights)` or
            `(X, y, weights, exposure)`. It replaces the folds of a self-tuned fit.
        patience: Stop after this many rounds without a better validation loss, and keep the best.
        metric: What judges the held-out rows in place of the loss: a field of `Trial` by name, or
            `function(truth, answers, weights)`, lower being better.
        init: A fitted `Boosting` to add trees to. It is not changed.
        exposure: A column's name or an array. The response is a count or a total over it, and the
            model answers with the rate for one unit.
    """
    threads, (given, init) = given.threads, continuing(given)
    if init is None:
        prepared = prepare(
            formula,
            data,
            given.implied_task,
            given.weights,
            exposure=given.exposure,
            threads=threads,
        )
    else:
        prepared = prepare_as(init.schema, formula, data, given.weights, given.exposure)
        if prepared.training.events is not None and not prepared.training.events.any():
            raise ValueError("no row has an event, so there is nothing to add to init")
    schema, training = prepared.schema, as_rates(disaggregated(prepared.training))
    settings = with_delta(settings_for(given, schema, training.table.n_rows), lambda: training)
    _checks.memory(
        prepared.n_rows * schema.n_classes * _SCORE_BYTES, "a score for each row and class"
    )
    validation = None
    if settings.validation is None and given.validation is not None:
        validation = held_out.read_validation(
            schema, given.validation, prepared.training.weights is not None
        )
    elif settings.validation is not None and settings.n_trees is not None:
        training, validation = held_out.hold_out(
            training, settings.validation, [settings.drawn_seed, 0]
        )
        held_out.require_held_out(validation.table.n_rows, prepared.n_rows, settings.validation)
    extras = Extras.of(given, settings, schema, init).starting_on(training)
    extras = extras.for_exposure(settings, lambda: Sample.of(training, None, 0).training)
    bins = _core.bin_table(training, settings.max_bins, threads)
    choice = None
    if settings.n_trees is None:
        sample = Sample.of(training, validation, settings.drawn_seed)
        choice = tuning.choose(settings, extras, sample, bins, threads, given.progress)
        settings = choice.settings
    hooks = extras.hooks(
        extras.part(training, threads), validation and extras.part(validation, threads)
    )
    with progress_bar(given.progress, settings.n_trees or 0, "tree") as report:
        engine = _core.fit_boost(
            training, validation, hooks, bins, extras.plan(settings), threads, report
        )
    settings, facts = (settings, {}) if choice is None else choice.record(engine)
    if extras.metric is not None:
        facts["measure"] = extras.metric.name
    if init is not None:
        engine = engine.following(init.engine)
    if training.events is not None:
        risks = bounded(engine.predict(training.table, threads))
        times = training.response.astype(float)
        baseline = nelson_aalen(times, training.events, training.weights, risks)
        facts["baseline"] = Baseline(baseline.times, baseline.values)
    n_rows, n_dropped = min(training.table.n_rows, prepared.n_rows), prepared.n_dropped
    return Boosting(
        FittedBoosting(engine, schema, settings, n_rows, n_dropped, given.n_jobs, **facts)
    )


def with_delta(settings: BoostSettings, rows: Callable[[], Training]) -> BoostSettings:
    """Huber's constant, in robust standard deviations of the response, unless one was given."""
    if settings.loss != "huber" or settings.delta is not None:
        return settings
    _, response, _, weights, *_ = rows()
    median = partial(np.quantile, q=0.5, method="inverted_cdf", weights=weights)
    deviations = np.abs(response - median(response))
    spread = 1.4826 * median(deviations) or np.average(deviations, weights=weights) or 1
    return replace(settings, delta=float(f"{1.345 * spread:.3g}"))


def settings_for(given: BoostSettings, schema: Schema, n_rows: int) -> BoostSettings:
    """Resolves the settings, and refuses a fit that could not stop or would not fit in memory."""
    can_hold_out = n_rows >= max(_MIN_TUNING_ROWS, schema.n_classes + 1)
    if given.n_trees is None and given.validation is None and not can_hold_out:
        given = replace(given, n_trees=_UNTUNED_TREES, patience=None, metric=None)
    settings = given.resolved(schema)
    if (n_trees := settings.n_trees) is None:
        return settings
    for name in ("patience", "metric"):
        if getattr(given, name) is not None and given.validation is None:
            raise ValueError(
                f"{name} needs rows to watch; pass validation=, such as validation=0.2"
            )
    plan = settings.for_engine(schema)
    depth = min(_checks.limit("max_depth", settings.max_depth), 32)
    leaves = min(plan["max_leaves"] or n_rows, 2**depth, n_rows // plan["min_samples_leaf"])
    # With patience, n_trees is only a ceiling.
    nodes = 1 if settings.patience else max(1, 2 * leaves - 1)
    outputs = schema.n_classes if settings.loss == "multinomial" else 1
    _checks.memory(min(n_trees, 2**64) * outputs * nodes * _NODE_BYTES, f"n_trees={n_trees}")
    return settings
