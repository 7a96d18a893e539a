"""Quinlan's classification trees, with one branch for each level of a factor."""

from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Coded
from treewright._data.training import Prepared, Task, prepare
from treewright._models.base import Fit
from treewright._models.tree import Tree


def c45(
    formula: Any,
    data: Any,
    *,
    confidence: float = 0.25,
    min_samples_leaf: int = 2,
    prune: bool = True,
    task: Task | None = None,
    weights: Any = None,
    n_jobs: int | None = None,
) -> Tree:
    """Grows a classification tree by C4.5 (release 8) from `(formula, data)` or `(X, y)`.

    At least two branches of a split must have `min_samples_leaf` rows. A lower `confidence` prunes
    harder. A row that lacks a split's predictor goes down every branch as a fraction.
    """
    level = _checks.real("confidence", confidence, above=0, most=0.5)
    least_rows = _checks.limit("min_samples_leaf", min_samples_leaf, 1)
    pruning = (level, -NormalDist().inv_cdf(level)) if _checks.flag("prune", prune) else None
    settings = {"confidence": level, "min_samples_leaf": least_rows, "prune": bool(prune)}
    prepared = prepare(formula, data, task, weights)

    def grow(threads: int) -> _core.Tree:
        return _core.quinlan.c45(prepared.training, least_rows, pruning, threads)

    return _fit("c45", settings, prepared, grow, n_jobs)


def id3(
    formula: Any,
    data: Any,
    *,
    max_depth: int | None = None,
    task: Task | None = None,
    weights: Any = None,
    n_jobs: int | None = None,
) -> Tree:
    """Grows a classification tree on factors by ID3 from `(formula, data)` or `(X, y)`.

    Each node splits on the factor that gains the most information, until none gains any. A row
    that lacks a split's predictor goes down every branch as a fraction.
    """
    settings = {"max_depth": _checks.optional_limit("max_depth", max_depth)}
    prepared = _as_factors(prepare(formula, data, task, weights))

    def grow(threads: int) -> _core.Tree:
        return _core.quinlan.id3(prepared.training, _checks.limit("max_depth", max_depth), threads)

    return _fit("id3", settings, prepared, grow, n_jobs)


def _as_factors(prepared: Prepared) -> Prepared:
    """ID3 has no thresholds, so an ordered factor too gets a branch for each level."""
    schema, training = prepared.schema, prepared.training
    for variable in schema.predictors:
        if not variable.has_levels:
            raise ValueError(
                f"id3 splits only on factors, and {variable.name!r} is not one; use c45, or write"
                f" factor({variable.column}) in the formula"
            )
    schema = replace(schema, predictors=tuple(replace(v, kind="factor") for v in schema.predictors))
    columns = [
        np.nan_to_num(column, nan=-1).astype(np.int32) if levels is None else column
        for column, levels in zip(training.table.columns, training.table.levels, strict=True)
    ]
    table = Coded(columns, schema.levels, training.table.n_rows)
    return prepared._replace(schema=schema, training=training._replace(table=table))


def _fit(
    learner: str,
    settings: dict[str, Any],
    prepared: Prepared,
    grow: Callable[[int], _core.Tree],
    n_jobs: int | None,
) -> Tree:
    schema, training, threads = prepared.schema, prepared.training, _checks.threads(n_jobs)
    if not schema.n_classes:
        raise ValueError(
            f"{learner} is for classification, but {schema.response.name!r} is taken as numeric;"
            " pass task='classification' if its values are classes, or use cart"
        )
    try:
        engine = grow(threads)
    except ValueError as error:
        widest = max(schema.predictors, key=lambda v: len(v.levels) * (v.kind == "factor"))
        raise ValueError(
            f"{error}; {widest.name!r} has {len(widest.levels):,} levels, so leave it out, or use"
            " cart, which groups levels"
        ) from None
    fit = Fit.of(learner, settings, prepared)
    # The leaves' own errors count fractions, but a row is predicted as a whole.
    is_wrong = engine.predict(training.table, threads) != training.response
    mistakes = is_wrong if training.weights is None else training.weights[is_wrong]
    fit.facts["misclassified"] = float(mistakes.sum())
    return Tree(engine, schema, fit, n_jobs)
