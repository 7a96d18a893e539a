"""CART with surrogate splits, as R's `rpart` grows it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from treewright import _checks
from treewright._data.schema import Schema
from treewright._data.training import Task, prepare
from treewright._learners.binary import check_criterion, grow
from treewright._models.tree import Tree

# Beyond this, one class's rows would vanish in the rounding of another's.
MOST_IMBALANCE = 1e12


def cart(
    formula: Any,
    data: Any,
    *,
    criterion: str | None = None,
    cp: float = 0.01,
    min_samples_split: int = 20,
    min_samples_leaf: int = 7,
    max_depth: int | None = 30,
    max_leaves: int | None = None,
    min_impurity_decrease: float = 0,
    priors: Any = None,
    loss: Any = None,
    task: Task | None = None,
    weights: Any = None,
    n_jobs: int | None = None,
) -> Tree:
    """Grows a CART tree from `(formula, data)` or `(X, y)`, keeping rows with missing values.

    `criterion` is "gini" (the default for classes), "entropy", "gain_ratio", "misclass" or
    "squared_error". Splits are kept only if they cut the risk by `cp` times the root's per leaf.
    `max_leaves` grows the best splits first. `priors` gives each class's share, and `loss[i][j]`
    the cost of answering class j when the truth is class i; both follow the order of `classes`,
    or are mappings by label.
    """
    limits = {
        "cp": _checks.real("cp", cp, least=0),
        "min_samples_split": _checks.limit("min_samples_split", min_samples_split, 1),
        "min_samples_leaf": _checks.limit("min_samples_leaf", min_samples_leaf, 1),
        "max_depth": _checks.optional_limit("max_depth", max_depth),
        "max_leaves": _checks.optional_limit("max_leaves", max_leaves, 1),
        "min_impurity_decrease": _checks.real(
            "min_impurity_decrease", min_impurity_decrease, least=0
        ),
    }
    prepared = prepare(formula, data, task, weights, "empty")
    schema = prepared.schema
    if not schema.n_classes and (priors is not None or loss is not None):
        raise ValueError("priors and loss are for classes; pass task='classification'")
    settings = {
        "criterion": check_criterion(criterion, schema.n_classes),
        **limits,
        "priors": None if priors is None else check_priors(priors, schema),
        "loss": None if loss is None else check_loss(loss, schema),
    }
    return grow("cart", settings, prepared, n_jobs)


def check_priors(priors: Any, schema: Schema) -> list[float]:
    shares = _as_array("priors", _by_class("priors", priors, schema), schema, 1)
    if not (shares >= 1 / MOST_IMBALANCE).all() or abs(shares.sum() - 1) > 1e-6:
        raise ValueError(f"priors must be positive and sum to 1, not {shares.tolist()}")
    return [float(share) for share in shares / shares.sum()]


def check_loss(loss: Any, schema: Schema) -> list[list[float]]:
    loss = loss.to_dict("index") if is_pandas_dataframe(loss) else loss
    rows = _by_class("loss", loss, schema)
    if isinstance(loss, Mapping):
        rows = [
            _by_class("loss", {truth: 0, **row} if isinstance(row, Mapping) else row, schema)
            for truth, row in zip(schema.response.levels, rows, strict=True)
        ]
    costs = _as_array("loss", rows, schema, 2)
    stakes = costs.sum(axis=1)
    in_range = (stakes >= 1 / MOST_IMBALANCE) & (stakes <= MOST_IMBALANCE)
    if (costs < 0).any() or costs.diagonal().any() or not in_range.all():
        raise ValueError(
            "loss must have zeros on its diagonal, no negative entry, and in each row a total from"
            " 1e-12 to 1e12"
        )
    return [[float(cost) for cost in row] for row in costs]


def _by_class(name: str, given: Any, schema: Schema) -> Any:
    given = given.to_dict() if is_pandas_series(given) else given
    if not isinstance(given, Mapping):
        return given
    labels = schema.response.levels
    if set(given) != set(labels):
        raise ValueError(f"{name} must have the keys {list(labels)}, not {list(given)}")
    return [given[label] for label in labels]


def _as_array(name: str, given: Any, schema: Schema, dimensions: int) -> Any:
    shape = (schema.n_classes,) * dimensions
    try:
        array = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"{name} must be {' × '.join(map(str, shape))} finite numbers, for the classes"
            f" {list(schema.response.levels)}"
        )
    return array
