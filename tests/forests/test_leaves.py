"""`nodes` and `apply` of ensembles, and the columns that a forest reads."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import treewright as tw


@pytest.mark.parametrize("learner", [tw.forest, tw.boost])
@pytest.mark.parametrize("response", ["body_mass_g", "species"])
def test_nodes_and_apply_are_those_of_the_trees(learner, response):
    data = tw.datasets.penguins()
    fit = learner(f"{response} ~ .", data, n_trees=4, seed=1)
    leaves, nodes = fit.apply(data), pd.DataFrame(fit.nodes())
    assert leaves.dtype == np.int64
    assert leaves.T.tolist() == [tree.apply(data).tolist() for tree in fit.trees]
    for index, tree in enumerate(fit.trees):
        own = nodes[nodes.tree == index]
        assert list(own.condition) == [node.condition for node in tree.nodes()]
        assert set(leaves[:, index]) <= set(own.number[own.is_leaf])
    assert fit.apply(pd.DataFrame(data)[:0]).shape == (0, len(fit.trees))


def test_apply_numbers_the_leaves_of_very_deep_trees():
    x = np.arange(200.0)[:, None]
    fit = tw.bagging(x, x[:, 0] % 2, n_trees=2, min_samples_leaf=1, replace=False, seed=1)
    assert fit.trees[0].depth > 63
    assert fit.apply(x).T.tolist() == [tree.apply(x).tolist() for tree in fit.trees]


@pytest.mark.parametrize("rows", [1, 100, 700])
def test_a_forest_that_reads_few_columns_answers_as_its_trees(rows):
    x = sparse.random(700, 300, 0.2, format="csr", random_state=1)
    y = x[:, [7, 250]].toarray() @ [3, -2]
    fit = tw.forest(x, y, n_trees=5, max_depth=3, seed=1)
    some, dense = x[:rows], x[:rows].toarray()
    expected = np.mean([tree.predict(dense) for tree in fit.trees], axis=0)
    for table in (some, dense):
        np.testing.assert_allclose(fit.predict(table), expected, atol=1e-12)
        np.testing.assert_allclose(list(fit.staged_predict(table))[-1], expected, atol=1e-12)
    assert (fit.predict_quantiles(some, [0.3]) == fit.predict_quantiles(dense, [0.3])).all()
