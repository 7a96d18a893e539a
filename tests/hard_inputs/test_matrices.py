"""Sparse matrices and narrow arrays give the models and answers of the same table in float64."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import treewright as tw
from learners import each_learner, outputs
from treewright._data.training import prepare


def mostly_zero(rows=300, columns=8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(-4, 9, (rows, columns)) * (rng.random((rows, columns)) < 0.25)
    x[:, -1] = 0
    score = x[:, 0] - x[:, 1] + (x[:, 2] > 0) * 3 + rng.normal(size=rows)
    return x.astype(float), score


def in_halves(x):
    """A CSR matrix with every cell as two entries, zeros too, and each row's in reverse."""
    rows, columns = x.shape
    indices = np.tile(np.arange(columns)[::-1], 2 * rows)
    data = np.tile(x[:, ::-1] / 2, 2).ravel()
    return sparse.csr_array((data, indices, np.arange(rows + 1) * 2 * columns), x.shape)


def with_wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


def named(x):
    return {f"x{at}": column for at, column in enumerate(x.T)}


FORMS = {
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": lambda x: in_halves(x).tocoo(),
    "lil": sparse.lil_matrix,
    "repeats": in_halves,
    "repeats in float32": lambda x: in_halves(x.astype("f4")),
    "repeats by column": lambda x: in_halves(x.T).T,
    "sparse int8": lambda x: sparse.csr_array(x.astype("i1")),
    "csr, wide indices": lambda x: with_wide_indices(sparse.csr_array(x)),
    "csc, wide indices": lambda x: with_wide_indices(sparse.csc_array(x)),
    "pandas sparse": lambda x: pd.DataFrame(named(x)).astype(pd.SparseDtype(float, 0)),
    "float32": lambda x: x.astype("f4"),
    "float32 by column": lambda x: np.asfortranarray(x, "f4"),
    "float16": lambda x: x.astype("f2"),
    "big-endian": lambda x: x.astype(">f4"),
    "int64": lambda x: x.astype("i8"),
    "int8 backwards": lambda x: x[::-1, ::-1].astype("i1")[::-1, ::-1],
    "pandas float32": lambda x: pd.DataFrame(x.astype("f4"), columns=list(named(x))),
    "pandas mixed": lambda x: pd.DataFrame(named(x)).astype({"x0": "f4", "x1": "i4"}),
    "polars float32": lambda x: pl.DataFrame(named(x.astype("f4"))),
    "arrow float32": lambda x: pa.table(named(x.astype("f4"))),
}


@pytest.mark.slow
@each_learner("numbers")
def test_every_form_gives_the_same_model_and_answers(learner):
    x, score = mostly_zero()
    for y in [score > 0, score][: 1 + learner.has("regression")]:
        expected = outputs(model := learner.fit(x, y), x)
        for name, form in FORMS.items():
            assert np.array_equal(outputs(learner.fit(form(x), y), x), expected), name
            for rows in (0, 1, 20, len(x)):
                assert np.array_equal(outputs(model, form(x[:rows])), expected[:rows]), name


@each_learner("numbers", "weights")
def test_a_sparse_matrix_may_have_gaps_and_lose_rows(learner):
    x, score = mostly_zero()
    x[::13, 0], x[5::40, 1] = np.nan, np.inf
    y, weights = np.where(score > 0, "a", "b").astype(object), np.arange(len(x)) % 3
    y[7::50] = None
    model = learner.fit(x, y, weights=weights)
    for name in ("csr", "csc", "pandas sparse"):
        other = learner.fit(given := FORMS[name](x), y, weights=weights)
        assert other.n_dropped == model.n_dropped
        assert np.array_equal(other.predict_proba(given), model.predict_proba(x))


def test_very_sparse_columns_give_the_same_forest():
    x = sparse.random_array((3000, 40), density=0.01, rng=0, format="csr")
    y = x[:, :20].sum(axis=1) > 0.2
    fits = [tw.forest(each, y, n_trees=3, seed=1) for each in (x, x.toarray())]
    assert np.array_equal(fits[0].predict_proba(x), fits[1].predict_proba(x.toarray()))


def test_sparse_booleans_are_zeros_and_ones():
    x, score = mostly_zero()
    flags = sparse.csr_array(x > 0)
    expected = tw.cart((x > 0) * 1.0, score).predict((x > 0) * 1.0)
    for model in (tw.cart(flags, score), tw.cart(x > 0, score)):
        assert np.allclose(model.predict(flags), expected)
        assert np.allclose(model.predict(x > 0), expected)


def test_a_formula_names_the_columns_of_a_sparse_matrix():
    x, formula = np.abs(mostly_zero()[0]), "x0 ~ x1 + sqrt(x2) + factor(x3)"
    assert str(tw.cart(formula, sparse.csr_array(x), cp=0)) == str(tw.cart(formula, x, cp=0))


def test_the_given_matrix_is_left_as_it_was():
    x, score = mostly_zero()
    for matrix in (in_halves(x), in_halves(x.T).T):
        before = matrix.indices.copy(), matrix.data.copy()
        tw.cart(matrix, score).predict(matrix)
        assert all(map(np.array_equal, before, (matrix.indices, matrix.data)))


@pytest.mark.parametrize("name", ["csr", "pandas sparse", "float32", "pandas mixed"])
def test_coded_columns_read_as_float64_after_a_take_and_a_pickle(name):
    x, score = mostly_zero()
    training = prepare(FORMS[name](x), score, None, None).training.take(score > 0)
    columns = pickle.loads(pickle.dumps(training)).table.columns
    assert {column.dtype for column in columns} == {np.dtype(float)}
    assert np.array_equal(np.column_stack(list(columns)), x[score > 0])


def test_unusable_matrices_are_refused():
    x, score = mostly_zero()
    model = tw.cart(x, score)
    with pytest.raises(ValueError, match="has 7 columns, but the model reads 8"):
        model.predict(sparse.csr_array(x[:, 1:]))
    with pytest.raises(TypeError, match="must be 2-D and real"):
        model.predict(sparse.csr_array(x * 1j))
    broken = sparse.csr_array(x)
    broken.indices[3] = 8
    with pytest.raises(ValueError, match="beyond its shape"):
        model.predict(broken)
    huge = np.array([[0, 2**60], [0, 2**60 + 1]])
    for form in (huge, sparse.csr_array(huge)):
        with pytest.raises(ValueError, match="'x1' has values too close"):
            tw.cart(form, [0.0, 1.0])


@pytest.mark.parametrize("name", ["float32", "float32 by column", "pandas float32", "int64", "csr"])
def test_python_makes_no_copy_in_float64(name):
    x, score = mostly_zero(4000, 200)
    given = FORMS[name](x * (x > 7))
    tracemalloc.start()
    tw.cart(given, score, max_depth=2).predict(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
