"""Models from LightGBM answer as they do there."""

import io
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import treewright as tw
from export.systems import assert_same, each_system, in_sqlite_by_default
from imported.sources import assert_agrees, assert_is_ordinary, hard_rows, training
from treewright._import import trees
from treewright._import.lightgbm import _LOSSES

SMALL = {"num_leaves": 8, "min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}

pytestmark = pytest.mark.filterwarnings("ignore:column '")


def trained(x, y, fit=None, **settings):
    family = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier
    return family(**{"n_estimators": 8, "n_jobs": 1} | SMALL | settings).fit(x, y, **fit or {})


def assert_imports(estimator, x, data=None):
    fit = tw.from_lightgbm(estimator, data)
    assert_agrees(fit, estimator, hard_rows(fit, x, unseen=True), 1e-13)
    return fit


@pytest.mark.parametrize(("objective", "loss"), _LOSSES.items())
def test_each_objective(objective, loss):
    x, y = training(loss)
    fit = assert_imports(trained(x, y, objective=objective, alpha=0.3), x)
    assert fit.settings["loss"] == loss
    assert loss != "quantile" or fit.settings["quantile"] == 0.3


@pytest.mark.parametrize(
    "settings",
    [
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"sigmoid": 2.5},
        {"min_child_samples": 300},
    ],
    ids=str,
)
@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
@pytest.mark.slow
def test_settings_that_change_the_rules(settings, loss):
    x, y = training(loss)
    assert_imports(trained(x, y, **settings), x)


def test_nan_is_zero_where_training_had_no_gaps():
    x, y = training(gaps=0)
    assert_imports(trained(x, y), x)


def test_a_split_of_the_missing_from_the_rest():
    x, y = training()
    fit = assert_imports(trained(x, y + 9 * x.smooth.isna()), x)
    assert "is missing" in str(fit.trees[0])


def test_the_best_iteration_from_each_form(tmp_path):
    x, y = training()
    stop = [lightgbm.early_stopping(3, verbose=False)]
    rows = lightgbm.Dataset(x[:200], y[:200])
    booster = lightgbm.train(
        SMALL | {"learning_rate": 0.7, "num_threads": 1},
        rows,
        valid_sets=[rows.create_valid(x[200:], y[200:])],
        callbacks=stop,
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    booster.save_model(tmp_path / "model.txt")
    windows = io.BytesIO((tmp_path / "model.txt").read_bytes().replace(b"\n", b"\r\n"))
    for model in (booster, tmp_path / "model.txt", str(tmp_path / "model.txt"), windows):
        fit = tw.from_lightgbm(model)
        assert fit.n_trees == booster.best_iteration
        assert_allclose(fit.predict(x), booster.predict(x), 1e-13)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_codes_in_an_array():
    x, y = training()
    codes = x.assign(few=x.few.cat.codes, many=3 * x.many.cat.codes).to_numpy()
    estimator = trained(codes, y, {"categorical_feature": [2, 3]})
    codes[::5, 3], codes[1::5, 3], codes[2::5, 2] = 1, 500, np.nan
    assert_agrees(tw.from_lightgbm(estimator), estimator, codes, 1e-13)


def of_codes(top, rounds, start=None):
    x = np.arange(600.0).reshape(-1, 1) % top
    rows = lightgbm.Dataset(x, x[:, 0] % 3 * 10, categorical_feature=[0], free_raw_data=False)
    return lightgbm.train(SMALL | {"num_threads": 1}, rows, rounds, init_model=start)


@pytest.mark.slow
@each_system(without=[in_sqlite_by_default])
def test_a_fraction_of_a_code_is_dropped(system):
    codes = np.array([*np.arange(-2, 10, 0.5), np.nan, 1e30, -np.inf, np.inf])
    booster = of_codes(8, 4)
    fit = tw.from_lightgbm(booster)
    expected = booster.predict(codes[:, None])
    assert_allclose(fit.predict(codes[:, None]), expected, 1e-13)
    assert_allclose([fit.predict_one([code]) for code in codes.tolist()], expected, 1e-13)
    assert_same(system, fit, {"x0": codes})


def test_codes_that_only_an_earlier_table_had():
    booster, codes = of_codes(4, 3, start=of_codes(8, 5)), np.arange(9.0)[:, None]
    assert_allclose(tw.from_lightgbm(booster).predict(codes), booster.predict(codes), 1e-13)


def test_an_array_of_integers_is_rounded_to_single_precision():
    x = 1_700_000_000 + np.random.default_rng(0).integers(0, 20_000, (500, 1))
    booster = lightgbm.train(SMALL | {"num_threads": 1}, lightgbm.Dataset(x, np.sin(x[:, 0])), 9)
    fit, new = pickle.loads(pickle.dumps(tw.from_lightgbm(booster))), x.min() + np.c_[:20_000]
    assert (booster.predict(new) != booster.predict(new * 1.0)).any()
    for rows in (new, new * 1.0, pd.DataFrame(new, columns=["x0"])):
        assert_allclose(fit.predict(rows), booster.predict(rows), 0, 1e-13)


def test_numeric_labels_are_not_guessed_onto_a_column():
    count = np.arange(800)
    x = pd.DataFrame({"day": count % 7, "month": pd.Categorical(1 + count % 12, ordered=True)})
    estimator = trained(x, x.day % 2 * 10.0 + count % 12, {"categorical_feature": ["day"]})
    with pytest.raises(ValueError, match="which of its columns were pandas categories"):
        tw.from_lightgbm(estimator)
    assert_agrees(tw.from_lightgbm(estimator, x), estimator, x, 1e-13)


@pytest.mark.parametrize("labels", [[0, 1], [False, True]])
def test_a_category_of_two_numbers_or_truths(labels):
    x = pd.DataFrame({"flag": pd.Categorical(labels * 50)})
    estimator = trained(x, np.arange(100.0) % 2)
    assert_agrees(tw.from_lightgbm(estimator, x), estimator, x, 1e-13)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_only_an_array_of_codes_takes_its_labels_from_data():
    codes = pd.DataFrame({"town": np.arange(90) % 3})
    towns = pd.DataFrame({"town": pd.Categorical.from_codes(codes.town, ["c", "a", "b"])})
    of_frame, of_array = (
        trained(x, codes.town * 1.0, {"categorical_feature": [0]}) for x in (codes, codes.values)
    )
    assert_allclose(
        tw.from_lightgbm(of_array, towns).predict(towns), of_array.predict(codes.values)
    )
    with pytest.raises(ValueError, match="1 categorical columns, but the model was trained on 0"):
        tw.from_lightgbm(of_frame, towns)
    with pytest.raises(ValueError, match="only by their order"):
        tw.from_lightgbm(of_array, towns.astype(str))


def test_a_tweedie_power_of_one_is_poisson():
    x, y = training("tweedie")
    fit = assert_imports(trained(x, y, objective="tweedie", tweedie_variance_power=1), x)
    assert fit.settings["loss"] == "poisson"


def test_ordered_categories_and_names_with_spaces():
    x, y = training()
    x = x.assign(few=x.few.cat.as_ordered())
    assert_imports(trained(x, y), x)
    x = x.assign(**{"is high": (x.smooth > 0) * 1.0})[["smooth", "is high", "few", "many"]]
    estimator = trained(x, y)
    with pytest.raises(ValueError, match="which of its columns were pandas categories"):
        tw.from_lightgbm(estimator)
    assert_imports(estimator, x, x.head(0))
    with pytest.raises(ValueError, match="'many' where the model has 'smooth'"):
        tw.from_lightgbm(estimator, x[x.columns[::-1]])


def test_it_explains_saves_and_exports(tmp_path):
    x, y = training()
    estimator = trained(x, y)
    fit = tw.from_lightgbm(estimator)
    assert fit.n_rows == len(x)
    theirs = estimator.predict(x, pred_contrib=True)
    assert_allclose(fit.explain(x).values, theirs[:, :-1], atol=1e-12)
    gains = estimator.booster_.feature_importance("gain")
    assert_allclose([fit.importance()[name] for name in x], gains, 1e-5)
    assert_is_ordinary(fit, "LightGBM", tmp_path)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"reg_sqrt": True}, "reg_sqrt"),
        ({"objective": "mape"}, "'mape'"),
        ({"objective": lambda truth, scores: (scores - truth, np.ones(len(truth)))}, "'custom'"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_name(settings, name):
    with pytest.raises(ValueError, match=name):
        tw.from_lightgbm(trained(*training(), **settings))


def test_trees_that_zeros_would_multiply_too_far(monkeypatch):
    monkeypatch.setattr(trees, "MAX_ADDED_NODES", 3)
    with pytest.raises(ValueError, match="with zero_as_missing"):
        tw.from_lightgbm(trained(*training(), zero_as_missing=True))


def test_what_is_no_model():
    text = trained(*training()).booster_.model_to_string()
    damaged = [text[:size] for size in (0, 100, len(text) // 2, len(text) - 200)]
    for each in [*damaged, text.replace("left_child=", "left_child=0 ")]:
        with pytest.raises(ValueError, match="not a whole LightGBM model"):
            tw.from_lightgbm(io.BytesIO(each.encode()))
    with pytest.raises(TypeError, match="not DataFrame"):
        tw.from_lightgbm(pd.DataFrame())
