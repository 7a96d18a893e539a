"""Cross-validation equals a plain loop, and its folds keep their promises."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import model_selection

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed

NUMBERS, CLASSES = mixed(120, 0, gaps=0.05), mixed(120, 0, classes=2, gaps=0.05)
WEIGHTS = np.random.default_rng(0).exponential(size=120) * (np.arange(120) % 11 > 0)


def assert_equals_loop(result, fit, data, weights=None):
    for (train, test), trial in zip(result.folds, result.trials, strict=True):
        by = {} if weights is None else {"weights": weights[train]}
        model, rows = fit(data.iloc[train], **by), data.iloc[test]
        assert trial == tw.try_tree(model, rows, weights=None if weights is None else weights[test])
        assert result.predictions[test].tolist() == model.predict(rows).tolist()
        if model.classes is not None:
            np.testing.assert_array_equal(result.probabilities[test], outputs(model, rows))
    losses = [trial.loss for trial in result.trials]
    assert result.scores == losses
    assert (result.mean, result.se) == pytest.approx((np.mean(losses), pd.Series(losses).sem()))


@each_learner()
@pytest.mark.slow
def test_it_equals_a_plain_loop(learner):
    data = usable(learner, CLASSES)
    data = data.assign(y=data.y.mask(data.index == 5))
    weights = WEIGHTS if learner.has("weights") else None
    settings = learner.quick | ({} if weights is None else {"weights": weights})
    result = tw.cross_validate(
        learner.function, "y ~ .", data, 4, **settings | {"seed": 1, "n_jobs": 2}
    )
    assert_equals_loop(result, lambda rows, **by: learner.fit("y ~ .", rows, **by), data, weights)
    assert result.pooled.n == sum(trial.n for trial in result.trials)
    assert result.pooled.misclassified == pytest.approx(sum(x.misclassified for x in result.trials))


def every_kind():
    rng = np.random.default_rng(1)
    data = NUMBERS.assign(
        grade=pd.Categorical(rng.choice(list("zam"), 120), list("zamq"), ordered=True),
        flag=pd.array(rng.choice([True, False, None], 120), "boolean"),
        count=pd.array(rng.choice([1, 5, None], 120), "Int64"),
        when=pd.to_datetime(rng.integers(0, 99, 120), unit="D", utc=True),
        rare=["once", *["usual"] * 119],
    )
    return data.assign(y=data.y + 3 * (data.grade == "a") + 2 * data.flag.fillna(False).astype(int))


def test_every_kind_of_column_reaches_the_folds():
    data, settings = every_kind(), {"n_trees": 5, "seed": 1}
    result = tw.cross_validate(tw.forest, "y ~ .", data, 3, **settings)
    assert_equals_loop(result, lambda rows: tw.forest("y ~ .", rows, **settings), data)


def test_every_form_of_table_gives_one_answer():
    data = NUMBERS.assign(w=WEIGHTS)
    expected = tw.cross_validate(tw.cart, "y ~ .", data, 3, seed=1, weights="w").scores
    forms = [
        ("y ~ .", pl.from_pandas(data).lazy(), "w"),
        ("y ~ .", pa.table(data), "w"),
        ("y ~ . - nested", NUMBERS.assign(nested=[[1]] * 120), WEIGHTS),
        (data.drop(columns="y"), data.y, "w"),
    ]
    for first, second, weights in forms:
        assert (
            tw.cross_validate(tw.cart, first, second, 3, seed=1, weights=weights).scores == expected
        )


def test_a_users_function_gets_the_table_in_its_own_type():
    def learner(formula, rows):
        return tw.cart(formula, rows.query("few != 'a'"), weights="w")

    data = NUMBERS.assign(w=WEIGHTS)
    result = tw.cross_validate(learner, "y ~ smooth", data, 3, seed=1)
    assert_equals_loop(result, lambda rows: learner("y ~ smooth", rows), data)
    assert result.pooled.weight == pytest.approx(WEIGHTS.sum())


def test_a_sparse_matrix_stays_sparse():
    def learner(x, y):
        assert sparse.issparse(x)
        return tw.cart(x, y)

    x = sparse.random_array((120, 4), density=0.5, format="csr", rng=0)
    dense = tw.cross_validate(tw.cart, x.toarray(), CLASSES.y, 3, seed=1)
    assert tw.cross_validate(learner, x, CLASSES.y, 3, seed=1).trials == dense.trials


def test_each_column_is_read_once():
    reads = Counter()

    class Column:
        def __init__(self, name):
            self.name = name

        def __len__(self):
            return len(NUMBERS)

        def __array__(self, dtype=None, copy=None):
            reads[self.name] += 1
            return NUMBERS[self.name].to_numpy()

    tw.tune(tw.cart, "y ~ . - few", {name: Column(name) for name in NUMBERS}, folds=4, cp=[0.1, 0])
    # The second time is for the fit of the winner.
    assert reads == {"y": 2, "smooth": 2, "tied": 2, "many": 2}


def test_a_number_of_folds_shares_out_each_class():
    data = NUMBERS.assign(y=np.arange(120) < 10)
    result = tw.cross_validate(tw.cart, "y ~ .", data, 5)
    assert [(len(test), data.y[test].sum()) for _, test in result.folds] == [(24, 2)] * 5
    again = tw.cross_validate(tw.cart, "y ~ .", data, 5, seed=result.seed)
    np.testing.assert_array_equal(again.probabilities, result.probabilities)


def test_a_class_that_a_fold_lacks_has_no_chance_there():
    data = CLASSES.assign(y=CLASSES.y.mask(CLASSES.index == 0, "a single row"))
    result = tw.cross_validate(tw.boost, "y ~ .", data, 3, seed=1, n_trees=3)
    assert result.classes[0] == "a single row" and result.probabilities[0, 0] == 0
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    assert (result.classes[result.probabilities.argmax(axis=1)] == result.predictions).all()
    assert "log loss" in str(result)


@pytest.mark.parametrize("folds", [4, 12, model_selection.GroupKFold(4)])
def test_groups_stay_in_one_fold(folds):
    groups = np.random.default_rng(0).integers(0, 12, 120)
    result = tw.cross_validate(tw.cart, "y ~ .", CLASSES, folds, groups, seed=1)
    assert sorted(np.concatenate([test for _, test in result.folds])) == list(range(120))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in result.folds)


@pytest.mark.parametrize("days", [np.arange(120) // 2, np.r_[np.zeros(116), 1, 2, 3, 4]])
def test_time_predicts_only_the_future(days):
    days = np.random.default_rng(0).permutation(days)
    result = tw.cross_validate(
        tw.cart, "y ~ smooth", NUMBERS, 4, time=pd.to_datetime(days, unit="D")
    )
    assert len(result.folds) == 4
    for train, test in result.folds:
        assert train.tolist() == np.flatnonzero(days < days[test].min()).tolist()
    assert np.flatnonzero(np.isnan(result.predictions)).tolist() == result.folds[0][0].tolist()


def test_folds_may_be_given():
    splitter, settings = model_selection.KFold(3, shuffle=True, random_state=0), {"cp": 0}
    pairs, fold_of_row = list(splitter.split(NUMBERS)), np.empty(120, int)
    for fold, (_, test) in enumerate(pairs):
        fold_of_row[test] = fold
    data = NUMBERS.assign(fold=fold_of_row)
    for folds in (splitter, pairs, iter(pairs), fold_of_row, fold_of_row.tolist(), "fold"):
        result = tw.cross_validate(tw.cart, "y ~ . - fold", data, folds, **settings)
        assert [test.tolist() for _, test in result.folds] == [test.tolist() for _, test in pairs]
    assert_equals_loop(result, lambda rows: tw.cart("y ~ . - fold", rows, **settings), data)


def test_a_metric_is_a_field_or_a_function():
    def right(truth, probabilities, weights):
        return np.average(np.where(truth == "class1", *probabilities.T[::-1]), weights=weights)

    given = {"folds": 3, "seed": 1, "weights": WEIGHTS}
    result = tw.cross_validate(tw.cart, "y ~ .", CLASSES, metric="auc", **given)
    assert result.scores == [trial.auc for trial in result.trials]
    result = tw.cross_validate(tw.cart, "y ~ .", CLASSES, metric=right, **given)
    _, test = result.folds[0]
    assert result.measure == "right"
    assert result.scores[0] == pytest.approx(
        right(CLASSES.y[test], result.probabilities[test], WEIGHTS[test])
    )


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"folds": 1}, "folds must be from 2 to 120"),
        ({"folds": np.zeros(120)}, "use at least two"),
        ({"folds": [([0, 1], [1, 2])]}, "both its train and its test"),
        ({"folds": [([0, 1], [120])]}, "from 0 to 119"),
        ({"folds": [([0, 1], [])]}, "neither empty"),
        ({"groups": np.arange(120) % 3}, "groups needs 10 values"),
        ({"groups": "few", "folds": "many"}, "these folds are fixed"),
        ({"time": "smooth"}, "time is missing"),
        ({"time": np.arange(120) % 3}, "11 distinct times"),
        ({"metric": "acc"}, "metric must be one of 'loss', 'mse'"),
        ({"metric": "auc"}, "'auc' is for classes"),
        ({"weights": np.ones(3)}, "3 values for 120 rows"),
        ({"cp": -1}, "cp must be"),
    ],
)
def test_bad_input_names_its_cause(keywords, words):
    with pytest.raises(ValueError, match=words):
        tw.cross_validate(tw.cart, "y ~ .", NUMBERS, **keywords)


def test_the_response_cannot_hide_in_x():
    with pytest.raises(ValueError, match="also a column of X"):
        tw.cross_validate(tw.cart, NUMBERS, NUMBERS.y)
