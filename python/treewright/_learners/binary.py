"""The step that `tree` and `cart` share: from prepared rows to a `Tree`."""

from typing import Any

from treewright._data.training import Prepared
from treewright._fitted import lifetimes
from treewright._fitted.tree import FittedTree
from treewright._learners.chance_splits import warn_of_chance
from treewright._models.tree import Tree
from treewright._settings.single import BinaryTreeSettings


def grow(given: BinaryTreeSettings, prepared: Prepared, **facts: Any) -> Tree:
    schema, training = prepared.schema, prepared.training
    settings = given.resolved(schema)
    engine, leaf_order = settings.for_engine().grow(
        settings.rows_for_engine(training), given.threads
    )
    if training.events is not None:
        facts["lifetimes"] = lifetimes.pack(engine, training, given.threads)
    reports_residuals = settings.style.reports_residuals and not schema.n_classes
    tree = FittedTree.grown(
        engine, given, prepared, facts, leaf_order if reports_residuals else None
    )
    warn_of_chance(tree, training.weights)
    return Tree(tree)
