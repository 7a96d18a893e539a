"""An ordered column whose many values repeat can be cut between any two."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from export.systems import onnx_outputs


def days(count, repeats, seed=0):
    return np.random.default_rng(seed).permutation(np.arange(count).repeat(repeats)).astype(float)


def isolates(x, value, **settings):
    """Whether two splits take exactly one value of the first column apart."""
    y = x[:, 0] == value
    step = (x[:, 0] >= value) + 1.0 * y
    plain = {"n_trees": 1, "learning_rate": 1, "max_leaves": 3, "min_samples_leaf": 1}
    return np.allclose(tw.boost(x, step, **plain, **settings).predict(x), step)


@pytest.mark.parametrize(("count", "value"), [(256, 130), (1460, 701), (9000, 4321)])
def test_any_value_can_be_taken_apart(count, value):
    x = days(count, 4)[:, None]
    x[:20] = np.nan
    assert isolates(x, value)


def test_values_that_seldom_repeat_and_a_given_limit_keep_to_255_bins():
    assert not isolates(days(3000, 2)[:, None], 1501)
    assert not isolates(days(1460, 4)[:, None], 701, max_bins=255)


def test_a_large_plain_fit_has_them_only_when_asked():
    x = days(1000, 100)[:, None]
    assert isolates(x, 501, max_bins=None)
    assert not isolates(x, 501)


def test_the_table_has_a_bound_which_the_columns_with_fewest_values_share():
    def table(*counts):
        return np.column_stack([days(count, 36_000 // count, count) for count in counts])

    assert isolates(table(1000, 9000, 12_000), 501)
    assert isolates(table(9000, 1000, 12_000), 4501)
    assert not isolates(table(12_000, 9000, 1000), 6001)


@pytest.mark.slow
def test_a_default_fit_finds_special_days():
    rng = np.random.default_rng(0)
    effect, day = 10.0 * (rng.random(1000) < 0.02), rng.integers(1000, size=6000)
    data = pd.DataFrame({"day": np.datetime64("2020-01-01") + day.astype("m8[D]")})
    model = tw.boost(data, effect[day] + rng.normal(size=6000) / 2)
    answers = model.predict(data)
    assert np.sqrt(np.mean((answers - effect[day]) ** 2)) < 0.35 * effect.std()
    assert [model.predict_one(data.iloc[row]) for row in range(50)] == list(answers[:50])


def test_explanations_and_exports_agree_with_hundreds_of_thresholds():
    rng, day = np.random.default_rng(0), days(900, 4)
    data = pd.DataFrame({"day": day, "x": rng.random(len(day))})
    settings = {"n_trees": 8, "max_leaves": 200, "min_samples_leaf": 2, "learning_rate": 0.8}
    model = tw.boost(data, rng.normal(size=900)[day.astype(int)] + data.x, **settings)
    rows = pd.DataFrame({"day": np.arange(-1, 901) / 1.0, "x": 0.5})
    answers, explanation = model.predict(rows), model.explain(rows)
    assert len(np.unique(answers.round(9))) > 400
    assert [model.predict_one(row) for row in rows.to_numpy()] == list(answers)
    np.testing.assert_allclose(explanation.base + explanation.values.sum(axis=1), answers)
    np.testing.assert_allclose(onnx_outputs(model, rows)[0].ravel(), answers)
    with sqlite3.connect(":memory:") as database:
        rows.to_sql("days", database)
        found = database.execute(f"SELECT {model.to_sql(dialect='sqlite')} FROM days").fetchall()
    np.testing.assert_allclose(np.ravel(found), answers)
