"""The validation table of a boosted fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.training import Training, prepare_again
from treewright._learners.boosting.exposure import as_rates
from treewright._statistics.concordance import concordance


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
        if (
            exposure is None
            and schema.kind is ResponseKind.RATES
            and schema.exposure_column is None
        ):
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
