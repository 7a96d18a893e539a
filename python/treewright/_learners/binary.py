"""The step that `tree` and `cart` share: from prepared rows to a `Tree`."""

from dataclasses import replace

from treewright._data.training import Prepared
from treewright._fitted import lifetimes
from treewright._fitted.tree import FittedTree
from treewright._learners.chance_splits import warn_of_chance
from treewright._models.tree import Tree
from treewright._settings.single import BinaryTreeSettings


def grow(given: BinaryTreeSettings, prepared: Prepared, kept_by_cart: int = 0) -> Tree:
    schema, training = prepared.schema, prepared.training
    settings = given.resolved(schema)
    engine, leaf_order = settings.for_engine().grow(
        settings.rows_for_engine(training), given.threads
    )
    reports_residuals = settings.style.reports_residuals and not schema.n_classes
    order = leaf_order if reports_residuals else None
    tree = FittedTree.grown(engine, settings, prepared, given.n_jobs, order)
    times = None if training.events is None else lifetimes.pack(engine, training, given.threads)
    if times or kept_by_cart:
        tree = replace(tree, lifetimes=times, kept_by_cart=kept_by_cart)
    warn_of_chance(tree, training)
    return Tree(tree)
