"""Quinlan's classification trees, with one branch for each level of a factor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Coded
from treewright._data.training import Prepared, prepare
from treewright._fitted.tree import FittedTree
from treewright._learners.signature import learner
from treewright._models.tree import Tree
from treewright._settings.quinlan import C45Settings, Id3Settings
from treewright._settings.single import SingleTreeSettings
from treewright._statistics.frequencies import observation_weight


@learner(C45Settings)
def c45(formula: Any, data: Any, given: C45Settings) -> Tree:
    """Grows a classification tree by C4.5 (release 8) from `(formula, data)` or `(X, y)`.

    At least two branches of a split must have `min_samples_leaf` rows. A lower `confidence` prunes
    harder. A row that lacks a split's predictor goes down every branch as a fraction.
    """
    pruning = (given.confidence, -NormalDist().inv_cdf(given.confidence)) if given.prune else None
    prepared = prepare(formula, data, given.task, given.weights, threads=given.threads)
    unit = observation_weight(prepared.training.weights)
    grow = partial(_core.fit_c45, prepared.training, unit, given.min_samples_leaf, pruning)
    return _fit(given, prepared, grow)


@learner(Id3Settings)
def id3(formula: Any, data: Any, given: Id3Settings) -> Tree:
    """Grows a classification tree on factors by ID3 from `(formula, data)` or `(X, y)`.

    Each node splits on the factor that gains the most information, until none gains any. A row
    that lacks a split's predictor goes down every branch as a fraction.
    """
    prepared = prepare(formula, data, given.task, given.weights, threads=given.threads)
    given.check_response(prepared.schema)
    prepared = _as_factors(prepared)
    max_depth = _checks.limit("max_depth", given.max_depth)
    return _fit(given, prepared, partial(_core.fit_id3, prepared.training, max_depth))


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


def _fit(given: SingleTreeSettings, prepared: Prepared, grow: Callable[[int], _core.Tree]) -> Tree:
    schema, training, threads = prepared.schema, prepared.training, given.threads
    given.check_response(schema)
    if not schema.n_classes:
        raise ValueError(
            f"{given.learner} is for classification, but {schema.response.name!r} is taken as"
            " numeric; pass task='classification' if its values are classes, or use cart"
        )
    try:
        engine = grow(threads)
    except ValueError as error:
        widest = max(schema.predictors, key=lambda v: len(v.levels) * (v.kind == "factor"))
        raise ValueError(
            f"{error}; {widest.name!r} has {len(widest.levels):,} levels, so leave it out, or use"
            " cart, which groups levels"
        ) from None
    # The leaves' own errors count fractions, but a row is predicted as a whole.
    is_wrong = engine.predict(training.table, threads) != training.response
    mistakes = is_wrong if training.weights is None else training.weights[is_wrong]
    tree = FittedTree.grown(engine, given.resolved(prepared.schema), prepared, given.n_jobs)
    return Tree(replace(tree, misclassified=float(mistakes.sum())))
