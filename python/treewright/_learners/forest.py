"""Random forests and bagging."""

from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.training import Prepared, prepare
from treewright._fitted.forest import FittedForest
from treewright._fitted.settings.forest import BaggingSettings, ForestSettings
from treewright._learners.signature import learner
from treewright._models.forest import Forest
from treewright._progress import progress_bar

# Low estimates, so that nothing that could fit is refused.
BYTES_PER_TREE = 300
_BYTES_PER_REGRESSION_LEAF = 50


@learner(ForestSettings)
def forest(formula: Any, data: Any, given: ForestSettings) -> Forest:
    """Grows a random forest from `(formula, data)` or `(X, y)`.

    Each tree draws `sample_fraction` of the rows, with or without replacement, and each split tries
    `max_features` of the p predictors: by default ⌊√p⌋ for classes and ⌊p/3⌋ for regression.
    `criterion` is as for `cart`.
    """
    return _grow(given, prepare(formula, data, given.task, given.weights))


@learner(BaggingSettings)
def bagging(formula: Any, data: Any, given: BaggingSettings) -> Forest:
    """Grows bagged trees: a `forest` that tries every predictor at every split."""
    return _grow(given, prepare(formula, data, given.task, given.weights))


def _grow(given: BaggingSettings, prepared: Prepared) -> Forest:
    schema, threads = prepared.schema, given.threads
    settings, n_trees = given.resolved(schema), given.n_trees
    _checks.memory(
        n_trees * _tree_bytes(settings, prepared), f"n_trees={n_trees} on {prepared.n_rows} rows"
    )
    with progress_bar(given.progress, n_trees, "tree") as report:
        engine = _core.Forest.grow(prepared.training, settings.for_engine(schema), threads, report)
    return as_model(engine, settings, prepared, given.n_jobs)


def as_model(
    engine: _core.Forest, settings: BaggingSettings, prepared: Prepared, n_jobs: int | None
) -> Forest:
    unused = np.flatnonzero(~prepared.kept).tolist()
    facts = {"unused_rows": unused} if unused else {}
    return Forest(
        FittedForest(
            engine, prepared.schema, settings, prepared.n_rows, prepared.n_dropped, facts, n_jobs
        )
    )


def _tree_bytes(settings: BaggingSettings, prepared: Prepared) -> int:
    """The least that one tree takes: a mark for each row, and for regression its leaves."""
    table, response = prepared.training.table, prepared.training.response
    n_bytes = BYTES_PER_TREE + table.n_rows // 8
    if not prepared.schema.n_classes:
        # Leaves stop at equal responses, so only distinct ones count.
        sample = response[:: 1 + table.n_rows // 1000]
        drawn = 0.6 * settings.sample_fraction * table.n_rows
        leaves = drawn * len(set(sample.tolist())) / len(sample) / (2 * settings.min_samples_leaf)
        n_bytes += int(
            _BYTES_PER_REGRESSION_LEAF * min(leaves, 2 ** min(settings.max_depth or 64, 64))
        )
    return n_bytes
