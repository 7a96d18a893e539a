"""The steps of a boosted fit, wherever its rows are."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from treewright import _checks, _core
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._fitted.boost import FittedBoosting
from treewright._holdout import sampling
from treewright._holdout.folds import held_out_as
from treewright._holdout.repeats import Repeats
from treewright._holdout.rows import LocalRows, Rows
from treewright._holdout.unnamed_groups import warn_of_unnamed_groups
from treewright._learners.boosting import exposure
from treewright._learners.boosting.backend import Backend
from treewright._learners.boosting.candidates import LARGE_ROWS
from treewright._learners.boosting.derive import growth
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging, clip_responses
from treewright._learners.boosting.opposed import warn_of_opposed_constraints
from treewright._learners.boosting.outliers import huber_delta, shift_between
from treewright._learners.boosting.spread import learn_spread
from treewright._learners.boosting.tuning import Choice, Tuner
from treewright._learners.boosting.validation import require_comparable
from treewright._progress import progress_bar
from treewright._saving.engines import Portable
from treewright._settings.boost import MAX_BINS, BoostSettings
from treewright._settings.losses import LOSSES

_NODE_BYTES = 150
# With fewer rows, or only one for each class, none can be held out, and the fit is a plain one.
_MIN_TUNING_ROWS, _UNTUNED_TREES = 4, 100


def fit(backend: Backend, given: BoostSettings, init: FittedBoosting | None) -> FittedBoosting:
    schema, rows, n_dropped = backend.prepare()
    threads, seed, n_rows = given.threads, given.drawn_seed, rows.n_rows
    is_folded = given.n_trees is None and given.validation is None
    holds_out = is_folded or given.validation_fraction is not None
    repeats = Repeats.of(rows, threads, holds_out=holds_out)
    if repeats != Repeats():
        rows = rows.map(repeats.applied)
    if schema.kind is ResponseKind.RATES:
        rows = rows.map(exposure.as_rates)
    settings = settings_for(given, schema, rows)

    validation, held_out = None, None
    # Resolved settings keep only a fraction, so the first case is that of a table.
    if settings.validation is None and given.validation is not None:
        validation = backend.validation_rows(schema)
    elif settings.validation is not None and settings.n_trees is not None:
        rows, validation = sampling.hold_out(rows, settings.validation, seed)
        held_out = validation.gather(partial(_describe_share, repeats.are_copies))[0]
    # Trees that are added to a model split on the user's columns alone.
    objective = Objective.of(given, settings, replace(schema, derived=()), rows, init)
    bins = backend.bins(rows, settings.bin_limit)
    if settings.loss == "huber" and settings.delta is None:
        delta = huber_delta(settings, objective, sampling.sample(rows, 0), bins, threads)
        settings = replace(settings, delta=delta)

    if settings.monotone:
        warn_of_opposed_constraints(settings, objective, rows, bins, threads)

    choice, check_groups = None, None
    if settings.n_trees is None:
        tuner = Tuner(
            settings, objective, rows, validation, bins, threads, given.progress, repeats.are_copies
        )
        choice = tuner.choose()
        settings, check_groups = choice.settings, _check_of_groups(given, tuner, choice)
        del tuner
    to_balance = rows if choice is not None and _misses_the_total(given, settings) else None
    if settings.clip:
        rows = rows.map(partial(clip_responses, settings.clip))
    with_derived, grow = growth.grower(
        backend, settings, objective, (rows, validation), bins, threads
    )
    schema = with_derived if init is None else schema
    # Fewer rows are reported if a share is held out, but no more because counts were divided.
    n_rows = min(rows.n_rows, n_rows)
    # A cluster's workers can now drop all but the bins.
    del rows, validation
    with progress_bar(given.progress, settings.n_trees or 0, "tree") as report:
        engine = grow(settings, report)
    if check_groups is not None:
        check_groups(engine.gains())

    tuning, spread = None, None
    if choice is not None:
        settings = replace(settings, n_trees=engine.n_rounds, patience=None, metric=None)
        tuning, curve = choice.tuning, engine.validation_curve
        if curve is not None:
            tuning = tuning._replace(loss=float(curve[engine.n_rounds - 1]))
        if schema.kind is ResponseKind.NUMBER:
            spread = learn_spread(schema, choice.judging, choice.result, engine, threads)
    if init is not None:
        engine = engine.deriving(schema).following(init.engine)
    if to_balance is not None:
        settings = replace(
            settings, shift=_balancing_shift(Portable(engine, schema), to_balance, threads)
        )
        engine = engine.shifted(settings.shift or 0)
    return FittedBoosting(
        engine,
        schema,
        settings,
        n_rows,
        n_dropped,
        given.n_jobs,
        tuning=tuning,
        measure=objective.metric and objective.metric.name,
        held_out=held_out,
        spread=spread,
    )


def _describe_share(are_copies: bool, part: Training, first_row: int) -> str:
    require_comparable(part)
    return f"a {held_out_as('share', part, are_copies=are_copies)}"


def _check_of_groups(
    given: BoostSettings, tuner: Tuner, choice: Choice
) -> Callable[[list[float]], None] | None:
    """From the final fit's importances to any warning. It holds only the sample of the rows."""
    is_told = any(each is not None for each in (given.groups, given.time, tuner.validation))
    if is_told or not tuner.objective.has_row_losses(choice.settings):
        return None
    sample = choice.judging.training
    ratio = partial(replace(tuner, rows=LocalRows(sample)).error_on_new_groups, choice)
    return partial(warn_of_unnamed_groups, tuner.objective.schema, sample, error_ratio=ratio)


def _misses_the_total(given: BoostSettings, settings: BoostSettings) -> bool:
    """Whether it models the mean, and yet its residuals need not add up to nothing."""
    loss = LOSSES[str(settings.loss)]
    return given.shift is None and loss.is_of_mean and (loss.link == "log" or bool(settings.clip))


def _balancing_shift(model: Portable[_core.Booster], rows: Rows, threads: int) -> float:
    """What makes the answers for the training rows add up to their responses."""
    sums = rows.gather(partial(_totals, model, threads))
    weight, truth, answers = map(math.fsum, zip(*sums, strict=True))
    shift = shift_between(model.engine.link, truth / weight, answers / weight)
    # Rounded, so that the partitions' order of summing does not show.
    return round(shift, 6) if model.engine.link == "log" else float(f"{shift:.6g}")


def _totals(
    model: Portable[_core.Booster], threads: int, part: Training, first_row: int
) -> list[float]:
    weights = np.ones(part.table.n_rows) if part.weights is None else part.weights
    return [
        np.sum(weights * x) for x in (1, part.response, model.engine.predict(part.table, threads))
    ]


def _can_hold_out(schema: Schema, rows: Rows, seed: int) -> bool:
    if rows.n_rows < max(_MIN_TUNING_ROWS, schema.n_classes + 1):
        return False
    # A fold of survival times needs an event that another of its rows outlasts.
    is_survival = schema.kind is ResponseKind.SURVIVAL
    return not is_survival or bool(Judging.on_folds(sampling.sample(rows, seed), seed).folds)


def settings_for(given: BoostSettings, schema: Schema, rows: Rows) -> BoostSettings:
    """Resolves the settings, and refuses a fit that could not stop or would not fit in memory."""
    if (
        given.n_trees is None
        and given.validation is None
        and not _can_hold_out(schema, rows, given.drawn_seed)
    ):
        given = replace(given, n_trees=_UNTUNED_TREES, patience=None, metric=None)
    if given.max_bins == "auto" and given.n_trees is not None and rows.n_rows >= LARGE_ROWS:
        # There a bin for each value takes a fifth more time, and a plain fit is chosen for speed.
        given = replace(given, max_bins=MAX_BINS)
    settings = given.resolved(schema)
    if (n_trees := settings.n_trees) is None:
        return settings
    for name in ("patience", "metric"):
        if getattr(given, name) is not None and given.validation is None:
            raise ValueError(
                f"{name} needs rows to watch; pass validation=, such as validation=0.2"
            )
    plan, n_rows = settings.for_engine(schema), rows.n_rows
    depth = min(_checks.limit("max_depth", settings.max_depth), 32)
    leaves = min(plan["max_leaves"] or n_rows, 2**depth, n_rows // plan["min_samples_leaf"])
    # With patience, n_trees is only a ceiling.
    nodes = 1 if settings.patience else max(1, 2 * leaves - 1)
    outputs = schema.n_classes if settings.loss == "multinomial" else 1
    _checks.memory(min(n_trees, 2**64) * outputs * nodes * _NODE_BYTES, f"n_trees={n_trees}")
    return settings
