"""What a forest settles by itself: the leaf size, chance among levels, and a side for gaps."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from learners import outputs
from tables import mixed, table

each_forest = pytest.mark.parametrize("learner", [tw.forest, tw.bagging])
FEW = {"n_trees": 40, "seed": 1, "n_jobs": 1}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@each_forest
@pytest.mark.parametrize("has_classes", [False, True])
def test_leaves_are_small_for_a_clean_signal_and_large_for_noise(learner, has_classes):
    x = noise(1500, 2)
    clean, noisy = (
        learner(x, y > 0 if has_classes else y, **FEW).settings["min_samples_leaf"]
        for y in (np.sin(3 * x[:, 0]) * x[:, 1], noise(1500, seed=1))
    )
    assert clean <= 3 < 20 < noisy


@pytest.mark.parametrize("classes", [0, 3])
def test_the_choice_is_reported_and_repeats_on_any_threads(classes):
    data = mixed(400, 0, classes)
    fit = tw.forest("y ~ .", data, **FEW)
    assert f"Fewest rows in a leaf:  {fit.settings['min_samples_leaf']}\n" in str(fit)
    for settings in (fit.settings, FEW | {"n_jobs": 3}):
        assert pickle.dumps(tw.forest("y ~ .", data, **settings)) == pickle.dumps(fit)


def test_no_class_is_ruled_out_unless_the_leaf_size_is_given():
    iris = tw.datasets.iris()
    fit = tw.forest("Species ~ .", iris, **FEW)
    proba = pickle.loads(pickle.dumps(fit)).predict_proba(iris)
    assert proba.min() == pytest.approx(1 / 151 / 3)
    assert proba.sum(axis=1) == pytest.approx(1)
    explained = fit.explain(iris)
    np.testing.assert_allclose(explained.base + explained.values.sum(axis=1), proba, atol=1e-9)
    assert tw.forest("Species ~ .", iris, min_samples_leaf=1, **FEW).predict_proba(iris).min() == 0


@pytest.mark.parametrize(
    ("value", "count"), [(3, 3), (0.29, 29), (1.0, 100), (1e-9, 1), ("sqrt", 10)]
)
def test_max_features_is_a_count_a_share_or_sqrt(value, count):
    fit = tw.forest(noise(5, 100), noise(5), n_trees=1, max_features=value)
    assert fit.settings["max_features"] == count


@pytest.mark.parametrize("value", [0, 3, 1.5, "log2", True])
def test_other_values_of_max_features_are_refused(value):
    with pytest.raises((TypeError, ValueError), match="max_features"):
        tw.forest(noise(5, 2), noise(5), max_features=value)


@pytest.mark.slow
@each_forest
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_a_factor_of_noise_costs_little(learner, classes):
    data = mixed(3000, 0, classes)
    codes = pd.Categorical(np.random.default_rng(1).integers(300, size=3000))
    trials = [
        tw.try_tree(learner("y ~ .", t[:1500], min_samples_leaf=5, **FEW), t[1500:])
        for t in (data, data.assign(zip=codes))
    ]
    plain, noisy = (trial.error_rate if classes else trial.rmse for trial in trials)
    assert noisy < (1.08 if classes else 1.03) * plain


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_thousands_of_real_levels_are_learned(classes):
    store = np.arange(4096).repeat(8)
    y = (store % classes).astype(str) if classes else noise(4096)[store]
    x = {"store": pd.Categorical(store), "other": noise(len(store))}
    found = tw.forest(x, y, n_trees=5, seed=1).predict(x | {"other": noise(len(store), seed=1)})
    assert (np.mean(found != y) if classes else np.mean((found - y) ** 2)) < 0.1


def test_two_factors_that_only_interact_are_learned():
    a, b = (each.ravel().repeat(4) for each in np.indices((16, 16)))
    x, y = {"a": pd.Categorical(a), "b": pd.Categorical(b)}, (a + b) % 2 == 1
    assert np.mean(tw.forest(x, y, **FEW).predict(x) == y) > 0.95


@each_forest
@pytest.mark.parametrize("decimals", [1, 9])
def test_two_rows_do_not_decide_the_answer_for_missing_values(learner, decimals):
    x = noise(600, 3).round(decimals)
    y = x[:, 0] + noise(600, seed=1) / 2
    x[np.argsort(y)[-2:], 0] = np.nan
    assert abs(learner(x, y, **FEW).predict(x * [np.nan, 1, 1]).mean()) < 0.7


@pytest.mark.slow
def test_intervals_cover_when_rows_alternate():
    x = np.c_[np.arange(6000) % 2, np.random.default_rng(7).random((6000, 3))]
    y = 10 * x[:, 1] + np.where(x[:, 0], 3, 0.1) * noise(6000)
    low, high = tw.forest(x[:4000], y[:4000], **FEW).predict_quantiles(x[4000:], [0.05, 0.95]).T
    assert np.mean((low <= y[4000:]) & (y[4000:] <= high)) == pytest.approx(0.9, abs=0.03)


def test_large_leaves_keep_a_sample_of_their_responses():
    x, y = noise(20_000, 1), noise(20_000, seed=1)
    fit = tw.forest(x, y, n_trees=20, min_samples_leaf=3000, seed=1)
    # The out-of-bag answers take 8 bytes a row.
    assert len(pickle.dumps(fit)) < 16 * 20_000
    found = fit.predict_quantiles(x[:100], [0.025, 0.5, 0.84]).mean(axis=0)
    assert found == pytest.approx([-1.96, 0, 1], abs=0.15)


def test_printing_builds_no_matrix_that_it_does_not_show():
    fit = tw.forest(
        noise(4000, 1),
        np.arange(4000) % 1000,
        task="classification",
        n_trees=2,
        max_depth=2,
        min_samples_leaf=1,
    )
    tracemalloc.start()
    text = str(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "too large to show" in text and peak < 2e6
    assert fit.summary().confusion.shape == (1000, 1000)


def test_a_forest_that_cannot_fit_is_refused_after_its_first_trees():
    x = noise(20_000, 2)
    # 300 bytes a tree would fit; the true size is near a megabyte.
    with pytest.raises(MemoryError, match="lower n_trees"):
        tw.forest(x, x.sum(axis=1), n_trees=10**7 // 5, min_samples_leaf=1)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_each_stage_is_the_forest_of_that_many_trees(classes):
    data = mixed(150, 0, classes, 0.1)
    fit = tw.forest("y ~ .", data, n_trees=4, seed=1)
    answers = list(fit.staged_predict(data))
    finest = list(fit.staged_predict_proba(data)) if classes else answers
    assert len(answers) == len(finest) == 4
    for count in (1, 4):
        fewer = tw.forest("y ~ .", data, **fit.settings | {"n_trees": count})
        assert np.array_equal(answers[count - 1], fewer.predict(data))
        assert np.array_equal(finest[count - 1], outputs(fewer, data))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 3])
def test_the_plot_shows_the_test_error(classes):
    from matplotlib.figure import Figure

    fit, test = tw.forest("y ~ .", mixed(150, 0, classes), **FEW), mixed(80, 1, classes)
    out_of_bag, on_test = fit.plot(data=test, ax=Figure().subplots()).lines
    trial = tw.try_tree(fit, test)
    assert np.array_equal(out_of_bag.get_ydata(), fit.oob_curve)
    assert on_test.get_ydata()[-1] == pytest.approx(trial.error_rate if classes else trial.mse)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 3, 4])
def test_small_leaves_do_not_win_by_luck_on_a_rare_class(seed):
    loans = table("modeldata/lending_club")
    train, test = tw.divide_train_test(loans, seed=1, stratify="Class")
    fit = tw.forest("Class ~ .", train, n_trees=140, seed=seed)
    assert fit.settings["min_samples_leaf"] > 50
    assert tw.try_tree(fit, test).auc > 0.75


def test_a_rare_class_with_a_sharp_cause_keeps_small_leaves():
    x = np.random.default_rng(0).random((3000, 2))
    fit = tw.forest(x, x.min(axis=1) > 0.8, n_trees=100, seed=1)
    assert fit.settings["min_samples_leaf"] < 20


def test_wild_responses_do_not_choose_the_leaves_of_all_other_rows():
    rng = np.random.default_rng(0)
    x = rng.random((2500, 3))
    y = np.r_[99999, -88888, 5 * x[2:1500, 0] + rng.normal(size=1498) / 2]
    fit = tw.forest(x[:1500], y, n_trees=60, seed=1)
    assert np.median(np.abs(fit.predict(x[1500:]) - 5 * x[1500:, 0])) < 0.3


@pytest.mark.slow
def test_the_pilot_sees_a_separable_class_of_twenty_rows_in_many():
    x, y = noise(250_000, 2), np.arange(250_000) < 20
    x[y, 0] += 8
    fit = tw.forest(x, y, n_trees=24, seed=1)
    assert fit.predict(noise(300, 2, seed=1) + np.array([8, 0])).mean() > 0.9


@pytest.mark.slow
def test_a_sharp_cause_of_some_rare_rows_does_not_leave_the_others_without_a_chance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 4))
    x[:15, 0] += 8
    chance = 1 / (1 + np.exp(5.5 - x[:, 1] - 4 * (x[:, 0] > 5)))
    fit = tw.forest(x, rng.random(len(x)) < chance, n_trees=100, seed=1)
    assert fit.settings["min_samples_leaf"] >= 13


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_weighted_sample_of_the_censored_gives_the_cohorts_risk(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(20_000, 4))
    hazard = 0.01 * np.exp(0.7 * x[:, 0])
    times = rng.exponential(1 / hazard)
    is_event = times < 3
    kept = is_event | (rng.random(len(x)) < 0.05)
    y = np.rec.fromarrays([is_event, np.minimum(times, 3)])
    fit = tw.forest(x[kept], y[kept], weights=np.where(is_event, 1, 20)[kept], n_trees=100, seed=1)
    risk = 1 - fit.predict_survival(noise(2000, 4, seed=9), [2.9]).mean()
    assert risk == pytest.approx(np.mean(1 - np.exp(-2.9 * hazard)), rel=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_of_noise_gets_nearly_its_base_rate(seed):
    y = np.random.default_rng(seed).random(6000) < 0.007
    fit = tw.forest(noise(6000, 5, seed=seed + 10), y, n_trees=100, seed=0)
    chances = fit.predict_proba(noise(2000, 5, seed=9))[:, 1]
    assert chances.std() < y.mean() / 2
