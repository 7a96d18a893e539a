"""What a self-tuned fit derives."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw

pytestmark = pytest.mark.slow


def error(model, rows):
    return float(np.mean((model.predict(rows) - rows["y"]) ** 2))


def normal(rng, n_rows, width):
    return pd.DataFrame(rng.normal(size=(n_rows, width))).add_prefix("x")


def slanted(rng, n_rows):
    x = normal(rng, n_rows, 5)
    return x.assign(y=2 * np.abs(x.x0 - x.x1 + x.x2 + x.x3) + 0.5 * rng.normal(size=n_rows))


def ratio(rng, n_rows):
    size = rng.lognormal(0, 2, n_rows)
    each = rng.uniform(1, 8, n_rows)
    return pd.DataFrame({"rooms": size * each, "homes": size, "y": each + rng.normal(size=n_rows)})


def pairs(rng, n_rows):
    role, manager = rng.integers(20, size=(2, n_rows))
    effect = np.random.default_rng(0).normal(size=(20, 20))[role, manager]
    levels = {"role": pd.Categorical(role), "manager": pd.Categorical(manager)}
    return pd.DataFrame(levels | {"y": effect + 0.5 * rng.normal(size=n_rows)})


def noise(rng, n_rows):
    x = normal(rng, n_rows, 6)
    x["t"] = pd.to_datetime(rng.integers(10**9, 2 * 10**9, n_rows), unit="s")
    for name in "fg":
        x[name] = pd.Categorical(rng.integers(30, size=n_rows))
    return x.assign(y=rng.normal(size=n_rows))


@pytest.mark.parametrize(("draw", "name"), [(slanted, "more"), (ratio, " / ")])
def test_it_finds_what_trees_cannot_see_and_reports_an_honest_loss(draw, name):
    rng = np.random.default_rng(1)
    train, new = draw(rng, 800), draw(rng, 8000)
    model, plain = tw.boost("y ~ .", train), tw.boost("y ~ .", train, derive=False)
    assert any(name in each for each in model.derived)
    assert not plain.derived and plain.settings["derive"] is False
    assert error(model, new) < 0.85 * error(plain, new)
    assert 0.85 < model.summary().validation_loss / error(model, new) < 1.4
    low, high = model.predict_interval(new, level=0.9).T
    assert 0.86 < np.mean((low <= new["y"]) & (new["y"] <= high)) < 0.96
    again = tw.boost("y ~ .", train, **json.loads(json.dumps(model.settings)))
    assert_array_equal(again.predict(new), model.predict(new))
    assert tw.boost("y ~ .", train, n_jobs=1)._to_bytes() == model._to_bytes()


def test_it_finds_a_pair_of_ids():
    rng = np.random.default_rng(2)
    train, new = pairs(rng, 2000), pairs(rng, 5000)
    settings = {"max_leaves": 4}
    model, plain = (tw.boost("y ~ .", train, derive=each, **settings) for each in (None, False))
    assert "mean by (role, manager)" in model.derived
    assert error(model, new) < error(plain, new)
    assert model.summary().validation_loss > 0.9 * error(model, new)


def test_with_time_the_calendar_is_judged_on_later_rows():
    times = pd.date_range("2024-03-01", periods=1500, freq="h", tz="Europe/Paris")
    mean = 3.0 * (times.day_of_week > 4) + 2.0 * (times.hour > 8)
    data = pd.DataFrame({"t": times, "y": mean + np.random.default_rng(3).normal(size=1500)})
    model = tw.boost("y ~ t", data[:1200], time="t")
    assert {"weekday(t)", "timeofday(t)"} <= set(model.derived)
    assert error(model, data[1200:]) < 1.3
    with pytest.raises(ValueError, match=r"'weekday\(t\)' is derived.*put it in the formula"):
        model.dependence(data, "weekday(t)")
    derived = tw.boost("y ~ t + hour(t) + month(t)", data[:1200], time="t").derived
    assert derived == ["weekday(t)"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["numbers", "classes", "auc", "survival", "time", "own loss"])
def test_pure_noise_derives_nothing(kind, seed):
    data, formula, keywords = noise(np.random.default_rng(seed), 200 + 150 * seed), "y ~ .", {}
    match kind:
        case "classes" | "auc":
            data["y"], keywords = data["y"] > 0.5, {"metric": "auc" if kind == "auc" else None}
        case "survival":
            data, formula = data.assign(y=np.exp(data["y"]), e=data.index % 3 > 0), "Surv(y, e) ~ ."
        case "time":
            keywords = {"time": "t"}
        case "own loss":
            keywords = {"loss": lambda truth, scores: (scores - truth, np.ones(len(truth)))}
    assert tw.boost(formula, data, **keywords).derived == []


@pytest.mark.parametrize("kind", ["three classes", "survival", "rates", "quantile", "validation"])
def test_every_kind_of_response_gains(kind):
    rng = np.random.default_rng(4)
    data, formula, keywords = slanted(rng, 900), "y ~ .", {}
    match kind:
        case "three classes":
            data["y"] = pd.cut(data["y"], [-9, 2, 4, 99], labels=[*"abc"]).astype(str)
        case "survival":
            data = data.assign(y=np.exp(-data["y"]), e=data.index % 5 > 0)
            formula = "Surv(y, e) ~ ."
        case "rates":
            data["years"] = rng.uniform(1, 3, 900)
            data["y"], keywords = rng.poisson(data["years"] * data["y"] ** 2), {"exposure": "years"}
        case "quantile":
            keywords = {"loss": "quantile", "quantile": 0.8}
        case "validation":
            keywords = {"validation": slanted(rng, 400)}
    model = tw.boost(formula, data, **keywords)
    plain = tw.boost(formula, data, derive=False, **keywords)
    assert model.derived
    assert model.summary().validation_loss < plain.summary().validation_loss


def test_a_monotone_constraint_still_holds():
    train = slanted(np.random.default_rng(5), 600)
    train["y"] += np.sin(3 * train["x4"]) + train["x4"] * (2 + train["x0"])
    model = tw.boost("y ~ .", train, monotone={"x4": 1})
    assert model.derived
    answers = [model.predict(train.assign(x4=value)) for value in np.linspace(-3, 3, 25)]
    assert (np.diff(answers, axis=0) >= 0).all()


@pytest.mark.parametrize("keywords", [{"interactions": [["x0", "x1"]]}, {"max_depth": 1}])
def test_predictors_that_are_kept_apart_stay_apart(keywords):
    rng = np.random.default_rng(6)
    train = normal(rng, 600, 4).eval("y = abs(x0 - x1) + abs(x2 + x3) + x0 * x2")
    model = tw.boost("y ~ .", train, **keywords)
    assert bool(model.derived) == ("interactions" in keywords)
    steps = [
        model.predict(train.assign(x0=1, x2=x)) - model.predict(train.assign(x0=0, x2=x))
        for x in (-1, 1)
    ]
    assert_allclose(*steps, atol=1e-12)


def test_recipes_that_are_given_are_kept_and_the_rest_is_tuned():
    train = slanted(np.random.default_rng(7), 100)
    model = tw.boost("y ~ .", train, derive=[{"ratio": ["x0", "x4"]}], blend=True)
    assert model.derived == ["x0 / x4"] and model.settings["blend"]


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_the_responses_scale_changes_nothing(factor):
    train = slanted(np.random.default_rng(8), 400)
    model, scaled = (tw.boost("y ~ .", train.assign(y=train["y"] * x)) for x in (1, factor))
    assert scaled.derived == model.derived != []
    assert_allclose(scaled.predict(train) / factor, model.predict(train), rtol=1e-9)


def test_hostile_numbers():
    rng = np.random.default_rng(9)
    train = slanted(rng, 600)
    train["huge"], train["tiny"] = rng.normal(size=(2, 600)) * [[1e300], [1e-300]]
    train["large"], train["empty"], train["one"] = rng.normal(size=600) * 1e149, np.nan, 1.0
    train["x0"] = train["x0"] * 1e-10
    train["x1"] = train["x1"] + 1.7e9
    train.loc[::40, "x2"], train.loc[1::40, "x3"] = np.inf, np.nan
    with np.errstate(all="raise", under="ignore"):
        model = tw.boost("y ~ .", train)
    assert model.derived
    assert error(model, train) < 0.2 * train["y"].var()
