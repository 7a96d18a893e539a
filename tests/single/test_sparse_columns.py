"""Columns that are mostly one value have their own search and walk, which must change nothing.

rust/tests/methods.rs holds the search to the others.
"""

import numpy as np
import pytest
from scipy import sparse

import treewright as tw

ROWS = 600
FULL = {"min_samples_split": 2, "cp": 0, "max_depth": None}
LEARNERS = {
    "cart, entropy": (tw.cart, {**FULL, "min_samples_leaf": 2, "criterion": "entropy"}),
    "cart": (tw.cart, {**FULL, "min_samples_leaf": 1}),
    "cart, larger leaves": (tw.cart, {**FULL, "min_samples_leaf": 4}),
    "cart, best first": (tw.cart, {**FULL, "max_leaves": 30}),
    "forest": (tw.forest, {"n_trees": 4, "min_samples_leaf": 1, "max_features": 2, "seed": 1}),
    "bagging": (tw.forest, {"n_trees": 4, "min_samples_leaf": 3, "max_features": 16, "seed": 1}),
}


def mixed_columns(rng):
    """Six sparse columns, with values on either side of the common one and gaps, and two dense."""
    shape = (ROWS, 6)
    others = np.column_stack([rng.integers(-3, 4, (ROWS, 3)), rng.normal(size=(ROWS, 3))])
    others[:, 0], others[:, 5] = 1, -np.abs(others[:, 5])
    others[:, [2, 4]] = np.where(rng.random((ROWS, 2)) < 0.3, np.nan, others[:, [2, 4]])
    x = np.where(rng.random(shape) < 0.09, others, 0) + np.array([0, 5, 0, -2, 0, 0])
    # One column follows another, so as to be its surrogate.
    x[:, 3] = np.where(x[:, 4] > 0, rng.normal(size=ROWS), -2)
    dense = np.column_stack([rng.integers(0, 3, ROWS), rng.normal(size=ROWS).round(1)])
    dense[rng.random(dense.shape) < 0.05] = np.nan
    return np.column_stack([dense[:, 0], x, dense[:, 1]])


def padded(x):
    """With so many columns of zeros that a sparse matrix is predicted row by row."""
    return np.column_stack([x, np.zeros((len(x), 150))])


def untidy(matrix, rng):
    """The same CSR matrix, with each entry in two halves, and each row's in a random order."""
    rows = np.repeat(np.arange(matrix.shape[0]), 2 * np.diff(matrix.indptr))
    order = np.lexsort([rng.random(len(rows)), rows])
    halves, columns = np.repeat(matrix.data / 2, 2)[order], np.repeat(matrix.indices, 2)[order]
    return sparse.csr_array((halves, columns, 2 * matrix.indptr), matrix.shape)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, n) for name in LEARNERS for n in (0, 2, 4) if n or "entropy" not in name],
)
def test_a_sparse_matrix_fits_and_predicts_as_its_dense_form(name, classes, is_weighted):
    rng = np.random.default_rng(classes + is_weighted)
    x, new = mixed_columns(rng), mixed_columns(rng)
    y = np.nan_to_num(x, nan=2) @ [0.3, 2, 1, -1, 1, 2, 2, 0.3] + rng.normal(size=ROWS) / 2
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y).astype(str)
    weights = rng.uniform(0.5, 2, ROWS) if is_weighted else None
    new[rng.random(new.shape) < 0.1] = np.nan
    (learner, settings), rows = LEARNERS[name], padded(np.vstack([x, new]))

    def answers(form):
        model = learner(form(padded(x)), y, weights=weights, **settings)
        shares = np.asarray(model.predict_proba(form(rows))) if classes else None
        return np.asarray(model.predict(form(rows))), shares

    expected = answers(np.asarray)
    for form in (sparse.csr_array, lambda dense: untidy(sparse.csr_array(dense), rng)):
        np.testing.assert_equal(answers(form), expected)


@pytest.mark.parametrize("column", [-1, 158])
def test_a_sparse_row_with_a_column_beyond_the_matrix_is_refused(column):
    rng = np.random.default_rng(0)
    x = sparse.csr_array(padded(mixed_columns(rng)))
    model = tw.cart(x, rng.normal(size=ROWS))
    x.indices[-1] = column
    with pytest.raises(ValueError, match="beyond its shape"):
        model.predict(x)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cart", "forest"])
def test_a_table_too_large_to_be_dense_is_fitted(name):
    rows, columns = 200_000, 100_000
    word = np.arange(rows) % columns
    y = word < 2
    word[y] = 0
    x = sparse.csr_array((np.ones(rows), (np.arange(rows), word)), (rows, columns))
    if name == "cart":
        model = tw.cart(x, y, min_samples_leaf=1)
    else:
        model = tw.forest(x, y, n_trees=3, min_samples_leaf=1, max_features=columns, seed=0)
    assert list(model.predict(x[:4])) == [True, True, False, False]
