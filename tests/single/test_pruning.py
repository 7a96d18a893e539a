"""Pruning against a search over all subtrees."""

from itertools import pairwise, product

import numpy as np
import pytest

import treewright as tw
from tables import mixed


def all_subtrees(nodes, number=1):
    """The leaves of every subtree."""
    yield (number,)
    if not nodes[number].is_leaf:
        sides = (all_subtrees(nodes, 2 * number + side) for side in (0, 1))
        yield from (left + right for left, right in product(*sides))


def leaf_numbers(fit):
    return tuple(node.number for node in fit.nodes() if node.is_leaf)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("classes", "cost"), [(0, "deviance"), (3, "deviance"), (3, "misclass")])
def test_pruning_finds_the_smallest_cheapest_subtree(classes, cost, seed):
    fit = tw.tree("y ~ .", mixed(70, seed, classes), mincut=3, mindev=0)
    nodes = {node.number: node for node in fit.nodes()}
    costs = {
        number: node.deviance if cost == "deviance" else node.n * (1 - max(node.probabilities))
        for number, node in nodes.items()
    }
    subtrees = {leaves: sum(map(costs.get, leaves)) for leaves in all_subtrees(nodes)}
    assert len(subtrees) > 20

    path = fit.prune_path(cost)
    links = [step.alpha for step in path]
    for alpha in [*links, *(sum(pair) / 2 for pair in pairwise(links)), 2 * links[-1]]:
        prices = {leaves: total + alpha * len(leaves) for leaves, total in subtrees.items()}
        least = min(prices.values()) + 1e-9
        expected = min((leaves for leaves in prices if prices[leaves] <= least), key=len)
        assert leaf_numbers(fit.prune(alpha=alpha, cost=cost)) == expected
        assert leaf_numbers(fit.prune(cp=alpha / costs[1], cost=cost)) == expected
    for step in path:
        pruned = leaf_numbers(fit.prune(leaves=step.leaves, cost=cost))
        assert (len(pruned), subtrees[pruned]) == (step.leaves, pytest.approx(step.cost))


def test_a_size_off_the_path_gives_the_next_larger_tree():
    fit = tw.tree("y ~ .", mixed(300, 0, 2), mindev=0)
    sizes = [step.leaves for step in fit.prune_path()]
    assert len(sizes) < fit.n_leaves
    for wanted in range(1, fit.n_leaves + 3):
        expected = min((size for size in sizes if size >= wanted), default=fit.n_leaves)
        assert fit.prune(leaves=wanted).n_leaves == expected


def test_snip_makes_leaves_and_leaves_the_tree_alone():
    iris = tw.datasets.iris()
    fit = tw.tree("Species ~ .", iris)
    snipped = fit.snip(7, 12)
    assert (leaf_numbers(snipped), fit.n_leaves) == ((2, 12, 13, 7), 6)
    assert np.unique(snipped.apply(iris)).tolist() == [2, 7, 12, 13]
    assert snipped.summary().misclassified == tw.try_tree(snipped, iris).misclassified
    with pytest.raises(ValueError, match="no node 4"):
        fit.snip(4)


def test_prune_needs_exactly_one_size():
    fit = tw.tree("y ~ .", mixed(60, 0))
    for arguments in ({}, {"leaves": 2, "cp": 0.1}):
        with pytest.raises(TypeError, match="exactly one"):
            fit.prune(**arguments)
    with pytest.raises(ValueError, match="is for classification"):
        fit.prune(leaves=2, cost="misclass")
