"""Gradient boosting: the local fit, and the rows that it validates on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.training import Training, prepare, prepare_again
from treewright._fitted.boost import FittedBoosting
from treewright._fitted.settings.boost import BoostSettings
from treewright._learners.signature import learner
from treewright._models.boosting import Boosting
from treewright._progress import progress_bar

_NODE_BYTES = 150
_SCORE_BYTES = 8


@learner(BoostSettings)
def boost(formula: Any, data: Any, given: BoostSettings) -> Boosting:
    """Fits gradient-boosted trees to `(formula, data)` or `(X, y)`.

    Args:
        n_trees: Rounds of boosting. With three or more classes, each adds a tree per class.
        learning_rate: The shrinkage of each tree, at most 1.
        max_leaves: A tree grows by splitting the leaf that gains most, up to this many leaves.
        max_depth: A further limit; 1 gives stumps.
        min_samples_leaf: The fewest rows in a leaf.
        l2: The penalty on the squares of the leaves' values.
        subsample: The share of the rows, drawn afresh, that each round learns from.
        max_bins: The most bins of a numeric predictor, up to 255.
        loss: By default "squared", "logistic" or "multinomial", to suit the response.
        quantile: The quantile that `loss="quantile"` estimates.
        monotone: 1 or -1 for each predictor with which the answer may only rise or only fall.
            A classifier's answer is the probability of its last class.
        validation: A share of the rows to hold out, a table, or an `(X, y)` pair.
        patience: Stop after this many rounds without a better validation loss, and keep the best.
    """
    threads = given.threads
    prepared = prepare(formula, data, given.implied_task, given.weights)
    schema, training = prepared.schema, prepared.training
    settings = settings_for(given, schema, prepared.n_rows)
    _checks.memory(
        prepared.n_rows * schema.n_classes * _SCORE_BYTES, "a score for each row and class"
    )
    held_out = None
    if (fraction := given.validation_fraction) is not None:
        training, held_out = hold_out(training, fraction, [settings.drawn_seed, 0])
        require_held_out(held_out.table.n_rows, prepared.n_rows, fraction)
    elif given.validation is not None:
        held_out = read_validation(schema, given.validation)
    with progress_bar(given.progress, settings.n_trees, "tree") as report:
        engine = _core.fit_boost(training, held_out, settings.for_engine(schema), threads, report)
    n_rows = training.table.n_rows
    return Boosting(
        FittedBoosting(engine, schema, settings, n_rows, prepared.n_dropped, n_jobs=given.n_jobs)
    )


def settings_for(given: BoostSettings, schema: Schema, n_rows: int) -> BoostSettings:
    """Resolves the settings, and refuses a fit that could not stop or would not fit in memory."""
    if given.patience is not None and given.validation is None:
        raise ValueError("patience needs rows to watch; pass validation=, such as validation=0.2")
    settings = given.resolved(schema)
    depth = min(_checks.limit("max_depth", settings.max_depth), 32)
    leaves = min(settings.max_leaves or n_rows, 2**depth, n_rows // settings.min_samples_leaf)
    # With patience, n_trees is only a ceiling.
    nodes = 1 if settings.patience else max(1, 2 * leaves - 1)
    outputs = schema.n_classes if settings.loss == "multinomial" else 1
    n_trees = settings.n_trees
    _checks.memory(min(n_trees, 2**64) * outputs * nodes * _NODE_BYTES, f"n_trees={n_trees}")
    return settings


def read_validation(schema: Schema, validation: Any) -> Training:
    """A table's rows are weighted if it has the column that weights the training rows."""
    is_pair = isinstance(validation, tuple) and len(validation) == 2
    data, truth = validation if is_pair else (validation, None)
    with in_validation():
        source = schema.source(data)
        if truth is None and not (schema.response_is_named and schema.response.column in source):
            raise ValueError(
                f"it lacks the response {schema.response.column!r}; add it, or pass an (X, y) pair"
            )
        column = schema.weights_column
        weights = column if column is not None and column in source else None
        return prepare_again(schema, source, truth, weights, None).training


@contextmanager
def in_validation() -> Iterator[None]:
    """Says which table an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"in validation: {error}") from None


def hold_out(training: Training, fraction: float, seed: list[int]) -> tuple[Training, Training]:
    """Takes evenly from each class, and never a class's first row in the shuffle."""
    n_rows = training.table.n_rows
    order = np.random.default_rng(seed).permutation(n_rows)
    classes = training.response[order] if training.n_classes else np.zeros(n_rows)
    by_class = np.argsort(classes, kind="stable")
    is_due = np.diff(np.floor(np.arange(n_rows + 1) * fraction)) > 0
    is_first = np.diff(classes[by_class], prepend=-1) > 0
    is_held = np.zeros(n_rows, bool)
    is_held[order[by_class]] = is_due & ~is_first
    return training.take(~is_held), training.take(is_held)


def require_held_out(n_held: int, n_rows: int, fraction: float) -> None:
    if not n_held:
        raise ValueError(f"validation={fraction:g} holds out none of the {n_rows} rows; raise it")
