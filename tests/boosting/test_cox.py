"""Boosting of survival times."""

import io
import sqlite3

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import treewright as tw
from boosting.test_naive_loop import grow
from outcomes import SURV, as_x_and_y, lifetimes
from treewright._data.training import prepare
from treewright._learners.boosting.judging import Judging

FEW = {"n_trees": 5, "max_leaves": 4, "min_samples_leaf": 5, "seed": 1}
DATA, NEW = lifetimes(), lifetimes(seed=1)


def hazard_at(time, times, events, w, scores):
    """Breslow's for a lone event, and by a plain search the likeliest for tied ones."""
    ending, risks = events & (times == time), np.exp(scores)
    if ending.sum() == 1:
        return w[ending].sum() / (w * risks)[times >= time].sum()
    lasting = (w * risks)[(times >= time) & ~ending].sum()

    def slope(h):
        return (w * risks)[ending] @ (1 / np.expm1(h * risks[ending])) - lasting

    return optimize.brentq(slope, 1e-9, 20, xtol=1e-15)


def log_likelihood(times, events, w, scores):
    total = 0
    for time in np.unique(times[events]):
        ending = events & (times == time)
        expected = hazard_at(time, times, events, w, scores) * np.exp(scores)
        if ending.sum() == 1:
            total += w[ending] @ np.log(expected[ending])
        else:
            total += w[ending] @ np.log(-np.expm1(-expected[ending]))
            total -= (w * expected)[(times >= time) & ~ending].sum()
    return total


def baseline(times, events, w, scores, time):
    passed = np.unique(times[events & (times <= time)])
    return sum(hazard_at(each, times, events, w, scores) for each in passed)


def terms(times, events, w, scores):
    """Each row's gradient and hessian, with the hazards held fixed."""
    gradients, hessians = np.zeros((2, len(times)))
    for time in np.unique(times[events]):
        ending = events & (times == time)
        x = hazard_at(time, times, events, w, scores) * np.exp(scores) * (times >= time)
        is_tied = ending & (ending.sum() > 1)
        tied = np.where(is_tied, x, 1)
        slope = tied / np.expm1(tied)
        gradients += np.where(is_tied, -slope, x - ending)
        hessians += np.where(is_tied, slope * (tied / -np.expm1(-tied) - 1), x)
    return w * gradients, w * hessians


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize(("is_weighted", "l2"), [(False, 0.0), (True, 2.0)])
def test_equals_the_naive_loop(is_weighted, l2, has_ties):
    data = lifetimes(70)
    data = data.assign(event=data.event & (data.time < data.time.max()))
    data = data if has_ties else data.assign(time=data.time + np.arange(70) / 100)
    x, y = data[["a", "noise"]].to_numpy(), as_x_and_y(data)[1]
    assert (len(set(y.time[y.event])) < y.event.sum()) == has_ties
    w = np.random.default_rng(0).uniform(0.5, 3, 70) if is_weighted else np.ones(70)
    rows, scores, curve = (y.time, y.event, w), np.zeros(70), []
    limits = {"max_leaves": 4, "max_depth": None, "min_samples_leaf": 5}
    for _ in range(3):
        gradients, hessians = terms(*rows, scores)
        for row in range(3):
            slopes = [log_likelihood(*rows, scores + np.eye(70)[row] * h) for h in (1e-5, -1e-5)]
            assert gradients[row] == pytest.approx(np.diff(slopes)[0] / 2e-5, abs=1e-6)
        for leaf, step in grow(x, gradients, hessians, 2, l2=l2 * w.mean(), **limits):
            scores[leaf] += 0.5 * step
        gain = log_likelihood(*rows, scores) - log_likelihood(*rows, 0 * scores)
        curve.append(-2 * gain / w.sum())
    model = tw.boost(
        x, y, weights=w, validation=(x, y, w), n_trees=3, learning_rate=0.5, l2=l2, **limits
    )
    assert_allclose(model.predict(x), np.exp(scores), rtol=1e-9)
    assert_allclose([model.train_curve, model.validation_curve], [curve, curve], rtol=1e-9)
    times = [7, 0, 2.5, 1e6]
    hazards = [baseline(*rows, scores, time) for time in times]
    assert_allclose(model.predict_survival(x, times), np.exp(-np.outer(np.exp(scores), hazards)))


@pytest.mark.parametrize("is_tallied", [False, True])
@pytest.mark.parametrize("chances", [(0.15, 0.7), (0.02, 0.95), (0.5, 0.5)])
def test_with_heavy_ties_a_group_gets_its_kaplan_meier_curve(chances, is_tallied):
    rng, group = np.random.default_rng(10), np.arange(6000) % 2
    months = rng.geometric(np.take(chances, group))
    data = pd.DataFrame({"group": group, "time": np.minimum(months, 4), "event": months <= 4})
    settings = {"n_trees": 60, "learning_rate": 0.3, "min_samples_leaf": 1}
    if is_tallied:
        data, settings = data.value_counts().reset_index(), settings | {"weights": "count"}
    model = tw.boost("Surv(time, event) ~ group", data, **settings)
    lasted = [[np.mean(months[group == each] > time) for time in (1, 2, 3)] for each in (0, 1)]
    assert_allclose(model.predict_survival({"group": [0, 1]}, [1, 2, 3]), lasted, atol=0.015)


def test_a_curve_falls_to_about_zero_where_all_who_are_left_end_together():
    data = DATA.assign(time=DATA.time.clip(upper=3), event=True)
    assert tw.boost(SURV, data, **FEW).predict_survival(data, 3).max() < 0.01


def test_a_weight_is_repeated_rows():
    counts, settings = np.arange(300) % 3, FEW | {"min_samples_leaf": 1, "l2": 3}
    formula = "Surv(time, event) ~ a + noise"
    weighted = tw.boost(formula, DATA, weights=counts, **settings)
    repeated = tw.boost(formula, DATA.loc[DATA.index.repeat(counts)], **settings)
    assert_allclose(
        weighted.predict_survival(NEW, [5, 20]), repeated.predict_survival(NEW, [5, 20])
    )


def test_only_the_order_of_the_times_matters():
    expected = tw.boost(SURV, DATA, **FEW)
    days = pd.to_timedelta(DATA.time, "D")
    for times, at in [(DATA.time * 2.0**-40, 9 * 2.0**-40), (DATA.time + 1e9, 9 + 1e9), (days, 9)]:
        model = tw.boost(SURV, DATA.assign(time=times, event=DATA.event + 1), **FEW)
        assert_array_equal(model.predict_survival(NEW, at), expected.predict_survival(NEW, 9))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"validation": 0.3}, {"validation": NEW, "metric": "concordance"}]
)
def test_it_tunes_itself(settings):
    model, many = tw.boost(SURV, DATA, n_jobs=1, **settings), lifetimes(3000, 2)
    assert model.settings["loss"] == "cox" and "n_trees" in model.summary().chosen
    assert tw.try_tree(model, many).concordance > 0.73
    truth = np.exp(-np.exp(many.a + (many.kind == "q")) * 10.5 / 20)
    # Concordance is blind to the size of the risks, and stops as soon as their order is right.
    assert (
        np.abs(model.predict_survival(many, 10)[:, 0] - truth).mean() < 0.1 or "metric" in settings
    )
    assert tw.boost(SURV, DATA, n_jobs=2, **settings)._to_bytes() == model._to_bytes()


@pytest.mark.parametrize(("rows", "events"), [(6, 6), (300, 1)])
def test_too_few_events_to_hold_out_give_a_plain_fit(rows, events):
    fit = tw.boost(SURV, DATA[:rows].assign(event=np.arange(rows) < events))
    assert fit.n_trees == 100 and not fit.summary().chosen


def test_rare_events_reach_every_fold():
    data = DATA.assign(event=np.arange(300) < 8)
    folds = Judging.on_folds(prepare(SURV, data, None, None).training, 0).folds
    assert [data.event[held].sum() for _, held in folds] == [2] * 4


def test_init_goes_on_where_a_fit_left_off():
    data = DATA.assign(event=DATA.event + 1)
    first = tw.boost(SURV, data, **FEW | {"n_trees": 2})
    both, whole = (
        tw.boost(SURV, data, init=first, **FEW | {"n_trees": 3}),
        tw.boost(SURV, data, **FEW),
    )
    assert_allclose(both.predict_survival(NEW, [3, 30]), whole.predict_survival(NEW, [3, 30]))
    with pytest.raises(ValueError, match="must have Surv"):
        tw.boost("time ~ . - event", data, init=first, **FEW)
    with pytest.raises(ValueError, match="loss='poisson' is for regression"):
        tw.boost(SURV, data, init=first, loss="poisson", **FEW)
    with pytest.raises(ValueError, match="event"):
        tw.boost(SURV, data.assign(event=1), init=first, **FEW)


def test_the_model_is_saved_explained_and_exported():
    model = tw.boost(SURV, DATA, **FEW)
    risks = model.predict(NEW)
    model.save(file := io.BytesIO())
    loaded = tw.load(io.BytesIO(file.getvalue()))
    assert_array_equal(loaded.predict_survival(NEW, [1, 9]), model.predict_survival(NEW, [1, 9]))
    assert model.predict_survival(NEW[:0], [1, 9]).shape == (0, 2)
    shap = model.explain(NEW)
    assert_allclose(np.exp(shap.base + shap.values.sum(axis=1)), risks)
    assert_allclose(sum(tree.predict(NEW) for tree in model.trees), np.log(risks))
    assert "root" in str(model.trees[0]) and "Cox deviance" in str(model)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(None, model.onnx_inputs(NEW))[0], risks, rtol=1e-6)
    NEW.to_sql("new", database := sqlite3.connect(":memory:"))
    found = database.execute(f"select {model.to_sql(dialect='sqlite')} from new").fetchall()
    database.close()
    assert_allclose(np.ravel(found), risks)


@pytest.mark.parametrize(
    "data",
    [
        DATA[DATA.event][:1],
        DATA.assign(time=0, event=True),
        DATA.assign(time=np.arange(300), event=np.arange(300) == 299),
        DATA.assign(time=DATA.a + 9, event=True),
        DATA.assign(time=DATA.a + 9, event=DATA.a > 0),
    ],
    ids=["one row", "one time", "the last row ends", "perfect order", "never at risk"],
)
def test_extreme_tables_give_falling_curves(data):
    model = tw.boost(SURV, data, n_trees=400, learning_rate=1, min_samples_leaf=1, max_leaves=8)
    chances = model.predict_survival(data, [0, 8, 9, 10, 300])
    assert np.isfinite(model.predict(data)).all() and np.isfinite(model.train_curve).all()
    assert (np.diff(chances, prepend=1, append=0) <= 0).all()


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("time ~ a", {"loss": "cox"}, r"Surv\(time, event\)"),
        (SURV, {"loss": "gamma"}, "survival time"),
        (SURV, {"shift": 1.0}, "shift is for"),
        (SURV, {"metric": "integrated_brier"}, "use 'concordance'"),
        (SURV, {"validation": NEW.assign(event=False)}, "need an event"),
    ],
)
def test_mistakes_are_named(formula, settings, message):
    with pytest.raises(ValueError, match=message):
        tw.boost(formula, DATA, **settings)
