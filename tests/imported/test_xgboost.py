"""Models from XGBoost answer as they do there, to its single precision."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse

import treewright as tw
from export.systems import around, assert_same, each_system, in_sqlite_by_default
from imported.sources import (
    XGBOOST_KEEPS_LABELS,
    assert_agrees,
    assert_is_ordinary,
    hard_rows,
    training,
)
from treewright._import.xgboost import _LOSSES, _greatest_below

SMALL = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
PRECISION = 3e-6


def trained(x, y, fit=None, **settings):
    if y.dtype.kind == "f":
        return xgboost.XGBRegressor(**SMALL | settings).fit(x, y, **fit or {})
    return xgboost.XGBClassifier(**SMALL | settings).fit(x, pd.factorize(y)[0])


def assert_imports(estimator, x):
    fit = tw.from_xgboost(estimator)
    assert_agrees(fit, estimator, hard_rows(fit, x, unseen=False), PRECISION)
    return fit


@pytest.mark.parametrize(("objective", "loss"), _LOSSES.items())
def test_each_objective(objective, loss):
    x, y = training(loss)
    settings = {"quantile_alpha": 0.3} if loss == "quantile" else {}
    fit = assert_imports(trained(x, y, objective=objective, **settings), x)
    assert fit.settings["loss"] == loss
    assert loss != "quantile" or fit.settings["quantile"] == 0.3


@pytest.mark.parametrize(
    "settings",
    [
        {"base_score": 0.2},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.6},
        {"max_cat_to_onehot": 10},
        {"gamma": 1e9, "base_score": 0.2},
    ],
    ids=str,
)
@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
@pytest.mark.slow
def test_settings_that_change_the_rules(settings, loss):
    x, y = training(loss)
    assert_imports(trained(x, y, **settings), x)


@pytest.mark.parametrize("missing", [0.0, -1.0, 1.0])
def test_a_number_that_stands_for_missing(missing):
    x, y = training()
    estimator = trained(x, y, missing=missing)
    fit = tw.from_xgboost(estimator)
    rows = hard_rows(fit, x, unseen=False)
    # XGBoost compares `missing` with a category's code in the batch, so those must be as they were.
    for name in ("few", "many"):
        rows[name] = rows[name].cat.reorder_categories(x[name].cat.categories)
    assert_agrees(fit, estimator, rows, PRECISION)


def test_pruned_trees():
    x, y = training()
    x = x[["smooth", "tied"]]
    assert_imports(trained(x, y, tree_method="exact", gamma=8, enable_categorical=False), x)


def test_thresholds_in_single_precision():
    limits = np.finfo(np.float32)
    singles = np.float32([0, 1, 3, 0.1, limits.smallest_subnormal, limits.max, np.inf])
    singles = np.concatenate([singles, -singles[:-1], np.nextafter(singles, np.float32(0))])
    for threshold, edge in zip(singles, _greatest_below(singles), strict=True):
        with np.errstate(over="ignore"):
            assert (around([edge]).astype(np.float32) < threshold).tolist() == [True, True, False]


@pytest.mark.parametrize("ending", ["json", "ubj"])
def test_the_best_iteration_from_each_form(tmp_path, ending):
    x, y = training()
    watch = {"eval_set": [(x[200:], y[200:])], "verbose": False}
    estimator = trained(x[:200], y[:200], watch, n_estimators=50, early_stopping_rounds=3)
    booster, path = estimator.get_booster(), tmp_path / f"model.{ending}"
    estimator.save_model(path)
    for model in (estimator, path):
        fit = tw.from_xgboost(model)
        assert fit.n_trees == estimator.best_iteration + 1 < booster.num_boosted_rounds()
        assert_agrees(fit, estimator, hard_rows(fit, x, unseen=False), PRECISION)
    booster.save_model(path)
    for model in (booster, path):
        assert_allclose(tw.from_xgboost(model).predict(x), booster.inplace_predict(x), 0, PRECISION)


@pytest.mark.parametrize("dtype", ["int64", "uint8", *["uint16", "uint32"] * XGBOOST_KEEPS_LABELS])
@pytest.mark.parametrize("form", ["json", "ubj"])
def test_categories_that_are_numbers(dtype, form):
    x, y = training()
    labels = np.array([np.iinfo(dtype).max, 10, 20], dtype)
    x = x.assign(few=x.few.cat.rename_categories(labels))
    estimator = trained(x, y)
    fit = tw.from_xgboost(io.BytesIO(estimator.get_booster().save_raw(form)))
    assert_agrees(fit, estimator, x, PRECISION)


@pytest.mark.slow
@each_system(without=[in_sqlite_by_default])
@pytest.mark.parametrize("missing", [np.nan, -1.0, 99.0])
def test_codes_in_an_array(system, missing):
    x = np.arange(600.0).reshape(-1, 1) % 8
    y = x[:, 0] % 3 * 10
    estimator = trained(np.where(x == 5, missing, x), y, feature_types=["c"], missing=missing)
    with pytest.raises(ValueError, match="does not keep the categories of 'x0'"):
        tw.from_xgboost(estimator)
    fit = tw.from_xgboost(estimator, x[:0])
    codes = np.array([*np.arange(0, 10, 0.5), -1, -2, 50, 99, 1e9, np.nan])
    assert_agrees(fit, estimator, codes[:, None], PRECISION)
    assert_same(system, fit, {"x0": codes})


def test_labels_beyond_ascii_are_read_or_checked():
    towns = ["Zürich", "Bern", "Genève", "Aarau"]
    x = pd.DataFrame({"town": pd.Categorical(towns * 50, towns)})
    estimator = trained(x, np.arange(200.0) % 4)
    assert_agrees(tw.from_xgboost(estimator, x), estimator, x, PRECISION)
    for data, cause in [
        (None, "does not keep the categories of 'town'"),
        (x.astype(str), "only by their order"),
        (x.astype(str).astype("category"), "in their order"),
    ]:
        if not XGBOOST_KEEPS_LABELS:
            with pytest.raises(ValueError, match=cause):
                tw.from_xgboost(estimator, data)
        else:
            assert_agrees(tw.from_xgboost(estimator, data), estimator, x, PRECISION)


@pytest.mark.parametrize("base_score", [1e-9, 0.9999, 1 - 1e-7])
def test_a_logistic_base_score_near_either_end(base_score):
    x, y = training("logistic")
    estimator = trained(x, y, base_score=base_score, learning_rate=0.001)
    scores = estimator.predict(x, output_margin=True)
    assert_allclose(tw.from_xgboost(estimator).predict_scores(x), scores, 0, 2e-5)


def test_it_explains_saves_and_exports(tmp_path):
    x, y = training()
    booster = trained(x, y).get_booster()
    fit = tw.from_xgboost(booster)
    theirs = booster.predict(xgboost.DMatrix(x, enable_categorical=True), pred_contribs=True)
    assert_allclose(fit.explain(x).values, theirs[:, :-1], atol=PRECISION)
    assert fit.importance() == pytest.approx(booster.get_score(importance_type="total_gain"), 1e-5)
    assert_is_ordinary(fit, "XGBoost", tmp_path)


@pytest.mark.filterwarnings("ignore:(?s).*are not used")
@pytest.mark.parametrize(
    ("loss", "settings", "name"),
    [
        ("squared", {"booster": "gblinear"}, "gblinear"),
        ("poisson", {"objective": "reg:squaredlogerror"}, "reg:squaredlogerror"),
        ("squared", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "2 targets"),
        ("multinomial", {"multi_strategy": "multi_output_tree"}, "multi_output_tree"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_name(loss, settings, name):
    x, y = training(loss)
    with pytest.raises(ValueError, match=name):
        tw.from_xgboost(trained(x[["smooth"]], y, **settings))


def test_what_is_no_model():
    booster = trained(*training()).get_booster()
    for saved in map(booster.save_raw, ("json", "ubj")):
        for size in (0, 1, 100, len(saved) // 2, len(saved) - 1):
            with pytest.raises(ValueError, match=r"not (an|a whole) XGBoost model"):
                tw.from_xgboost(io.BytesIO(saved[:size]))
    with pytest.raises(TypeError, match="not dict"):
        tw.from_xgboost({})


def test_a_cell_that_a_sparse_matrix_lacks_is_missing():
    x = sparse.random_array((300, 6), density=0.4, rng=0, format="csr")
    x.data[::9] = 0
    theirs = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(x, x.sum(axis=1))
    fit = pickle.loads(pickle.dumps(tw.from_xgboost(theirs)))
    assert not np.allclose(theirs.predict(x), theirs.predict(x.toarray()), atol=0.01)
    for rows in (x, x.toarray(), x.astype(np.float32), x[:1]):
        assert_allclose(fit.predict(rows), theirs.predict(rows), atol=1e-5)
    assert np.isnan(fit.onnx_inputs(x)["x0"]).sum() == 300 - x[:, [0]].nnz
    explained = fit.explain(x.tocsc())
    assert_allclose(explained.base + explained.values.sum(axis=1), fit.predict(x))
