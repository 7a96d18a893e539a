"""Random forests and bagging."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.training import Prepared, Training, concatenate, prepare
from treewright._fitted.forest import FittedForest
from treewright._holdout.repeats import Repeats
from treewright._holdout.rows import LocalRows
from treewright._learners.signature import learner
from treewright._learners.wild_responses import without_wild
from treewright._models.forest import Forest
from treewright._progress import progress_bar
from treewright._settings.criterion import check_counts
from treewright._settings.forest import BaggingSettings, ForestSettings

# The least that a tree takes. The engine projects the true size from the first trees.
_MIN_TREE_BYTES = 300
# What `BaggingSettings.for_engine` gives.
Plan = dict[str, Any]
SettingsT = TypeVar("SettingsT", bound=BaggingSettings)


@learner(ForestSettings)
def forest(formula: Any, data: Any, given: ForestSettings) -> Forest:
    """Grows a random forest from `(formula, data)` or `(X, y)`.

    Each tree draws `sample_fraction` of the rows, with or without replacement, and heavier rows
    more often. Each split tries `max_features` of the p predictors: a count, a share or "sqrt", by
    default ⌊p/3⌋ for regression and otherwise ⌊√p⌋. `criterion` and `exposure` are as for `cart`,
    but `"Surv(time, event) ~ ."` grows a survival forest, which splits by the log-rank test.

    Left out, `min_samples_leaf` is chosen out of bag, and `smoothing`, the probability that is
    spread evenly over the classes, is 1 / (rows + 1). `min_samples_leaf=1` is the textbook's.
    """
    return _grow(given, prepare_for(given, formula, data))


@learner(BaggingSettings)
def bagging(formula: Any, data: Any, given: BaggingSettings) -> Forest:
    """Grows bagged trees: a `forest` that tries every predictor at every split."""
    return _grow(given, prepare_for(given, formula, data))


def prepare_for(given: BaggingSettings, formula: Any, data: Any) -> Prepared:
    prepared = prepare(
        formula, data, given.task, given.weights, exposure=given.exposure, threads=given.threads
    )
    check_counts(given.resolved(prepared.schema).criterion, prepared)
    return prepared


def _grow(given: BaggingSettings, prepared: Prepared) -> Forest:
    schema, training, threads = (
        prepared.schema,
        _divided(prepared.training, given.threads),
        given.threads,
    )
    with progress_bar(given.progress, given.n_trees, "tree") as report:
        settings = settle(
            given,
            schema,
            training.table.n_rows,
            partial(choose_leaf_size, training, threads=threads),
        )
        engine = _core.Forest.grow(training, settings.for_engine(schema), threads, report)
    return as_model(engine, settings, prepared, given.n_jobs)


def _divided(rows: Training, threads: int) -> Training:
    """The rows, followed by the further pieces of those whose weights are counts."""
    pieces = Repeats.of(LocalRows(rows), threads, holds_out=False).pieces(rows)
    if pieces is None or rows.weights is None:
        return rows
    shared = rows._replace(weights=rows.weights / pieces)
    return concatenate([shared, shared.take(np.arange(len(pieces)).repeat(pieces - 1))])


def settle(
    given: SettingsT, schema: Schema, n_rows: int, choose: Callable[[Plan], int]
) -> SettingsT:
    """The settings that repeat the fit. `choose` runs the pilot, wherever the rows are."""
    settings = given.resolved(schema)
    _checks.memory(given.n_trees * _MIN_TREE_BYTES, f"n_trees={given.n_trees}")
    if settings.min_samples_leaf is not None:
        return settings
    return settings.with_chosen_leaf(choose(settings.for_engine(schema)), schema, n_rows)


def choose_leaf_size(training: Training, plan: Plan, threads: int) -> int:
    return _core.Forest.choose_leaf_size(without_wild(training), plan, threads)


def as_model(
    engine: _core.Forest, settings: BaggingSettings, prepared: Prepared, n_jobs: int | None
) -> Forest:
    unused = np.flatnonzero(~prepared.kept).tolist() or None
    return Forest(
        FittedForest(
            engine,
            prepared.schema,
            settings,
            prepared.n_rows,
            prepared.n_dropped,
            n_jobs,
            unused_rows=unused,
        )
    )
