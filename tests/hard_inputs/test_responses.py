"""Survival times and exposures, as the learners get them."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treewright as tw
from treewright._data.schema import Schema
from treewright._data.training import prepare, prepare_again
from treewright._evaluation.fold_table import FoldTable
from treewright._statistics.survival import read_times

DATA = pd.DataFrame({"t": [5.0, 0, 2, 7], "e": [1, 0, 0, 1], "x": [1.0, 2, 3, 4]})
EVENTS = [True, False, False, True]


def prepared(data, formula="Surv(t, e) ~ .", task=None, **more):
    return prepare(formula, data, task, None, **more)


@pytest.mark.parametrize(
    ("written", "column"),
    [
        ("Surv(t, e)", [1, 0, 0, 1]),
        ("Surv(time = `t`, event = e)", [2.0, 1, 1, 2]),
        ("Surv(t,e)", EVENTS),
        ("Surv(t, e)", pd.Categorical([1, 0, 0, 1], [0, 1, 9])),
        ("Surv(t, e == 2)", [2, 0, 1, 2]),
        ("Surv(t, e == 0)", [False, True, True, False]),
        ("Surv(t, e == 'dead')", ["dead", "alive", "lost", "dead"]),
    ],
)
def test_every_coding_of_events_means_the_same(written, column):
    data = DATA.assign(e=column)
    schema, training, *_ = prepared(data, f"{written} ~ .")
    assert schema.names == ["x"]
    assert training.response.tolist() == [5, 0, 2, 7]
    assert training.events.tolist() == EVENTS
    again = prepare_again(Schema.restore(**_as_json(schema)), data[1:3], None, None, None)
    assert again.training.events.tolist() == [False, False]


def _as_json(schema):
    return schema.saved() | {"predictors": list(schema.saved()["predictors"])}


def test_a_structured_array_is_a_survival_response():
    y = np.array(list(zip(EVENTS, DATA.t, strict=True)), [("dead", bool), ("days", float)])
    schema, training, *_ = prepare(DATA[["x"]], y, None, None)
    again = prepare_again(schema, DATA[["x"]], y, None, None).training
    for each in (training, again, pickle.loads(pickle.dumps(training))):
        assert (each.response.tolist(), each.events.tolist()) == ([5, 0, 2, 7], EVENTS)
    assert training.take(np.array([0, 2])).events.tolist() == [True, False]


def test_durations_count_in_days():
    data = pl.DataFrame({"t": [dt.timedelta(hours=36), dt.timedelta(2)], "e": [1, 0], "x": [1, 2]})
    schema, training, *_ = prepared(data)
    assert training.response.tolist() == [1.5, 2]
    assert read_times(schema, dt.timedelta(hours=12)).tolist() == [0.5]
    assert read_times(schema, [3, 1]).tolist() == [3, 1]
    assert prepared(data, "e ~ .", exposure="t").training.exposure.tolist() == [1.5, 2]
    with pytest.raises(TypeError, match="in the unit of 't'"):
        read_times(prepared(DATA).schema, [dt.timedelta(1)])


def test_a_row_that_lacks_any_part_of_its_response_is_dropped():
    assert prepared(DATA.assign(e=[1, None, 0, 1], t=[1, 2, None, 4])).n_dropped == 2
    found = prepared(DATA.assign(t=[1, None, 3, 4]), "e ~ .", exposure="t")
    assert (found.schema.names, found.training.exposure.tolist()) == (["x"], [1, 3, 4])


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"t": [1, -2, 3, 4]}, {}, "'t' has negative values, such as -2"),
        ({"e": [0, 1, 2, 2]}, {}, r"holds 0, 1, 2; .* Surv\(time, e == 2\)"),
        ({"e": list("abab")}, {}, "must hold 0 and 1"),
        ({"e": 0}, {}, "no row has an event"),
        ({"e": np.nan}, {}, "no row has both"),
        ({}, {"formula": "Surv(x, t, e) ~ ."}, "right-censored"),
        ({}, {"formula": "Surv(t, e) ~ x + e"}, "'e' is also a predictor"),
        ({}, {"task": "regression"}, "no response for task"),
        ({}, {"formula": "t ~ .", "task": "survival"}, "needs an event"),
        ({}, {"formula": "Surv(t, e) ~ x", "exposure": "x"}, "takes no exposure"),
        ({}, {"formula": "e ~ .", "exposure": "t"}, "exposure 't' must be positive"),
        ({}, {"formula": "factor(e) ~ t", "exposure": "x"}, "not classes"),
    ],
)
def test_a_wrong_response_is_explained(change, arguments, message):
    with pytest.raises(ValueError, match=message):
        prepared(DATA.assign(**change), **arguments)


@pytest.mark.parametrize("learner", [tw.tree, tw.c45, tw.id3, tw.bart])
def test_a_learner_that_cannot_take_a_response_names_those_that_can(learner):
    with pytest.raises(ValueError, match="use cart, forest, bagging or boost"):
        learner("Surv(t, e) ~ factor(x)", DATA)
    with pytest.raises(TypeError, match="use cart, forest, bagging or boost"):
        learner("e ~ t", DATA, exposure="x")


def test_a_time_zone_stays_in_every_fold():
    when = pd.date_range("2024-01-01", periods=40, tz="Europe/Paris")
    data = pd.DataFrame({"when": when, "y": np.arange(40.0)})
    table = FoldTable("y ~ .", data, [], as_given=False)
    assert prepare(*table.arguments(np.arange(20)), None, None).schema.predictors[0].kind == "utc"
