import itertools

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from payloads import payload_of
from tables import boston, friedman, mixed

LOSSES = ["squared", "absolute", "quantile", "poisson", "logistic", "multinomial"]


def table_for(loss, rows, seed=0):
    data = mixed(rows, seed, classes={"logistic": 2, "multinomial": 3}.get(loss, 0), gaps=0.1)
    return data.assign(y=np.floor(np.exp(data.y / 2))) if loss == "poisson" else data


def answers(model, data):
    return model.predict(data) if model.classes is None else model.predict_proba(data)[:, -1]


@pytest.mark.slow
def test_the_textbook_boston_figure():
    train, test = boston()
    settings = {"max_depth": 3, "learning_rate": 0.001, "min_samples_leaf": 1}
    model = tw.boost("medv ~ .", train, n_trees=5000, **settings)
    assert np.mean((model.predict(test) - test.medv) ** 2) <= 14.5
    assert set(list(model.importance())[:2]) == {"lstat", "rm"}


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_constraints_hold(loss, direction):
    data = table_for(loss, 600)
    data["smooth"] += 2 * np.sin(3 * data.smooth)
    grids = {"smooth": np.linspace(-5, 5, 60), "tied": np.arange(6.0)}
    monotone = {"smooth": direction, "tied": -direction}
    settings = {"loss": loss, "n_trees": 25, "min_samples_leaf": 5, "subsample": 0.8, "seed": 1}
    free = tw.boost("y ~ .", data, **settings)
    bound = tw.boost("y ~ .", data, monotone=monotone, **settings)

    def steps(model, name):
        sweep = data.head(40).drop(columns=name).merge(pd.DataFrame({name: grids[name]}), "cross")
        return monotone[name] * np.diff(answers(model, sweep).reshape(40, -1))

    assert all(steps(free, name).min() < -1e-3 for name in grids)
    assert all(steps(bound, name).min() >= -1e-12 for name in grids)
    assert max(steps(bound, name).max() for name in grids) > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_threads_make_no_difference(loss):
    data = table_for(loss, 30_000).assign(w=np.arange(30_000) % 7 + 0.1)
    settings = {"loss": loss, "n_trees": 3, "subsample": 0.7, "validation": 0.02, "weights": "w"}
    fits = [tw.boost("y ~ .", data, seed=5, n_jobs=n, **settings) for n in (1, 2, 7)]
    assert len({payload_of(fit._fitted.engine) for fit in fits}) == 1


def test_the_order_of_rows_makes_no_difference():
    data = mixed(3000, 0, gaps=0.1)
    fits = [tw.boost("y ~ .", rows, n_trees=10) for rows in (data, data.sort_values("y"))]
    assert payload_of(fits[0]._fitted.engine) == payload_of(fits[1]._fitted.engine)


@pytest.mark.slow
def test_leaves_that_lose_their_histograms_split_alike():
    """Copies of columns change nothing but the memory that a histogram needs."""
    x, y = friedman(400, 5)
    padded = np.tile(x, 120)
    settings = {"n_trees": 1, "max_leaves": None, "min_samples_leaf": 1, "max_depth": 9}
    narrow, wide = tw.boost(x, y, **settings), tw.boost(padded, y, **settings)
    assert narrow.trees[0].n_leaves > 200
    assert np.array_equal(narrow.predict(x), wide.predict(padded))


def test_subsampling_follows_the_seed():
    x, y = friedman(500)
    first = tw.boost(x, y, subsample=0.5, n_trees=10)
    again = tw.boost(x, y, subsample=0.5, n_trees=10, seed=first.seed)
    other = tw.boost(x, y, subsample=0.5, n_trees=10, seed=first.seed + 1)
    assert np.array_equal(first.predict(x), again.predict(x))
    assert not np.array_equal(first.predict(x), other.predict(x))
    assert first.train_curve[-1] == pytest.approx(np.mean((first.predict(x) - y) ** 2))


@pytest.mark.parametrize("loss", ["squared", "quantile"])
def test_a_sample_may_be_empty(loss):
    x, y = friedman(30)
    model = tw.boost(x, y, loss=loss, subsample=1e-9, n_trees=3, seed=0)
    assert np.array_equal(model.predict(x), model.predict(x, n_trees=0))


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_quantiles_cover_their_share(share):
    x, y = friedman(6000, 5)
    model = tw.boost(x[:4000], y[:4000], loss="quantile", quantile=share, max_leaves=6, n_trees=100)
    is_covered = y <= model.predict(x)
    assert is_covered[:4000].mean() == pytest.approx(share, abs=0.005)
    assert is_covered[4000:].mean() == pytest.approx(share, abs=0.05)


def test_a_whole_weight_repeats_a_row():
    x, y = friedman(60, 5)
    counts = np.arange(60) % 3
    settings = {"min_samples_leaf": 1, "max_depth": 2, "n_trees": 10, "l2": 1}
    weighted = tw.boost(x, y, weights=counts, **settings)
    repeated = tw.boost(x.loc[x.index.repeat(counts)], y.repeat(counts), **settings)
    np.testing.assert_allclose(weighted.predict(x), repeated.predict(x), rtol=1e-9)
    root = weighted.trees[3]._fitted.engine.node(0)
    assert (root.rows, root.weight) == (40, 60)


def test_a_factor_takes_its_best_set():
    rng = np.random.default_rng(0)
    level = np.repeat(list("abcdef"), 30)
    y = np.repeat(rng.normal(size=6), 30) + rng.normal(size=180)

    def fitted(left):
        return np.where(left, y[left].mean(), y[~left].mean())

    sets = (each for size in (1, 2, 3) for each in itertools.combinations("abcdef", size))
    best = min((fitted(np.isin(level, each)) for each in sets), key=lambda f: np.sum((f - y) ** 2))
    model = tw.boost({"level": level}, y, n_trees=1, max_depth=1, learning_rate=1)
    np.testing.assert_allclose(model.predict({"level": level}), best)
    assert model.importance()["level"] == pytest.approx(np.sum((best - y.mean()) ** 2))


def test_a_factor_of_noise_does_not_crowd_out_a_weak_signal():
    rng = np.random.default_rng(0)
    data = {"noise": rng.integers(0, 200, 6000).astype(str).astype(object) + "a"}
    data["signal"] = rng.random(6000)
    y = 0.35 * data["signal"] + rng.normal(size=6000)
    model = tw.boost(data, y, n_trees=1, max_depth=1)
    assert model.importance()["noise"] == 0 < model.importance()["signal"]


def test_unseen_levels_go_with_the_missing_and_rare_ones_keep_their_say():
    level = ["a"] * 50 + ["b"] * 50 + [None] * 30 + ["rare"] * 3
    y = np.r_[np.zeros(50), np.ones(50), np.full(30, 5.0), np.zeros(3)]
    model = tw.boost({"level": level}, y, n_trees=100)
    rare, unseen, missing, a = model.predict({"level": ["rare", "new", None, "a"]})
    assert unseen == missing > 4 and abs(rare - a) < 0.1


def test_a_thousand_levels_are_all_told_apart():
    codes = np.arange(12_000) % 1000
    data, y = {"level": pd.Categorical(codes)}, (codes * 7919 % 13).astype(float)
    model = tw.boost(data, y, n_trees=20, learning_rate=0.5)
    np.testing.assert_allclose(model.predict(data), y, atol=1e-3)


@pytest.mark.parametrize("like", [-1.0, 1.0])
def test_missing_values_learn_their_side(like):
    x = np.r_[np.linspace(-1, 1, 200), np.full(30, np.nan)]
    model = tw.boost({"x": x}, np.sign(np.nan_to_num(x, nan=like)), max_depth=1, n_trees=100)
    assert model.predict_one([None]) == model.predict_one([like]) == pytest.approx(like, abs=1e-3)


def test_a_long_tail_keeps_its_resolution():
    x = np.random.default_rng(0).lognormal(0, 1.5, 100_000)
    model = tw.boost({"x": x}, x, n_trees=10, learning_rate=1, min_samples_leaf=1)
    equal_bins = pd.Series(x).groupby(pd.qcut(x, 255, labels=False)).transform("mean")
    assert model.train_curve[-1] < 0.4 * np.mean((equal_bins - x) ** 2)


def test_a_rare_class_does_not_make_the_fit_diverge():
    x, y = friedman(5000)
    rare = y + 3 * np.random.default_rng(1).normal(size=5000) > 30
    curve = tw.boost(x, rare, n_trees=30, learning_rate=0.5).train_curve
    assert 5 < rare.sum() < 30 and (np.diff(curve) <= 1e-9).all()


def test_one_wild_response_leaves_the_others_their_digits():
    x = np.arange(200.0)
    y = np.r_[1e7, x[1:] > 100]
    model = tw.boost({"x": x}, y, n_trees=1, learning_rate=1, min_samples_leaf=1)
    np.testing.assert_allclose(model.predict({"x": x}), y, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"loss": "hinge"}, ValueError, "loss must be one of"),
        ({"loss": "poisson"}, ValueError, "0 or more"),
        ({"loss": "logistic"}, ValueError, "two classes"),
        ({"loss": "squared", "task": "classification"}, ValueError, "is for regression"),
        ({"quantile": 0.9}, ValueError, "needs loss='quantile'"),
        ({"learning_rate": 0}, ValueError, "learning_rate"),
        ({"max_bins": 256}, ValueError, "max_bins"),
        ({"loss": "gamma"}, ValueError, "above 0"),
        ({"loss": "tweedie"}, ValueError, "0 or more"),
        ({"power": 1.2}, ValueError, "needs loss='tweedie'"),
        ({"loss": "custom"}, ValueError, "pass that as loss"),
        ({"max_features": 9}, ValueError, "max_features"),
        ({"validation": [([1], [2])]}, TypeError, "not a list"),
        ({"validation": [np.ones((3, 2)), np.ones(3)]}, TypeError, "as a tuple"),
        ({"n_trees": 5, "patience": 3}, ValueError, "validation="),
        ({"validation": 1.0}, ValueError, "validation"),
        ({"validation": 0.001}, ValueError, "holds out none"),
        ({"validation": {"smooth": [1.0]}}, ValueError, "in validation: it lacks the response"),
        ({"monotone": {"smoth": 1}}, ValueError, "did you mean 'smooth'"),
        ({"monotone": {"few": 1}}, ValueError, "no order"),
        ({"monotone": {"smooth": 2}}, ValueError, "from -1 to 1"),
        ({"monotone": [1, 0, 0, 0]}, TypeError, "monotone must map"),
        ({"n_trees": 10**12}, MemoryError, "n_trees"),
    ],
)
def test_bad_settings_are_named(settings, error, words):
    with pytest.raises(error, match=words):
        tw.boost("y ~ .", mixed(100, 0), **settings)
