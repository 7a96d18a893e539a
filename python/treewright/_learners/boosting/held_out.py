"""The rows that a boosted fit is judged on: a validation table, a fraction, or folds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright._data.schema import Schema
from treewright._data.training import Training, prepare_again
from treewright._learners.boosting.exposure import as_rates
from treewright._learners.boosting.sample import strata_of
from treewright._statistics.concordance import concordance

# The positions of the rows to learn from, and of those to judge on.
Fold: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint32]]


def read_validation(schema: Schema, validation: Any, is_weighted: bool) -> Training:
    """A table, `(X, y)`, `(X, y, weights)` or `(X, y, weights, exposure)`."""
    with in_validation():
        if isinstance(validation, list) and validation and isinstance(validation[0], tuple):
            raise TypeError("give one (X, y) pair, not a list of them")
        if isinstance(validation, list) and validation and np.ndim(validation[0]) == 2:
            raise TypeError("give (X, y) as a tuple, not as a list")
        is_parts = isinstance(validation, tuple) and len(validation) in (2, 3, 4)
        parts = validation if is_parts else (validation,)
        data, truth, weights, exposure = (*parts, None, None, None)[:4]
        source = schema.source(data)
        if truth is None and not (schema.response_is_named and schema.response.column in source):
            raise ValueError(
                f"it lacks the response {schema.response.column!r}; add it, or pass an (X, y) pair"
            )
        if (
            weights is None
            and schema.weights_column is not None
            and schema.weights_column in source
        ):
            weights = schema.weights_column
        require_weights(is_weighted, weights is not None)
        if exposure is None and schema.exposure is not None and schema.exposure_column is None:
            raise ValueError("these rows need their exposure too; pass (X, y, weights, exposure)")
        rows = prepare_again(schema, source, truth, weights, None, exposure=exposure).training
        require_comparable(rows)
        return as_rates(rows)


def is_comparable(rows: Training, chosen: Any = slice(None)) -> bool:
    """Whether the rows can tell one survival model from another. Other responses always can."""
    if rows.events is None:
        return True
    times = rows.response[chosen]
    return concordance(times, rows.events[chosen], np.zeros(len(times))) >= 0


def require_comparable(rows: Training, chosen: Any = slice(None)) -> None:
    if not is_comparable(rows, chosen):
        raise ValueError("the held-out rows need an event that another of them outlasts")


def require_weights(is_weighted: bool, has_weights: bool) -> None:
    """A weighted fit that is judged on unweighted rows stops at the wrong round."""
    if is_weighted and not has_weights:
        raise ValueError(
            "the training rows have weights, so these rows need theirs: add the column of weights,"
            " or pass (X, y, weights), with ones if the rows should count alike"
        )


@contextmanager
def in_validation() -> Iterator[None]:
    """Says which table an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"in validation: {error}") from None


def hold_out(training: Training, fraction: float, seed: list[int]) -> tuple[Training, Training]:
    is_held = draw_held_out(training, fraction, seed)
    return training.take(~is_held), training.take(is_held)


def draw_held_out(training: Training, fraction: float, seed: list[int]) -> NDArray[np.bool_]:
    """Takes evenly from each class, or from the events and the rest, but never all of one."""
    n_rows = training.table.n_rows
    order = np.random.default_rng(seed).permutation(n_rows)
    is_number = not training.n_classes and training.events is None
    classes = np.zeros(n_rows) if is_number else strata_of(training)[order]
    by_class = np.argsort(classes, kind="stable")
    is_due = np.diff(np.floor(np.arange(n_rows + 1) * fraction)) > 0
    is_first = np.diff(classes[by_class], prepend=-1) > 0
    is_held = np.zeros(n_rows, bool)
    is_held[order[by_class]] = is_due & ~is_first
    require_comparable(training, is_held)
    return is_held


def require_held_out(n_held: int, n_rows: int, fraction: float) -> None:
    if not n_held:
        raise ValueError(f"validation={fraction:g} holds out none of the {n_rows} rows; raise it")


def stratified_folds(training: Training, count: int, seed: int) -> list[Fold]:
    """Each run of `count` rows, in order of event and response, is dealt at random to the folds.

    A row that alone has its class, or alone is not zero, is never held out: without it there would
    be nothing to learn it from.
    """
    response, rng = training.response, np.random.default_rng([seed, 1])
    shuffled = rng.permutation(len(response))
    groups = strata_of(training)
    keys = [response] if training.events is None else [response, groups]
    order = shuffled[np.lexsort([key[shuffled] for key in keys])]
    runs = np.tile(np.arange(count), (-(-len(response) // count), 1))
    fold_of_row = np.empty(len(response), np.intp)
    # A class of two or more must reach two folds, which a random deal of each run would not ensure.
    fold_of_row[order] = (runs if training.n_classes else rng.permuted(runs, axis=1)).ravel()[
        : len(order)
    ]
    fold_of_row[np.bincount(groups)[groups] == 1] = -1
    return [
        as_fold(fold_of_row == fold)
        for fold in range(count)
        if 0 < (fold_of_row == fold).sum() < len(order)
        and is_comparable(training, fold_of_row == fold)
    ]


def as_fold(is_held: NDArray[np.bool_]) -> Fold:
    return np.flatnonzero(~is_held).astype(np.uint32), np.flatnonzero(is_held).astype(np.uint32)
