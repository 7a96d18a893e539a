"""The step that `tree` and `cart` share: from prepared rows to a `Tree`."""

from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.training import Prepared
from treewright._models.base import Fit
from treewright._models.tree import Recollection, Tree

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio", "misclass")


def grow(learner: str, settings: dict[str, Any], prepared: Prepared, n_jobs: int | None) -> Tree:
    schema, training = prepared.schema, prepared.training
    engine, leaf_order = _core.Learner(learner, settings).grow(training, _checks.threads(n_jobs))
    has_loose_weights = training.weights is not None and schema.weights_column is None
    fit = Fit.of(learner, settings, prepared)
    fit.facts["loose_weights"] = has_loose_weights
    reports_residuals = learner == "tree" and not schema.n_classes
    recollection = Recollection(
        training.response[leaf_order] if reports_residuals else None,
        np.array(prepared.given_weights) if has_loose_weights else None,
    )
    return Tree(engine, schema, fit, n_jobs, recollection)


def check_criterion(criterion: str | None, n_classes: int) -> str:
    if n_classes:
        return _checks.choice("criterion", criterion or "gini", CLASS_CRITERIA)
    return _checks.choice(
        "criterion for regression", criterion or "squared_error", ["squared_error"]
    )
