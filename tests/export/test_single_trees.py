"""SQLite, DuckDB, PostgreSQL and onnxruntime give a tree's answers, to the last bit."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import treewright as tw
from export.systems import (
    around,
    assert_same,
    each_system,
    in_duckdb,
    in_onnx,
    in_postgres,
    in_sqlite,
    in_sqlite_by_default,
    thresholds,
    trying_rows,
)
from learners import each_learner, usable
from tables import mixed


def full_tree(*arguments, **keywords):
    return tw.tree(*arguments, mincut=1, minsize=2, mindev=0, **keywords)


def staircase(values, formula="y ~ x"):
    """A tree with a leaf for each value."""
    return full_tree(formula, {"x": values, "y": np.arange(len(values), dtype=float)})


@pytest.mark.slow
@each_system()
@each_learner("single")
def test_gaps_unseen_levels_infinities_and_thresholds(system, learner):
    for classes in (0, 2, 4) if learner.has("regression") else (2, 4):
        fit = learner.fit_tiny("y ~ .", usable(learner, mixed(90, classes, classes, gaps=0.1)))
        assert_same(system, fit, trying_rows(fit, classes))


@pytest.mark.slow
@each_system()
def test_a_tied_mixture_goes_to_the_first_class(system):
    rng = np.random.default_rng(0)
    data = {name: rng.choice(list("abcdefg"), 90).tolist() for name in ("few", "many")}
    rows = {"few": [None, *"abcdefg", *[None] * 7], "many": [*[None] * 8, *"abcdefg"]}
    for _ in range(5):
        fit = tw.id3(data, rng.permutation(90) % 3 + 1.0, task="classification")
        assert fit.predict(rows)[0] == 1
        assert_same(system, fit, rows)


@each_system()
@pytest.mark.slow
def test_priors_loss_and_pruning(system):
    data = mixed(200, 1, classes=2, gaps=0.1)
    fit = tw.cart("y ~ .", data, cp=0, priors=[0.3, 0.7], loss=[[0, 3], [1, 0]]).prune(leaves=4)
    assert_same(system, fit, trying_rows(fit, 1))


@each_system()
def test_a_member_of_an_ensemble(system):
    data = mixed(150, 2, gaps=0.2)
    data.loc[data.tied.isna(), "y"] += 5
    for model in (tw.forest("y ~ .", data, n_trees=1, seed=1), tw.boost("y ~ .", data, n_trees=1)):
        assert_same(system, model.trees[0], trying_rows(model, 2))


@each_system()
def test_numbers_of_every_size(system):
    rng = np.random.default_rng(0)
    sizes = rng.uniform(1, 10, 60) * 10.0 ** rng.integers(-320, 308, 60)
    values = np.unique([*sizes, *-sizes, *around([0, 1, np.inf, -np.inf])])
    fit = staircase(values)
    assert_same(system, fit, {"x": around([*values, *thresholds(fit, "x")])})


@each_system()
def test_integers_and_single_precision(system):
    fit = staircase(np.array([20240103, 20240104, 2**60, 2**60 + 512]))
    assert_same(system, fit, {"x": [20240103, 20240104, *range(2**60, 2**60 + 512, 7)]})
    fit = staircase(np.arange(10) / 5)
    reals = pl.DataFrame({"x": np.arange(20, dtype=np.float32) / 10})
    # PostgreSQL's drivers give the decimals.
    given = {"x": np.arange(20) / 10} if system is in_postgres else reals
    assert system(fit, reals) == fit.predict(given).tolist()


@pytest.mark.slow
@each_system()
@pytest.mark.parametrize(("term", "undo"), [("log", np.exp), ("sqrt", np.square)])
def test_transformed_numbers(system, term, undo):
    values = np.array([0, *np.sort(np.random.default_rng(0).lognormal(0, 5, 30)), np.inf])
    fit = staircase(values, f"y ~ {term}(x)")
    near = around(around(around(around(undo(thresholds(fit, f"{term}(x)"))))))
    assert_same(system, fit, {"x": [*np.unique(near[near >= 0]), *values, -0.0, np.nan]})


@each_system()
def test_one_column_in_several_terms(system):
    x = np.arange(1, 9).repeat(3)
    fit = tw.cart("y ~ factor(x) + x + log(x)", {"x": x, "y": x % 3 + x}, min_samples_leaf=2)
    assert_same(system, fit, {"x": [*range(11), None]})


@each_system()
@pytest.mark.parametrize(
    ("seen", "unseen"),
    [
        ([False, True], None),
        ([-3, 0, 2**53 + 1, 2**53 + 2], 2**53),
        ([-np.inf, 0.0, 0.1, 2.5], -0.0),
        ([dt.time(5), dt.time(5, 0, 0, 500), dt.time(15, 30)], dt.time(6)),
        ([dt.date(2024, 1, 3), dt.date(2024, 2, 1)], dt.date(2024, 1, 4)),
        (
            [dt.datetime(2024, 1, 3), dt.datetime(2024, 1, 3, 9, 30, 0, 5000)],
            dt.datetime(2024, 1, 4),
        ),
    ],
)
def test_levels_that_are_not_text(system, seen, unseen):
    fit = staircase(pl.Series(seen), "y ~ factor(x)")
    assert_same(system, fit, {"x": [*seen, unseen, None]})


@each_system()
def test_an_ordered_factor(system):
    sizes = ["small", "medium", "large", "huge"]
    column = pl.Series(sizes * 3, dtype=pl.Enum(sizes))
    for learn in (full_tree, tw.c45):
        fit = learn({"x": column}, ["a", "b", "b", "c"] * 3)
        assert_same(system, fit, {"x": [*sizes, "other", None]})
        assert_same(system, fit, {"x": column})


@pytest.mark.slow
@each_system()
@pytest.mark.parametrize("labels", [[False, True], [2, 10], [0.1, 1e300], ["it's", "a\n'); --"]])
def test_labels_keep_their_type(system, labels):
    for learn in (full_tree, tw.c45):
        fit = learn({"true": [1, 2, 3, 4]}, np.repeat(labels, 2), task="classification")
        assert_same(system, fit, {"true": [1, 4, None]})


AWKWARD = ["dose (mg)", "0", "x, y", "R&D", "<b>", "it's", "$5$", "é", 'a"b', "`c`", "a\nb", "\\"]
AWKWARD += ["select", "v1", "tw_node", "prediction", "prediction_", "?"]


@pytest.mark.slow
@each_system()
@each_learner("single")
def test_awkward_names_and_levels(system, learner):
    names = AWKWARD if system in (in_duckdb, in_postgres) else [*AWKWARD, ""]
    levels = [*AWKWARD, "", " ", *["a\0b"] * (system not in (in_sqlite_by_default, in_postgres))]
    # Each column decides the class of two rows.
    data = {
        name: [levels[index + 1] if row // 2 == index else levels[0] for row in range(40)]
        for index, name in enumerate(names)
    }
    fit = learner.fit_tiny(data, [levels[row // 2] for row in range(40)])
    rng = np.random.default_rng(0)
    pool = np.array([*levels, *[levels[0]] * 200, None])
    assert_same(system, fit, {name: data[name] + rng.choice(pool, 40).tolist() for name in names})


def moments(start, step):
    return [start + step * count for count in range(13)]


@pytest.mark.slow
@each_system()
@pytest.mark.parametrize(
    "values",
    [
        moments(dt.date(1969, 12, 25), dt.timedelta(days=1)),
        moments(dt.datetime(2024, 1, 3), dt.timedelta(hours=6)),
        moments(dt.datetime(1950, 1, 3, 23, 59, 59, 999995), dt.timedelta(microseconds=1)),
        [each.time() for each in moments(dt.datetime.min, dt.timedelta(seconds=7.5))],
    ],
)
def test_dates_and_times(system, values):
    for seen in (values, values[::2], values[::3]):
        assert_same(system, staircase(pl.Series(seen)), {"x": [*values, None]})
        fit = tw.c45({"x": pl.Series(seen)}, [str(each) for each in seen], min_samples_leaf=1)
        assert_same(system, fit, {"x": [*values, None]})


@each_system()
def test_a_model_of_dates_reads_times_too(system):
    fit = staircase(pl.Series(moments(dt.date(2024, 1, 1), dt.timedelta(days=1))))
    assert_same(system, fit, {"x": moments(dt.datetime(2024, 1, 1), dt.timedelta(hours=4))})


@each_system(without=[in_sqlite, in_sqlite_by_default, in_postgres])
def test_nanoseconds(system):
    times = np.datetime64("2024-01-03T12", "ns") + np.arange(3000).astype("m8[ns]")
    assert_same(system, staircase(times[::1000]), {"x": times})


@each_system(without=[in_sqlite_by_default])
@pytest.mark.slow
def test_time_zones(system):
    for step in (dt.timedelta(minutes=15), dt.timedelta(microseconds=1)):
        times = pl.Series(moments(dt.datetime(2024, 10, 27, 0, 29, 59, 999995, dt.UTC), step))
        for zone in ("UTC", "Europe/Berlin"):
            local = [each.astimezone(ZoneInfo(zone)) for each in times]
            for formula in ("y ~ x", "y ~ factor(x)"):
                assert_same(system, staircase(times[::2], formula), {"x": [*local, None]})


@each_system(without=[in_sqlite, in_sqlite_by_default])
def test_durations(system):
    for step in (dt.timedelta(days=10), dt.timedelta(microseconds=1)):
        spans = moments(-5 * step, step)
        assert_same(system, staircase(pl.Series(spans[::2])), {"x": [*spans, None]})
    for step in (dt.timedelta(hours=1), dt.timedelta(microseconds=50)):
        spans = moments(dt.timedelta(0), step)
        assert_same(system, staircase(pl.Series(spans[::2]), "y ~ factor(x)"), {"x": spans})


@pytest.mark.slow
@each_system()
def test_deep_trees(system):
    x = np.arange(1200.0)
    fit = full_tree({"x": x}, x % 2 == 0)
    assert fit.depth > 1000
    assert_same(system, fit, {"x": [*x[::7], None]})
    fit = tw.c45({"x": x}, x // 30 % 2 == 0, prune=False)
    assert fit.depth > 30
    assert_same(system, fit, {"x": [*x[::7], None]})


@each_system()
def test_a_root_alone_and_no_rows(system):
    for response in ([1.5, 1.5], ["a", "a"]):
        fit = tw.tree({"x": [1, 2]}, response)
        assert system(fit, pl.DataFrame({"x": [1, None]})) == response
    fit = tw.c45("y ~ .", mixed(100, 0, classes=3))
    assert system(fit, trying_rows(fit, 0).clear()) == []


def test_what_sql_cannot_say_is_refused():
    with pytest.raises(ValueError, match=r"ignores case.*'x'"):
        full_tree({"x": [1, 2], "X": [1, 1]}, [1, 2]).to_sql()
    with pytest.raises(ValueError, match="cannot name the column"):
        full_tree({"a\0": [1, 2]}, [1, 2]).to_sql()
    with pytest.raises(ValueError, match="no type for durations such as 'x'"):
        staircase(np.array([1, 2], "m8[s]")).to_sql(dialect="sqlite")
    with pytest.raises(ValueError, match=r"levels of factor\(x\), such as '1 day"):
        staircase(np.array([1, 2], "m8[D]"), "y ~ factor(x)").to_sql()
    with pytest.raises(ValueError, match="'x' is outside the years"):
        staircase(np.array(["12000", "12001"], "M8[s]")).to_sql()
    with pytest.raises(ValueError, match="PostgreSQL cannot hold the NUL"):
        staircase(["a", "a\0"]).to_sql(dialect="postgres")
    with pytest.raises(ValueError, match="cuts names to 63 bytes"):
        full_tree({"x" * 63: [1, 2], "x" * 64: [1, 1]}, [1, 2]).to_sql(dialect="postgres")
    with pytest.raises(ValueError, match="output='probability' is for classification"):
        tw.Model.to_sql(staircase([1, 2]), output="probability")
    with pytest.raises(ValueError, match="dialect must be one of"):
        staircase([1, 2]).to_sql(dialect="oracle")


def test_sqlite_reports_an_absent_column():
    with pytest.raises(Exception, match="no such column: x"):
        in_sqlite(staircase([1, 2]), pl.DataFrame({"z": [1]}))


def test_onnx_inputs_refuse_what_predict_refuses():
    with pytest.raises(ValueError, match=r"log\(x\) needs values of 0 or more"):
        in_onnx(staircase([1, 2], "y ~ log(x)"), {"x": [-1]})
