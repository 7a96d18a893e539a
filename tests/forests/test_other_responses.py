"""What every model can do, for forests on counts and on survival times."""

import io
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from export.systems import in_duckdb, in_onnx
from forests.test_counts import claims
from forests.test_survival import FORMULA, lifetimes


@pytest.fixture(scope="module", params=["counts", "survival"])
def case(request):
    if request.param == "counts":
        formula, data, keywords = "n ~ .", claims(300)[0], {"exposure": "years"}
    else:
        formula, data, keywords = FORMULA, lifetimes(300, gaps=True)[0], {}
    return tw.forest(formula, data, n_trees=6, seed=1, **keywords), formula, data


def test_saving_pickling_and_the_settings_repeat_it(case):
    fit, formula, data = case
    fit.save(file := io.BytesIO())
    copies = [tw.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(fit))]
    for again in [*copies, tw.forest(formula, data, **fit.settings)]:
        assert_array_equal(again.predict(data), fit.predict(data))
        assert str(again) == str(fit)
        if fit.task == "survival":
            assert_array_equal(again.predict_survival(data, 1), fit.predict_survival(data, 1))


def test_shap_values_add_up_to_the_answer(case):
    fit, _, data = case
    found = fit.explain(data)
    assert_allclose(found.values.sum(axis=1) + found.base, fit.predict(data), atol=1e-12)


@pytest.mark.slow
def test_exports_give_the_answer(case):
    fit, _, data = case
    rows = pl.from_pandas(data[["x", "z", "kind"]])
    assert in_duckdb(fit, rows) == fit.predict(rows).tolist()
    assert_allclose(in_onnx(fit, rows), fit.predict(rows), rtol=1e-12)


def test_the_members_are_regression_trees_of_the_answer(case):
    fit, _, data = case
    rest = fit.predict(data) - np.mean([tree.predict(data) for tree in fit.trees], axis=0)
    assert_allclose(rest, data.n.sum() / data.years.sum() / 301 if "n" in data else 0, atol=1e-12)
    assert fit.trees[0].task == "regression"
    assert "root" in str(fit.trees[0])


@pytest.mark.slow
def test_the_plot_ends_at_the_error_of_a_trial(case):
    fit, _, data = case
    ax, trial = fit.plot(data), tw.try_tree(fit, data)
    expected = 1 - trial.concordance if fit.task == "survival" else trial.loss
    ends = [line.get_ydata()[-1] for line in ax.lines]
    assert ends == pytest.approx([fit.oob_error, expected])
    assert ax.get_ylabel() == fit.summary().measure
