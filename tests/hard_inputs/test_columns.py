"""Names, levels, labels and gaps, from every library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed

AWKWARD = ["dose (mg)", "0", "x, y", "R&D", "<b>", "it's", "$5$", "é", ""]


def fitted(learner, gaps=0.0):
    data = usable(learner, mixed(300, 1, classes=2, gaps=gaps))
    return learner.fit("y ~ .", data), data


@each_learner()
@pytest.mark.slow
def test_every_way_to_be_missing_means_the_same(learner):
    rng = np.random.default_rng(0)
    data = mixed(300, 1, classes=2).assign(
        count=pd.array(rng.integers(0, 9, 300), "Int64"),
        flag=pd.array(rng.random(300) < 0.5, "boolean"),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, 300), "D"),
    )
    if not learner.has("numbers"):
        data = data[["few", "many", "flag", "y"]]
    data = data.mask(rng.random(data.shape) < 0.05)
    as_objects = data.astype(object)
    forms = [
        data.convert_dtypes(),
        data.convert_dtypes(dtype_backend="pyarrow"),
        as_objects.where(data.notna(), None),
        as_objects.where(data.notna(), pd.NA),
        as_objects.where(data.notna(), np.nan).to_dict("list"),
        pl.from_pandas(data),
        pl.from_pandas(data, nan_to_null=False),
        pa.table(data),
        pa.concat_tables([pa.table(data)[:100], pa.table(data)[100:]]),
    ]
    fit = learner.fit("y ~ .", data)
    expected = outputs(fit, data)
    for form in forms:
        assert_array_equal(outputs(learner.fit("y ~ .", form), data), expected)
        assert_array_equal(outputs(fit, form), expected)
    assert [fit.predict_one(row) for row in data.to_dict("records")] == fit.predict(data).tolist()
    assert fit.n_rows + fit.n_dropped == 300
    assert fit.n_dropped >= data.y.isna().sum() > 0


@each_learner()
def test_columns_are_found_by_name(learner):
    fit, data = fitted(learner)
    moved = data[data.columns[::-1]].assign(extra=[[1]] * len(data))
    assert_array_equal(outputs(fit, moved), outputs(fit, data))
    with pytest.raises(ValueError, match="no column 'many'"):
        fit.predict(data.drop(columns="many"))
    with pytest.raises(ValueError, match="no 'many'"):
        fit.predict_one(data.drop(columns="many").iloc[0].to_dict())


@each_learner("numbers")
def test_a_column_that_changes_type_is_named(learner):
    fit, data = fitted(learner)
    with pytest.raises(TypeError, match="'tied' must hold numbers, not text"):
        fit.predict(data.astype({"tied": str}))
    with pytest.raises(TypeError, match="'tied' must hold numbers, not text"):
        fit.predict_one(data.iloc[0].to_dict() | {"tied": "3"})
    with pytest.raises(TypeError, match="'few' had levels such as 'a'"):
        fit.predict(data.assign(few=1))


@each_learner()
def test_an_answer_depends_on_labels_alone(learner):
    fit, data = fitted(learner)
    expected, is_b = outputs(fit, data), (data.few == "b").to_numpy()
    assert_array_equal(outputs(fit, data[is_b]), expected[is_b])
    reordered = data.astype({"few": pd.CategoricalDtype(["unused", "c", "a", "b"])})
    as_polars = pl.from_pandas(data).with_columns(
        pl.col("few").cast(pl.Enum(["c", "b", "a"])), pl.col("many").cast(pl.Categorical)
    )
    for form in (reordered, pa.table(reordered), as_polars):
        assert_array_equal(outputs(fit, form), expected)


@each_learner()
def test_an_unseen_level_is_a_missing_value(learner):
    fit, data = fitted(learner, gaps=0.05)
    expected = outputs(fit, data.assign(many=None))
    for name in ("!first", "s2", "~last"):
        assert_array_equal(outputs(fit, data.assign(many=name)), expected)


@each_learner()
@pytest.mark.parametrize("labels", [(2, 10), (False, True), (0.5, 1.5), ("10", "2")], ids=str)
def test_labels_return_in_their_own_type(learner, labels):
    x, y = {"x": np.repeat(["u", "v"], 20)}, np.repeat(labels[::-1], 20)
    fit = learner.fit_tiny(x, y, task="classification")
    assert fit.classes.tolist() == list(labels)
    assert fit.predict(x).tolist() == y.tolist()
    assert {type(fit.predict(x).tolist()[0]), type(fit.predict_one(["u"]))} == {type(labels[0])}
    assert_array_equal(fit.classes[fit.predict_proba(x).argmax(axis=1)], fit.predict(x))


@each_learner("multiclass")
def test_a_declared_class_without_rows_keeps_its_column(learner):
    x = {"x": np.repeat(["u", "v"], 20)}
    y = pd.Categorical(np.repeat(["b", "a"], 20), ["b", "none", "a"])
    fit = learner.fit_tiny(x, y)
    assert fit.classes.tolist() == ["b", "none", "a"]
    assert fit.predict(x).tolist() == list(y)
    assert fit.predict_proba(x)[:, 1].max() < 0.01


@each_learner("multiclass")
@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.slow
def test_awkward_names_stay_as_they_are(learner, name, tmp_path):
    values = np.repeat(AWKWARD, 8)
    fit = learner.fit_tiny(f"outcome ~ `{name}`", {name: values, "outcome": values})
    fit.save(tmp_path / "model")
    fit = tw.load(tmp_path / "model")
    assert (fit.predictors, list(fit.importance())) == ([name], [name])
    assert fit.predict({name: AWKWARD}).tolist() == AWKWARD
    assert "<b>" not in fit._repr_html_() + tw.try_tree(fit, {name: values}, values)._repr_html_()
    if learner.has("single"):
        assert all(level in str(fit) and level in str(fit.rules()) for level in AWKWARD)


@each_learner()
def test_mistakes_in_names_are_errors(learner):
    data = mixed(40, 0, classes=2)[["few", "many", "y"]]
    with pytest.raises(ValueError, match="two columns named 'few'"):
        learner.fit("y ~ .", data.set_axis(["few", "few", "y"], axis=1))
    with pytest.raises(ValueError, match="response 'y' is also a predictor"):
        learner.fit("y ~ few + y", data)
    for y in (data.y, data[["y"]]):
        with pytest.raises(ValueError, match="response 'y' is also a column"):
            learner.fit(data, y)
    for formula in ("y ~ mnay", "y ~ . - mnay"):
        with pytest.raises(ValueError, match="no column 'mnay'; did you mean 'many'"):
            learner.fit(formula, data)


def test_a_series_in_another_order_than_the_table_is_refused():
    x = mixed(40, 0)
    y, shuffled = x.pop("y"), x.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="'y' has the table's index in another order"):
        tw.tree(shuffled, y)
    with pytest.raises(ValueError, match="'y' has the table's index in another order"):
        tw.tree("y ~ .", {**shuffled.to_dict("series"), "y": y})
    assert str(tw.tree(shuffled, y.loc[shuffled.index])) == str(tw.tree(x, y))
    assert str(tw.tree(x.set_index(x.index + 100), y)) == str(tw.tree(x, y))


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_bytes_are_refused(column):
    with pytest.raises(TypeError, match="column 'x' holds bytes; decode it"):
        tw.cart("y ~ x", {"x": column([b"a", b"b"] * 20), "y": [0.0, 1.0] * 20})


def test_tree_warns_when_it_drops_much_of_the_table():
    data = {"x": range(60), "rare": [1.0, np.nan] * 30, "y": range(60)}
    with pytest.warns(UserWarning, match="30 of 60 rows are dropped.*most often 'rare'") as caught:
        assert tw.tree("y ~ .", data).n_dropped == 30
    assert caught[0].filename == __file__


def test_a_stored_index_is_no_predictor():
    stored = pa.table(mixed(40, 0).sample(frac=1, random_state=0))
    assert len(stored.columns) == 6
    assert tw.tree("y ~ .", stored).predictors == ["smooth", "tied", "few", "many"]


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        ([*"123456", "NA"], r"looks like numbers \(see 'NA'\)"),
        ([f"{count},5" for count in range(20)], "looks like numbers"),
        ([f"2024-01-{day:02}" for day in range(1, 25)], "looks like dates"),
        ([f"{day}.1.2024" for day in range(1, 25)], "looks like dates"),
        ([f"{count}.5 mm" for count in range(20)], "numbers with a unit"),
        (["male", "male\0"], "spell them alike"),
        (["male", "MALE"], "spell them alike"),
        (["M", "\uff2d"], "spell them alike"),
        (["male", "  "], "blank level '  '"),
        (["male", "male "], "levels 'male' and 'male '"),
        (["\u00e9", "e\u0301"], "spell them alike"),
    ],
)
def test_text_that_was_not_meant_as_levels_is_pointed_out(levels, words):
    with pytest.warns(UserWarning, match=f"column 'x' .*{words}"):
        tw.tree({"x": levels * 3}, np.arange(3 * len(levels)))


@pytest.mark.filterwarnings("error")
def test_a_few_codes_and_declared_levels_pass_in_silence():
    x = {"code": list("123456") * 10, "declared": pd.Categorical([*"12345", "5 "] * 10)}
    assert tw.tree(x, np.arange(60) % 6).n_leaves == 6


@each_learner()
def test_a_column_taken_out_is_neither_read_nor_needed(learner):
    fit, data = fitted(learner)
    unreadable = data.assign(id=[[row] for row in range(len(data))])
    assert_array_equal(outputs(learner.fit("y ~ . - id", unreadable), data), outputs(fit, data))


@each_learner("weights")
def test_a_row_of_weight_zero_is_a_deleted_row(learner):
    data = usable(learner, mixed(300, 2, classes=2, gaps=0.05))
    weights = np.random.default_rng(0).integers(0, 4, 300)
    data.loc[np.flatnonzero(weights == 0)[:5], ["few", "y"]] = "only in deleted rows"
    fit = learner.fit("y ~ .", data, weights=weights)
    deleted = learner.fit("y ~ .", data.assign(w=weights)[weights > 0], weights="w")
    assert str(fit) == str(deleted)
    assert (fit.n_rows, fit.n_dropped) == (deleted.n_rows, deleted.n_dropped)
    assert_array_equal(outputs(fit, data), outputs(deleted, data))


@each_learner("weights")
@pytest.mark.parametrize(
    "weights", [[-1] + [1] * 39, [None] + [1] * 39, [np.inf] + [1] * 39, [0] * 40, [1] * 39]
)
def test_bad_weights_are_errors(learner, weights):
    with pytest.raises(ValueError, match="weights"):
        learner.fit("y ~ few", mixed(40, 0, classes=2), weights=weights)


@pytest.mark.slow
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_threads_read_a_long_table_as_one_does(library):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 6, (4, 100_000))
    columns = {f"t{at}": np.char.add("v", own.astype(str)).tolist() for at, own in enumerate(codes)}
    y = codes[0] * (codes[3] > 2) + rng.random(100_000)
    alone, shared = (tw.tree(library(columns), y, n_jobs=n) for n in (1, 3))
    assert alone.n_leaves > 3
    assert str(alone) == str(shared)
    with pytest.raises(TypeError, match="'nested'"):
        tw.tree(library(columns | {"nested": [[1]] * 100_000}), y, n_jobs=3)
