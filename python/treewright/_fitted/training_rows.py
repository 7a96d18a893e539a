"""A tree's training rows, read again from the data that it was grown on."""

from typing import Any, NamedTuple

import numpy as np

from treewright._data.training import Prepared, Training, prepare_again
from treewright._fitted.tree import FittedTree
from treewright._settings.single import MemberSettings


class RowArguments(NamedTuple):
    """What the fit was given apart from its table."""

    truth: Any
    weights: Any
    exposure: Any


def training_rows(tree: FittedTree, data: Any, beside: RowArguments, caller: str) -> Prepared:
    """A tree's training rows, as the engine got them."""
    if isinstance(tree.settings, MemberSettings):
        raise ValueError(f"{caller} needs a tree that was grown alone, not one from an ensemble")
    truth, weights, unusable = beside.truth, _weights(tree, beside.weights), tree.style.unusable
    prepared = prepare_again(tree.schema, data, truth, weights, unusable, exposure=beside.exposure)
    has_events = prepared.training.events is None or prepared.training.events.any()
    if has_events:
        prepared = prepared._replace(training=tree.settings.rows_for_engine(prepared.training))
    if not (has_events and _was_grown_on(tree, prepared.training)):
        raise ValueError(
            f"these are not the {tree.n_rows} rows that the tree was grown on, with their weights;"
            f" {caller} needs the training data (try_tree scores new data)"
        )
    return prepared


def _was_grown_on(tree: FittedTree, training: Training) -> bool:
    """Whether each leaf gets its own rows back, as far as its statistics tell."""
    engine, response = tree.engine, training.response
    if len(response) != tree.n_rows:
        return False
    weights = np.ones(len(response)) if training.weights is None else training.weights
    if tree.style.divides_rows:
        # Only the root holds whole rows.
        rests, leaves = np.zeros(len(response), np.uint32), {0: engine.node(0)}
    else:
        rests = engine.apply(training.table, tree.threads())
        nodes = map(engine.node, range(engine.n_nodes))
        leaves = {index: node for index, node in enumerate(nodes) if not node.children}

    def by_leaf(amounts: Any) -> Any:
        return np.bincount(rests, amounts, engine.n_nodes)[list(leaves)]

    if by_leaf(None).tolist() != [leaf.rows for leaf in leaves.values()]:
        return False
    if tree.settings.rescales_weights:
        return True
    if engine.node(0).counts:
        exposure = 1 if training.exposure is None else training.exposure
        found = np.column_stack([by_leaf(weights * response), by_leaf(weights * exposure)])
        return np.allclose(found, np.array([leaf.counts for leaf in leaves.values()]), 1e-6, 0)
    sums = [
        sum(code * weight for code, weight in leaf.class_weights)
        if training.n_classes
        else leaf.value * leaf.weight
        for leaf in leaves.values()
    ]
    slack = 1e-6 * by_leaf(weights * np.abs(response))
    return bool((np.abs(by_leaf(weights * response) - sums) <= slack).all())


def _weights(tree: FittedTree, given: Any) -> Any:
    if given is not None:
        return given
    if not tree.loose_weights:
        return tree.schema.weights_column
    if tree.training_cache.weights is None:
        raise ValueError("a saved tree does not keep its rows' weights; pass them as weights=")
    return tree.training_cache.weights
