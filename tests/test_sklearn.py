"""The scikit-learn estimators."""

import datetime as dt
import enum
import inspect
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import treewright as tw
from tables import mixed
from treewright import sklearn as tws

BART = {"n_trees": 20, "n_draws": 30, "burn_in": 30, "thin": 1, "random_state": 1}
ESTIMATORS = {
    tws.TreeClassifier(): tw.cart,
    tws.TreeRegressor(): tw.cart,
    tws.C45Classifier(): tw.c45,
    tws.ForestClassifier(n_trees=15, min_samples_leaf=1, random_state=1): tw.forest,
    tws.ForestRegressor(n_trees=15, min_samples_leaf=1, random_state=1): tw.forest,
    tws.BoostingClassifier(n_trees=30, min_samples_leaf=5, random_state=1): tw.boost,
    tws.BoostingRegressor(n_trees=30, min_samples_leaf=5, random_state=1): tw.boost,
    tws.BartClassifier(**BART): tw.bart,
    tws.BartRegressor(**BART): tw.bart,
}


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda one: type(one).__name__)


def rows_for(estimator, rows=300):
    data = mixed(rows, 1, classes=2 * is_classifier(estimator), gaps=0.05)
    return data.drop(columns="y"), data.y


@pytest.mark.slow
@each(ESTIMATORS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(estimator):
    # RandomForest* and HistGradientBoosting* are exempt from this, and DecisionTree* from nothing.
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    exempt = dict.fromkeys(checks, "draws and bins count rows")
    exempt = exempt if ESTIMATORS[estimator] in (tw.forest, tw.boost) else {}
    if isinstance(estimator, tws.TreeClassifier | tws.ForestClassifier):
        exempt["check_class_weight_classifiers"] = "pure leaves; it sets min_weight_fraction_leaf"
    check_estimator(estimator, expected_failed_checks=exempt)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.slow
@each(ESTIMATORS)
def test_the_model_is_the_learners_own(estimator):
    X, y = rows_for(estimator)
    keywords = {key.replace("random_state", "seed"): x for key, x in estimator.get_params().items()}
    keywords.pop("class_weight", None)
    model = ESTIMATORS[estimator](X, y, **keywords)
    for table in (X, pl.from_pandas(X), pa.Table.from_pandas(X)):
        fitted = clone(estimator).fit(table, y)
        assert str(fitted.model_) == str(model)
        assert_array_equal(fitted.predict(table), model.predict(X))
        assert fitted.feature_names_in_.tolist() == list(X)
    scores = np.array([model.importance()[name] for name in X])
    assert_allclose(fitted.feature_importances_, scores / scores.sum())
    as_objects = clone(estimator).fit(X.to_numpy(), y)
    assert_array_equal(as_objects.predict(X.to_numpy().tolist()), model.predict(X))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert_array_equal(as_objects.predict(X), model.predict(X))


@each(ESTIMATORS)
def test_the_defaults_are_the_learners(estimator):
    learners = inspect.signature(ESTIMATORS[estimator]).parameters
    ours = type(estimator)().get_params()
    differing = {
        key
        for key in ours.keys() - {"random_state", "class_weight"}
        if ours[key] != learners[key].default
    }
    is_cart = ESTIMATORS[estimator] is tw.cart
    assert differing == ({"min_samples_split", "min_samples_leaf"} if is_cart else set())


@pytest.mark.slow
@each(ESTIMATORS)
def test_a_parallel_search_over_a_pipeline(estimator):
    X, y = rows_for(estimator)
    scale = make_column_transformer((StandardScaler(), ["smooth"]), remainder="passthrough")
    pipeline = Pipeline([("scale", scale.set_output(transform="pandas")), ("model", estimator)])
    knob, useless = ("k", 1e6) if hasattr(estimator, "k") else ("min_samples_leaf", 1000)
    grid = {f"model__{knob}": [useless, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {f"model__{knob}": 2}


@each(list(filter(is_classifier, ESTIMATORS)))
@pytest.mark.slow
def test_calibration(estimator):
    X, y = rows_for(estimator)
    calibrated = CalibratedClassifierCV(estimator, cv=3).fit(X[:200], y[:200])
    assert calibrated.score(X[200:], y[200:]) > 0.65


def test_a_class_without_weight_keeps_its_column():
    fitted = tws.TreeClassifier().fit([[0], [1], [2]], [10, 2, 7], sample_weight=[1, 1, 0])
    assert fitted.classes_.tolist() == [2, 7, 10]
    assert fitted.predict_proba([[0], [1]]).tolist() == [[0, 0, 1], [1, 0, 0]]


CLASSIFIERS = list(filter(is_classifier, ESTIMATORS))
STEP = np.arange(60.0).reshape(-1, 1)
Size = enum.Enum("Size", ["SMALL", "LARGE"])
DAYS = ["2021-01-01", "2020-01-01T05:00"]
LABELS = {
    "nanoseconds": np.array(DAYS, "datetime64[ns]"),
    "durations": np.array([10, 9], "timedelta64[D]"),
    "dates": np.array([dt.date(2021, 1, 1), dt.date(2020, 1, 1)]),
    "zoned": pd.Series(np.array(DAYS, "datetime64[s]")).dt.tz_localize("Asia/Tokyo").array,
    "periods": pd.period_range("2020-01", periods=2, freq="M").array,
    "bands": pd.cut([11, 6], [5, 10, 20]),
    "decimals": np.array([Decimal("0.35"), Decimal("0.1")]),
    "boxed_integers": np.array([10, 9], object),
    "boxed_booleans": np.array([True, False], object),
    "huge": np.array([2**63 + 1, 2**63], np.uint64),
    "digits": np.array(["10", "9"]),
    "enum": np.array(list(Size)),
}


@pytest.mark.parametrize("kind", LABELS)
@each(CLASSIFIERS)
@pytest.mark.slow
def test_labels_of_any_type(estimator, kind):
    y = LABELS[kind].take(np.arange(60) // 30)
    fitted = clone(estimator).fit(STEP, y)
    ends, probabilities = fitted.predict(STEP[[0, -1]]), fitted.predict_proba(STEP[[0, -1]])
    assert ends.dtype == np.asarray(y).dtype and list(ends) == list(np.asarray(LABELS[kind]))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(fitted.classes_[probabilities.argmax(axis=1)], ends)
    if "class_weight" in estimator.get_params():
        weighted = tws.TreeClassifier(class_weight={y[0]: 3}).fit(STEP * 0, y)
        assert weighted.predict(STEP[:1])[0] == y[0]
        assert weighted.predict_proba(STEP[:1]).max() == 0.75


@pytest.mark.parametrize(
    "y",
    [
        ["a", None, "b"],
        pd.array(["a", None, "b"]),
        np.array([DAYS[0], "NaT", DAYS[1]], "datetime64[s]"),
        np.ma.array([0, 1, 1], mask=[0, 1, 0]),
    ],
)
def test_a_missing_label_is_refused(y):
    with pytest.raises(ValueError, match="missing value"):
        tws.TreeClassifier().fit(STEP[:3], y)


@each(ESTIMATORS)
def test_a_failed_refit_changes_nothing(estimator):
    X, y = rows_for(estimator, 60)
    fitted, unfitted = clone(estimator).fit(X, y), clone(estimator)
    before = pickle.dumps([fitted, unfitted])
    for failing in (fitted, unfitted):
        with pytest.raises(ValueError, match="2 values for 60 rows"):
            failing.fit(STEP, [7, 8])
    assert pickle.dumps([fitted, unfitted]) == before


@pytest.mark.parametrize("levels", [["low", "mid", "high"], ["low", "unused", "mid", "high"]])
@pytest.mark.parametrize("keyword", ["priors", "loss"])
def test_priors_and_loss_follow_the_declared_order(keyword, levels):
    data = mixed(300, 1)
    X, y = data.drop(columns="y"), pd.qcut(data.y, 3, ["low", "mid", "high"])
    y, ranks = y.cat.set_categories(levels), np.arange(1, len(levels) + 1)
    costs = {"priors": ranks / ranks.sum(), "loss": abs(ranks[:, None] - ranks) * ranks[:, None]}
    settings = {keyword: costs[keyword], "min_samples_split": 20, "min_samples_leaf": 7}
    model = tw.cart(X, y, **settings)
    in_polars = pl.Series(y.tolist(), dtype=pl.Enum(levels))
    for column in (y, y.set_axis(y.index[::-1]), in_polars, pa.array(y)):
        fitted = tws.TreeClassifier(**settings).fit(X, column)
        assert fitted.classes_.tolist() == ["high", "low", "mid"]
        assert_array_equal(fitted.predict(X), model.predict(X))
        columns = [levels.index(label) for label in fitted.classes_]
        assert_array_equal(fitted.predict_proba(X), model.predict_proba(X)[:, columns])


FORMS = {
    "named_index": lambda X: pa.table(X.rename_axis("id")),
    "unnamed_index": pa.table,
    "lazy": lambda X: pl.from_pandas(X).lazy(),
    "duckdb": duckdb.from_df,
    "records": lambda X: X.to_records(index=False),
    "named_tuples": lambda X: list(X.itertuples(index=False)),
    "dicts": lambda X: X.to_dict("records"),
    "columns": lambda X: X.to_dict("list"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table(form):
    X, y = rows_for(tws.TreeRegressor())
    X = X[["smooth", "tied", "few"]].astype({"few": object}).set_axis(np.arange(300) ** 2)
    plain = tws.TreeRegressor().fit(X, y)
    fitted = tws.TreeRegressor().fit(FORMS[form](X), y)
    assert (fitted.n_features_in_, fitted.feature_names_in_.tolist()) == (3, list(X))
    for estimator, table in ((fitted, X), (fitted, FORMS[form](X)), (plain, FORMS[form](X))):
        assert_array_equal(estimator.predict(table), plain.predict(X))


@each(ESTIMATORS)
@pytest.mark.parametrize("encoder", [TfidfVectorizer(), OneHotEncoder()], ids=["tfidf", "one_hot"])
def test_sparse_columns_from_an_encoder(estimator, encoder, monkeypatch):
    words = np.random.default_rng(0).choice(["red", "green", "blue", "pink"], (120, 3))
    X = list(map(" ".join, words)) if isinstance(encoder, TfidfVectorizer) else words
    y, matrix = (words == "red").any(axis=1).astype(int), clone(encoder).fit_transform(X)
    dense = matrix.toarray()
    expected = clone(estimator).fit(dense, y).predict(dense)
    monkeypatch.setattr(type(matrix), "toarray", None)
    steps = Pipeline([("encode", clone(encoder)), ("model", clone(estimator))]).fit(X, y)
    assert_array_equal(steps.predict(X), expected)
    assert steps.score(X, y) > 0.5


def test_rows_with_names_are_read_by_them_and_masked_values_are_missing():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    fitted = tws.TreeRegressor().fit(X, X.a * 2)
    assert_array_equal(fitted.predict(X[["b", "a"]].to_records(index=False)), fitted.predict(X))
    masked = np.ma.masked_greater(X.to_numpy(), 0)
    fitted = tws.TreeRegressor().fit(X.to_numpy(), X.a)
    assert_array_equal(fitted.predict(masked), fitted.predict(masked.filled(np.nan)))


@each([one for one in CLASSIFIERS if not isinstance(one, tws.BartClassifier)])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.5}, {0: 2, 1: 7, 2: 1}])
def test_class_weight_is_scikit_learns(estimator, class_weight):
    X, _ = rows_for(estimator)
    y = (X.smooth > X.smooth.quantile(0.8)).to_numpy(int) ^ (np.arange(300) % 9 == 0)
    fitted = clone(estimator).set_params(class_weight=class_weight).fit(X, y)
    weights = compute_sample_weight(class_weight, y)
    model = ESTIMATORS[estimator](X, y, weights=weights, **fitted.model_.settings)
    assert_allclose(fitted.predict_proba(X), model.predict_proba(X))


def test_balanced_classes_have_equal_weight_after_sample_weight():
    tree = tws.TreeClassifier(class_weight="balanced")
    tree.fit(np.zeros((5, 1)), list("aabbc"), sample_weight=[1, 9, 2, 3, 0])
    assert_allclose(tree.predict_proba([[0]]), [[0.5, 0.5, 0]])


@pytest.mark.parametrize("class_weight", ["even", [1, 2], {"A": 2}, {"a": -1}, {"a": np.nan}])
def test_a_bad_class_weight_is_named(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        tws.TreeClassifier(class_weight=class_weight).fit(STEP[:2], ["a", "b"])


@pytest.mark.parametrize(("n_jobs", "threads"), [(-1, 8), (-2, 7), (-8, 1), (-99, 1), (3, 3)])
def test_negative_n_jobs_leaves_cores_free(monkeypatch, n_jobs, threads):
    monkeypatch.setattr(tw._core, "all_cores", lambda: 8)
    fitted = tws.TreeRegressor(n_jobs=n_jobs).fit(STEP, STEP[:, 0])
    assert fitted.model_._fitted.threads() == threads
    assert len(fitted.predict(STEP)) == 60


def test_validation_rows_pass_through_a_pipeline():
    X = 100 + np.random.default_rng(0).normal(size=(600, 2))
    y, settings = X[:, 0], {"n_trees": 30, "patience": 5}
    with sklearn.config_context(enable_metadata_routing=True):
        booster = tws.BoostingRegressor(**settings).set_fit_request(X_val=True, y_val=True)
        steps = Pipeline([("scale", StandardScaler()), ("b", booster)], transform_input=["X_val"])
        steps.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    scaled = steps[0].transform(X)
    model = tw.boost(scaled[:300], y[:300], validation=(scaled[300:], y[300:]), **settings)
    assert_array_equal(booster.model_.validation_curve, model.validation_curve)


@pytest.mark.parametrize("n_trees", [None, 8])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_validation_rows_get_their_weights_times_the_training_rows_class_weights(
    n_trees, is_weighted
):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 2)), rng.uniform(1, 5, 300) if is_weighted else np.ones(300)
    y = (X[:, 0] + rng.normal(size=300) > 1).astype(int)
    given = {"sample_weight": weights[:200], "sample_weight_val": weights[200:]}
    booster = tws.BoostingClassifier(n_trees=n_trees, class_weight="balanced")
    booster.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:], **given if is_weighted else {})
    balanced = weights / np.bincount(y[:200], weights[:200])[y]
    losses = -np.log(booster.predict_proba(X[200:])[np.arange(100), y[200:]])
    assert booster.model_.validation_curve[booster.model_.n_trees - 1] == pytest.approx(
        np.average(losses, weights=balanced[200:])
    )


@pytest.mark.parametrize("rows", [(STEP, STEP[:, 0]), [(STEP, STEP[:, 0])], pd.DataFrame(STEP)])
def test_validation_rows_in_the_constructor_are_refused(rows):
    with pytest.raises(ValueError, match="X_val"):
        tws.BoostingRegressor(validation=rows).fit(STEP, STEP[:, 0])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"X_val": STEP}, "both X_val and y_val"),
        ({"sample_weight_val": np.ones(60)}, "both X_val and y_val"),
        ({"X_val": STEP, "y_val": STEP[:, 0], "sample_weight": np.ones(60)}, "sample_weight_val"),
        ({"X_val": STEP, "y_val": STEP[:, 0], "sample_weight_val": [1]}, "sample_weight_val"),
        ({"X_val": np.c_[STEP, STEP], "y_val": STEP[:, 0]}, "2 features"),
    ],
)
def test_bad_validation_rows_are_named(given, words):
    with pytest.raises(ValueError, match=words):
        tws.BoostingRegressor(n_trees=1).fit(STEP, STEP[:, 0], **given)


@each(ESTIMATORS)
def test_skops_need_trust_only_the_estimators_class(estimator):
    X, y = rows_for(estimator, 60)
    fitted = clone(estimator).fit(X, y)
    trusted = [f"treewright.sklearn.{type(estimator).__name__}"]
    again = skops.io.loads(skops.io.dumps(fitted), trusted=trusted)
    assert again.get_params() == fitted.get_params() and str(again.model_) == str(fitted.model_)
    assert_array_equal(again.predict(X), fitted.predict(X))


@pytest.mark.slow
def test_type_checkers_know_the_parameters(tmp_path):
    (script := tmp_path / "use.py").write_text("""from treewright.sklearn import ForestClassifier
ForestClassifier(n_trees=5, random_state=1, class_weight="balanced", n_jobs=-2).fit([], [])
ForestClassifier(n_trees="many")
ForestClassifier(class_weight="even")
""")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    said = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    errors = [line for line in said.stdout.splitlines() if ": error:" in line]
    assert [line.partition(".py:")[2][0] for line in errors] == ["3", "4"]
