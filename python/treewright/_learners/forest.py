"""Random forests and bagging."""

import math
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.training import Prepared, Task, prepare
from treewright._learners.binary import check_criterion
from treewright._models.base import Fit
from treewright._models.forest import Forest
from treewright._progress import progress_bar

# Low estimates, so that nothing that could fit is refused.
_BYTES_PER_TREE = 300
_BYTES_PER_REGRESSION_LEAF = 50


def forest(
    formula: Any,
    data: Any,
    *,
    n_trees: int = 500,
    max_features: int | None = None,
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
    criterion: str | None = None,
    sample_fraction: float = 1.0,
    replace: bool = True,
    task: Task | None = None,
    weights: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Forest:
    """Grows a random forest from `(formula, data)` or `(X, y)`.

    Each tree draws `sample_fraction` of the rows, with or without replacement, and each split tries
    `max_features` of the p predictors: by default ⌊√p⌋ for classes and ⌊p/3⌋ for regression.
    `criterion` is as for `cart`.
    """
    prepared = prepare(formula, data, task, weights)
    settings = forest_settings(
        prepared.schema,
        n_trees=n_trees,
        max_features=max_features,
        min_samples_leaf=min_samples_leaf,
        max_depth=max_depth,
        criterion=criterion,
        sample_fraction=sample_fraction,
        replace=replace,
        seed=seed,
    )
    return _grow("forest", settings, prepared, n_jobs, progress)


def bagging(
    formula: Any,
    data: Any,
    *,
    n_trees: int = 500,
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
    criterion: str | None = None,
    sample_fraction: float = 1.0,
    replace: bool = True,
    task: Task | None = None,
    weights: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Forest:
    """Grows bagged trees: a `forest` that tries every predictor at every split."""
    prepared = prepare(formula, data, task, weights)
    settings = forest_settings(
        prepared.schema,
        n_trees=n_trees,
        max_features=len(prepared.schema.predictors),
        min_samples_leaf=min_samples_leaf,
        max_depth=max_depth,
        criterion=criterion,
        sample_fraction=sample_fraction,
        replace=replace,
        seed=seed,
    )
    return _grow("bagging", settings, prepared, n_jobs, progress)


def forest_settings(schema: Schema, **given: Any) -> dict[str, Any]:
    """Checks the keywords of `forest`, and fills in those that depend on the data."""
    width, max_features = len(schema.predictors), given["max_features"]
    if max_features is None:
        max_features = max(1, math.isqrt(width) if schema.n_classes else width // 3)
    return {
        "n_trees": _checks.whole("n_trees", given["n_trees"], 1),
        "max_features": _checks.whole("max_features", max_features, 1, width),
        "min_samples_leaf": _checks.limit("min_samples_leaf", given["min_samples_leaf"], 1),
        "max_depth": _checks.optional_limit("max_depth", given["max_depth"]),
        "criterion": check_criterion(given["criterion"], schema.n_classes),
        "sample_fraction": _checks.real(
            "sample_fraction", given["sample_fraction"], above=0, most=1
        ),
        "replace": _checks.flag("replace", given["replace"]),
        "seed": _checks.seed(given["seed"]),
    }


def _grow(
    learner: str,
    settings: dict[str, Any],
    prepared: Prepared,
    n_jobs: int | None,
    progress: bool | None,
) -> Forest:
    n_trees, n_rows = settings["n_trees"], prepared.training.table.n_rows
    _checks.memory(n_trees * _tree_bytes(settings, prepared), f"n_trees={n_trees} on {n_rows} rows")
    threads = _checks.threads(n_jobs)
    with progress_bar(progress, n_trees, "tree") as report:
        engine = _core.Forest.grow(prepared.training, settings, threads, report)
    return Forest(engine, prepared.schema, forest_fit(learner, settings, prepared), n_jobs)


def forest_fit(learner: str, settings: dict[str, Any], prepared: Prepared) -> Fit:
    fit = Fit.of(learner, settings, prepared)
    if not prepared.kept.all():
        fit.facts["unused_rows"] = np.flatnonzero(~prepared.kept).tolist()
    return fit


def _tree_bytes(settings: dict[str, Any], prepared: Prepared) -> int:
    """The least that one tree takes: a mark for each row, and for regression its leaves."""
    table, response = prepared.training.table, prepared.training.response
    n_bytes = _BYTES_PER_TREE + table.n_rows // 8
    if not prepared.schema.n_classes:
        # Leaves stop at equal responses, so only distinct ones count.
        sample = response[:: 1 + table.n_rows // 1000]
        drawn = 0.6 * settings["sample_fraction"] * table.n_rows
        leaves = (
            drawn * len(set(sample.tolist())) / len(sample) / (2 * settings["min_samples_leaf"])
        )
        n_bytes += int(
            _BYTES_PER_REGRESSION_LEAF * min(leaves, 2 ** min(settings["max_depth"] or 64, 64))
        )
    return n_bytes
