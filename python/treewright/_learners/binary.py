"""The step that `tree` and `cart` share: from prepared rows to a `Tree`."""

import numpy as np

from treewright._data.training import Prepared
from treewright._fitted.settings.single import BinaryTreeSettings
from treewright._fitted.tree import FittedTree, TrainingCache
from treewright._models.tree import Tree


def grow(given: BinaryTreeSettings, prepared: Prepared) -> Tree:
    schema, training = prepared.schema, prepared.training
    settings = given.resolved(schema)
    engine, leaf_order = settings.for_engine().grow(training, given.threads)
    has_loose_weights = training.weights is not None and schema.weights_column is None
    reports_residuals = settings.style.reports_residuals and not schema.n_classes
    training_cache = TrainingCache(
        training.response[leaf_order] if reports_residuals else None,
        np.array(prepared.given_weights) if has_loose_weights else None,
    )
    facts = {"loose_weights": has_loose_weights}
    return Tree(
        FittedTree(
            engine,
            schema,
            settings,
            prepared.n_rows,
            prepared.n_dropped,
            facts,
            given.n_jobs,
            training_cache,
        )
    )
