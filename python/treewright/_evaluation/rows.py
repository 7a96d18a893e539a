"""The rows on which a model is judged, and its answers for them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from treewright._data.outcome import Outcome
from treewright._data.schema import Coded, Schema
from treewright._data.training import usable_rows
from treewright._data.values import Floats, Level, Mask, recode
from treewright._data.weights import weights_to_judge_by
from treewright._evaluation.metrics import Truth
from treewright._evaluation.survival import Curves, as_times
from treewright._fitted.record import Fitted

# Probabilities are asked for in blocks of this many cells, as there may be thousands of classes.
_BLOCK_CELLS = 1 << 24


class Observed(NamedTuple):
    """What the rows that have a response and a weight above zero are known to hold."""

    truth: Truth
    # The model's classes, and then those that it never saw.
    labels: list[Level]
    # Times the exposure, if there is one; the truth is then a rate.
    weights: Floats
    # The sum of the weights as they were given, if any were.
    total_weight: float | None
    # Which rows of the data these are.
    kept: Mask
    n_dropped: int


class Answers(NamedTuple):
    """Each is computed only when it is asked for."""

    predictions: Callable[[], Floats]
    # Blocks of rows, in order.
    probabilities: Callable[[], Iterable[Floats]]
    curves: Curves | None = None


def rows_to_score(
    schema: Schema, data: Any, truth: Any, weights: Any, exposure: Any = None
) -> tuple[Coded, Observed]:
    source = schema.source(data)
    if source is not data:
        beside = (*schema.outcome_columns, schema.weights_column, truth, weights, exposure)
        source.load([*schema.columns, *(x for x in beside if isinstance(x, str) and x in source)])
    outcome = schema.read_outcome(source, truth, exposure)
    observed = observe(schema, outcome, weights_to_judge_by(schema, source, weights))
    table = schema.code(source)
    return table if observed.kept.all() else table.take(observed.kept), observed


def observe(schema: Schema, outcome: Outcome, weights: Floats | None) -> Observed:
    kept, n_dropped = usable_rows(outcome, weights)
    if not kept.any():
        raise ValueError(f"there is no row with a response ({schema.response.name!r}) to score")
    outcome = outcome if kept.all() else outcome.take(kept)
    response, exposure, events = schema.code_outcome(outcome)
    truth: Truth = response if events is None else as_times(response, events)
    labels = list(schema.response.levels)
    if labels and truth.min() < 0:
        given = outcome.values.as_labels()
        labels += [given.levels[code] for code in np.unique(given.codes[truth < 0]).tolist()]
        positions = {label: code for code, label in enumerate(labels)}
        truth = recode(given.codes, [positions.get(level, -1) for level in given.levels])
    amounts = np.ones(len(truth)) if weights is None else weights[kept]
    total_weight = None if weights is None else float(amounts.sum())
    if exposure is not None:
        truth, amounts = truth / exposure, amounts * exposure
    return Observed(truth, labels, amounts, total_weight, kept, n_dropped)


def answers_of(model: Fitted, table: Coded, threads: int) -> Answers:
    step = max(1, _BLOCK_CELLS // max(1, model.schema.n_classes))

    def blocks() -> Iterator[Floats]:
        for start in range(0, table.n_rows, step):
            yield model.engine.predict_proba(table.take(slice(start, start + step)), threads)

    predictions = cache(lambda: model.engine.predict(table, threads))
    probabilities = blocks if table.n_rows > step else cache(lambda: list(blocks()))
    curves = lru_cache(1)(lambda times: model.predict_survival(table, np.array(times), threads))
    return Answers(predictions, probabilities, curves)
