"""Partial dependence and permutation importance equal their definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed
from treewright._results import dependence

WEIGHTS = np.random.default_rng(0).exponential(size=150) * (np.arange(150) % 9 > 0)


@each_learner()
def test_dependence_on_two_predictors_is_the_weighted_mean_answer(learner, monkeypatch):
    monkeypatch.setattr(dependence, "_BLOCK_ROWS", 100)
    data = usable(learner, mixed(150, 0, classes=2, gaps=0.05))
    fit = learner.fit("y ~ .", data)
    found = fit.dependence(data, ["few", "many"], WEIGHTS)
    assert found.mean.shape == (3, 7, 2)
    for i, j in [(0, 0), (1, 6), (2, 3)]:
        rows = data.assign(few=found.grid["few"][i], many=found.grid["many"][j])
        np.testing.assert_allclose(found.mean[i, j], np.average(outputs(fit, rows), 0, WEIGHTS))


def test_dependence_takes_the_fits_weights_and_gives_dates():
    data = mixed(150, 0).assign(w=WEIGHTS, tied=lambda x: pd.to_datetime(x.tied, unit="D"))
    fit = tw.cart("y ~ .", data, weights="w", cp=0)
    found = fit.dependence(data, "tied")
    means = [np.average(fit.predict(data.assign(tied=x)), 0, WEIGHTS) for x in found.grid["tied"]]
    assert np.ptp(means) > 0.5 and found.lower is None
    np.testing.assert_allclose(found.mean, means)
    for names in (["few", "few"], [], ["few", "many", "tied"]):
        with pytest.raises(ValueError, match="one predictor or two different"):
            fit.dependence(data, names)


@pytest.mark.parametrize("classes", [0, 2])
def test_barts_band_is_the_interval_of_the_mean(classes):
    data = mixed(150, 0, classes)
    fit = tw.bart("y ~ .", data, n_trees=10, n_draws=40, burn_in=20, thin=1, seed=1)
    found = fit.dependence(data, "tied")
    draws = fit.predict_draws(data.assign(tied=found.grid["tied"][2])).mean(axis=1)
    figures = [np.ravel(each[2])[-1] for each in (found.mean, found.lower, found.upper)]
    np.testing.assert_allclose(figures, [draws.mean(), *np.quantile(draws, [0.025, 0.975])])


def test_permutation_importance_is_the_rise_in_the_metric():
    data = mixed(150, 0).assign(w=WEIGHTS + 0.1, tied=lambda x: x.tied + 1)
    fit = tw.forest("y ~ . + log(tied)", data, n_trees=5, weights="w", seed=1)
    scores = fit.permutation_importance(data, "r2", seed=3, n_repeats=1)
    order, base = np.random.default_rng(3).permutation(150), tw.try_tree(fit, data).r2
    for name in ("smooth", "tied", "few"):
        shuffled = data.assign(**{name: data[name].to_numpy()[order]})
        assert scores[name] == pytest.approx(base - tw.try_tree(fit, shuffled).r2)
    assert scores["log(tied)"] == scores["tied"]
    assert list(scores.values()) == sorted(scores.values(), reverse=True)


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (tw.tree, {"mincut": 100, "minsize": 200}),
        (tw.forest, {"n_trees": 20, "min_samples_leaf": 50, "seed": 1}),
        (tw.boost, {"n_trees": 15, "max_depth": 1, "seed": 1}),
    ],
)
def test_it_finds_the_cause_of_a_class_that_is_never_the_likeliest(learner, settings):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((4000, 4)), columns=["a", "b", "cause", "d"])
    data["y"] = rng.random(4000) < np.where(data.cause > 0.8, 0.2, 0.005)
    fit, test = learner("y ~ .", data[:2000], **settings), data[2000:]
    assert not fit.predict(test).any()
    (name, first), (_, second), *_ = fit.permutation_importance(test, seed=1).items()
    assert name == "cause" and first > 5 * abs(second)


@pytest.mark.parametrize("learner", [tw.forest, tw.boost])
def test_an_ensembles_results_pickle(learner):
    data = mixed(100, 0, classes=2)
    fit = learner("y ~ .", data, n_trees=3, seed=1)
    results = fit.nodes(), fit.dependence(data, "few"), tw.try_tree(fit, data), *fit.trees
    trees, *again = pickle.loads(pickle.dumps((fit.trees, *results)))
    assert list(map(str, again)) == list(map(str, results))
    assert list(map(str, trees)) == list(map(str, fit.trees))
