"""What a fitted model answers, against its own draws."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import treewright as tw
from payloads import engine_from, payload_of
from tables import friedman, mixed

SMALL = {"n_trees": 12, "n_draws": 60, "burn_in": 30, "thin": 1, "seed": 0}


@pytest.fixture(scope="module", params=[0, 2], ids=["regression", "probit"])
def model(request):
    data = mixed(300, 0, classes=request.param, gaps=0.1)
    # One factor and one number have no gaps until prediction.
    return tw.bart("y ~ .", data.fillna({"few": "a", "tied": 0}), **SMALL)


@pytest.fixture(scope="module")
def new():
    data = mixed(150, 1, gaps=0.2)
    data.loc[:9, "many"] = "unseen"
    data.loc[10:12, "smooth"] = [np.inf, -np.inf, 0]
    return data


def latent_draws(model, data):
    """By the plain tree walker."""
    table = model._fitted.schema.code(data)
    sums = np.full((model.trace.size, len(data)), model._fitted.engine.base[0])
    for tree in range(model.settings["n_trees"]):
        for shape, first, values in model._fitted.engine.spells(tree):
            sums[first : first + len(values)] += values[:, shape.apply(table, 1)]
    return sums


@pytest.mark.slow
def test_draws_and_means_follow_the_stored_trees(model, new):
    latent = latent_draws(model, new)
    draws = model.predict_draws(new)
    if model.task == "regression":
        assert draws == pytest.approx(latent, abs=1e-12)
        assert model.predict(new) == pytest.approx(latent.mean(axis=0), abs=1e-12)
    else:
        assert draws == pytest.approx(stats.norm.cdf(latent), abs=1e-12)
        second = draws.mean(axis=0)
        assert model.predict_proba(new) == pytest.approx(np.c_[1 - second, second], abs=1e-12)
        assert list(model.predict(new)) == list(model.classes[(second > 0.5) * 1])
    assert list(map(model.predict_one, new.to_dict("records"))) == list(model.predict(new))


def test_the_sum_of_terms_is_the_latent_mean(model, new):
    total, table = model._fitted.engine, model._fitted.schema.code(new)
    terms = [total.term(index) for index in range(total.n_terms)]
    mean = total.base[0] + sum(scale * tree.predict(table, 1) for tree, scale, _ in terms)
    assert mean == pytest.approx(latent_draws(model, new).mean(axis=0), abs=1e-12)
    assert {tree.node(0).weight for tree, _, _ in terms} == {300}
    assert len(terms) < 12 * model.trace.size / 2


def test_leaves_hold_their_training_rows():
    data = mixed(300, 0, gaps=0.1)
    model = tw.bart("y ~ .", data, **SMALL)
    for shape, _, _ in model._fitted.engine.spells(0):
        nodes, counts = np.unique(
            shape.apply(model._fitted.schema.code(data), 1), return_counts=True
        )
        assert len(nodes) == shape.n_leaves
        assert [shape.node(node).rows for node in nodes] == list(counts)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.9999])
def test_intervals(model, new, level):
    draws, tails = model.predict_draws(new), [(1 - level) / 2, (1 + level) / 2]
    expected = np.quantile(draws, tails, axis=0).T
    assert model.predict_interval(new, level, "mean") == pytest.approx(expected, abs=1e-12)
    if model.task == "classification":
        with pytest.raises(ValueError, match="kind='mean'"):
            model.predict_interval(new, level)
        return
    for end, tail in zip(model.predict_interval(new, level).T, tails, strict=True):
        below = stats.norm.cdf(end, draws, model.sigma.reshape(-1, 1)).mean(axis=0)
        assert below == pytest.approx(tail, abs=1e-8)


def test_a_rows_answer_does_not_depend_on_its_batch(model, new):
    many = pd.concat([new] * 40)
    for method in model.predict, lambda data: model.predict_interval(data, kind="mean"):
        assert (method(many)[-150:] == method(new)).all()
        assert len(method(new[:0])) == 0
    assert model.predict_draws(new[:0]).shape == (120, 0)


def test_the_probit_trace_is_the_log_likelihood():
    data = mixed(2000, 0, classes=2)
    model = tw.bart("y ~ .", data, **SMALL)
    second = model.predict_draws(data)
    likelihood = np.log(np.where(data.y == "class1", second, 1 - second)).sum(axis=1)
    assert model.trace == pytest.approx(likelihood.reshape(2, 60))
    assert np.array_equal(model.sigma, np.ones((2, 60)))


def test_chains_have_their_own_streams_whatever_the_threads():
    x, y = friedman(100)
    models = [tw.bart(x, y, **SMALL, n_chains=3, n_jobs=n_jobs) for n_jobs in (1, 2, 7)]
    assert len({pickle.dumps(model) for model in models}) == 1
    assert len(set(models[0].sigma[:, -1])) == 3
    assert (tw.bart(x, y, **SMALL, n_chains=1).sigma == models[0].sigma[:1]).all()


def test_thinning_keeps_every_kth_iteration():
    x, y = friedman(100)
    thinned = tw.bart(x, y, **SMALL | {"n_draws": 20, "thin": 3})
    assert (thinned.predict_draws(x) == tw.bart(x, y, **SMALL).predict_draws(x)[2::3]).all()


def test_a_saved_model_answers_alike(model, new):
    again = pickle.loads(pickle.dumps(model))
    assert (again.predict_draws(new) == model.predict_draws(new)).all()
    assert (again.predict(new) == model.predict(new)).all()
    assert str(again) == str(model)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2])
def test_damaged_bytes_are_refused_or_harmless(classes, new):
    data = mixed(20, 0, classes, gaps=0.2)
    model = tw.bart("y ~ .", data, n_trees=3, n_draws=5, max_bins=4, seed=0)
    saved, rng, refused = payload_of(model._fitted.engine), np.random.default_rng(0), 0
    for position in range(len(saved)):
        damaged = bytearray(saved)
        damaged[position] = rng.choice([0, 1, 2, 127, 255, rng.integers(256)])
        try:
            engine = engine_from(bytes(damaged), model)
        except ValueError:
            refused += 1
            continue
        loaded = tw.Bart(replace(model._fitted, engine=engine, n_jobs=1))
        loaded.predict(new[:5])
        loaded.predict_one([0, 0, "a", "p"])
        loaded.predict_interval(new[:5], kind="mean" if classes else "prediction")
        engine.term(0)
        engine.spells(0)
        str(loaded)
    assert refused > len(saved) / 5


@pytest.mark.slow
def test_one_tree_can_grow_many_leaves():
    x = np.arange(2000.0)[:, None] // 10
    y = x[:, 0] + np.random.default_rng(0).normal(0, 0.1, 2000)
    model = tw.bart(x, y, n_trees=1, power=0, base=0.5, burn_in=3000, n_draws=10, seed=0)
    assert model.summary().mean_leaves == pytest.approx(128, abs=1)
    assert np.abs(model.predict(x) - y).mean() < 1
    assert model.predict_draws(x) == pytest.approx(latent_draws(model, x))


def test_gaps_alone_can_decide():
    x = np.where(np.arange(100) % 2, np.nan, 1.0)[:, None]
    assert (tw.bart(x, np.isnan(x[:, 0]), **SMALL).predict(x) == np.isnan(x[:, 0])).all()


def test_what_training_never_missed_takes_the_larger_side():
    data = pd.DataFrame({"g": ["a"] * 10 + ["b"] * 30, "y": np.r_[np.zeros(10), np.ones(30)]})
    answers = tw.bart("y ~ g", data, **SMALL).predict({"g": ["b", "new", None, "a"]})
    assert answers[0] == answers[1] == answers[2] > answers[3]


@pytest.mark.slow
def test_every_level_of_a_wide_factor_is_learnt():
    rng = np.random.default_rng(0)
    effects, codes = rng.normal(size=600), np.arange(6000) % 600
    data = pd.DataFrame({"g": [f"g{code}" for code in codes], "y": rng.normal(effects[codes], 0.3)})
    model = tw.bart("y ~ g", data, n_draws=50, burn_in=200, thin=1, seed=0)
    assert np.abs(model.predict(data[:600]) - effects).max() < 0.6
    assert model.importance() == {"g": 1}
    tree, _, _ = model._fitted.engine.term(500)
    assert tree.node(0).split.test.column == 0


@pytest.mark.parametrize(
    "change", [lambda y: y * 2.0**-40, lambda y: y * 2.0**40, lambda y: y + 1e9]
)
def test_the_scale_of_the_response_does_not_matter(change):
    x, y = friedman(100)
    y = np.round(y * 64) / 64
    expected = change(tw.bart(x, y, **SMALL).predict(x))
    assert tw.bart(x, change(y), **SMALL).predict(x) == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize("rows", [1, 20])
def test_a_constant_response(rows):
    x = np.arange(float(rows))[:, None]
    model = tw.bart(x, np.full(rows, 3.5), **SMALL)
    assert (model.predict(x) == 3.5).all()
    assert (model.predict_interval(x) == 3.5).all()
    assert "1.00 leaves" in str(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize(
    "settings",
    [{"k": 0.01}, {"k": 1e6}, {"sigma_guess": 1e300}, {"sigma_guess": 1e-300}, {"power": 1e9}],
)
def test_extreme_priors_give_finite_answers(settings):
    x, y = friedman(50)
    model = pickle.loads(pickle.dumps(tw.bart(x, y, **SMALL | settings)))
    assert np.isfinite(model.predict_interval(x)).all()


@pytest.mark.parametrize(
    ("y", "settings", "error", "words"),
    [
        (list("abcabc"), {}, ValueError, "3 classes; use forest or boost"),
        (list("aaaaaa"), {}, ValueError, "only one class"),
        (range(6), {"n_trees": 10**12}, MemoryError, "n_trees"),
        (range(6), {"n_draws": 10**30}, MemoryError, "n_draws"),
        (range(6), {"n_chains": 0}, ValueError, "n_chains"),
        (range(6), {"base": 1}, ValueError, "base"),
    ],
)
def test_refusals(y, settings, error, words):
    with pytest.raises(error, match=words):
        tw.bart(np.arange(6.0)[:, None], np.array(y), **settings)
