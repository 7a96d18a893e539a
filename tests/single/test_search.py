"""Every split of a grown tree is the best that brute force finds, and every leaf has none."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from brute_force import arrays, best_gains, gain, impurity, left_sides, rows_by_node
from tables import mixed

SEEDS = range(4)


def random_weights(seed, rows):
    return np.random.default_rng(seed).uniform(0.2, 5, rows) if seed % 2 else None


def check_tree(fit, data, weights, criterion, min_leaf, may_stop):
    """`may_stop(node, best_gain, rows)` tells whether a leaf is allowed to be one."""
    x, y = arrays(data)
    weights = np.ones(len(y)) if weights is None else weights
    nodes = {node.number: (node, rows) for node, rows in rows_by_node(fit, data)}
    noise = 1e-9 * impurity(y, weights, criterion.replace("gain_ratio", "entropy"))
    for node, rows in nodes.values():
        assert node.n == rows.sum()
        own = {name: column[rows] for name, column in x.items()}
        gains = best_gains(own, y[rows], weights[rows], criterion, min_leaf)
        best = max(gains.values())
        if node.is_leaf:
            assert may_stop(node, best - noise, rows)
            continue
        known = rows & ~data[node.predictor].isna().to_numpy()
        left = nodes[2 * node.number][1][known]
        assert gain(y[known], weights[known], left, criterion) == pytest.approx(best, abs=noise)
        assert node.predictor == next(name for name in x if gains[name] >= best - noise)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_tree_is_greedy_on_deviance(classes, seed):
    data, weights = mixed(120, seed, classes), random_weights(seed, 120)
    fit = tw.tree("y ~ .", data, mincut=1, minsize=2, mindev=0.004, weights=weights)
    least_gain = 0.004 * fit.nodes()[0].deviance / (2 if classes else 1)
    criterion = "entropy" if classes else "squared_error"
    assert fit.n_leaves > 8
    check_tree(fit, data, weights, criterion, 1, lambda _, best, __: best <= least_gain)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_size_limits_count_rows(classes, seed):
    data = mixed(600, seed, classes)[["smooth", "tied", "y"]].round({"smooth": 2})
    weights = random_weights(seed, 600)
    fit = tw.tree("y ~ .", data, mincut=25, minsize=70, mindev=0, weights=weights)
    criterion = "entropy" if classes else "squared_error"
    assert min(node.n for node in fit.nodes()) >= 25
    check_tree(fit, data, weights, criterion, 25, lambda node, best, _: node.n < 70 or best <= 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("criterion", "classes"),
    [
        ("squared_error", 0),
        *((name, classes) for name in ("gini", "entropy", "misclass") for classes in (2, 3)),
        ("gain_ratio", 3),
    ],
)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_cart_measures_gain_on_the_rows_that_have_the_predictor(gaps, criterion, classes, seed):
    data, weights = mixed(100, seed, classes, gaps), random_weights(seed, 100)
    limits = {"cp": 0, "min_samples_split": 12, "min_samples_leaf": 1}
    fit = tw.cart("y ~ .", data, criterion=criterion, weights=weights, **limits)
    assert fit.n_leaves > 1
    (x, y), row_weights = arrays(data), np.ones(100) if weights is None else weights

    def may_be_pruned(column, rows, best):
        """Even at cp=0, pruning removes a best split that corrects no mistake."""
        known = rows & ~pd.isna(column)
        gain_of = partial(gain, y[known], row_weights[known])
        sides = [left for left in left_sides(column[known]) if gain_of(left, criterion) >= best]
        # Where surrogates place some rows, those may make up for what the others correct.
        has_gaps = (known != rows).any()
        return any(has_gaps or gain_of(left, "misclass") < 1e-9 for left in sides)

    def may_stop(node, best, rows):
        if node.n < 12 or best <= 0:
            return True
        return classes > 0 and any(may_be_pruned(column, rows, best) for column in x.values())

    check_tree(fit, data, weights, criterion, 1, may_stop)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_large_root_is_split_as_brute_force_splits_it(classes):
    """Large enough for the parallel search, and for blocks of rows to be passed over."""
    rng = np.random.default_rng(classes)
    x = {f"x{j}": rng.integers(0, 4 * j + 2, 30_000).astype(float) for j in range(8)}
    y = rng.integers(0, 2, 30_000) if classes else rng.normal(size=30_000)
    criterion = "entropy" if classes else "squared_error"
    fit = tw.cart(x, y.astype(bool) if classes else y, criterion=criterion, cp=0, max_depth=8)
    gains = best_gains(x, y, np.ones(len(y)), criterion, 7)
    assert fit.nodes()[0].gain == pytest.approx(max(gains.values()))


def test_ties_go_to_the_first_predictor_and_the_lowest_threshold():
    x = np.repeat([1.0, 2, 3], 10)
    data = {"a": x, "b": 10 * x, "y": np.repeat([0.1, 0.7, 0.1], 10)}
    roots = [tw.tree(formula, data).nodes()[0] for formula in ("y ~ a + b", "y ~ b + a")]
    assert [(root.predictor, root.threshold) for root in roots] == [("a", 1.5), ("b", 15)]
