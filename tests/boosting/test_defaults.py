"""What `boost` gives with nothing set, judged on new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from learners import outputs
from payloads import payload_of
from tables import friedman, mixed
from treewright._holdout import sampling


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.mark.parametrize(
    ("classes", "keywords"),
    [
        (0, {}),
        (2, {"validation": 0.3}),
        (3, {"max_leaves": 3}),
        (0, {"loss": "quantile", "quantile": 0.9}),
    ],
)
def test_the_settings_repeat_the_fit(classes, keywords):
    data = mixed(240, 1, classes, gaps=0.1)
    fit = tw.boost("y ~ .", data, **keywords)
    again = tw.boost("y ~ .", data, **json.loads(json.dumps(fit.settings)))
    assert payload_of(again._fitted.engine) == payload_of(fit._fitted.engine)
    assert fit.n_rows == 240 and fit.settings["n_trees"] == fit.n_trees
    assert keywords.items() - {("validation", 0.3)} <= fit.settings.items()


def test_the_report_says_what_was_chosen():
    fit = tw.boost("y ~ .", mixed(300, 1), l2=7)
    summary = fit.summary()
    assert summary.chosen.items() <= fit.settings.items()
    assert {
        "n_trees",
        "learning_rate",
        "max_leaves",
    } <= summary.chosen.keys() and "l2" not in summary.chosen
    assert summary.validation_loss == pytest.approx(tw.try_tree(fit, mixed(3000, 2)).mse, rel=0.3)
    assert "Held-out mean squared error" in str(fit) and "(4 random folds)" in str(fit)


@pytest.mark.slow
@pytest.mark.parametrize("keywords", [{}, {"validation": 0.2}])
def test_without_a_seed_it_is_the_same_on_any_threads(keywords):
    data = mixed(12_000, 0, 2)
    fits = [tw.boost("y ~ .", data, n_jobs=n, max_leaves=4, **keywords) for n in (1, 2, 7)]
    assert len({fit._to_bytes() for fit in fits}) == 1


@pytest.mark.slow
def test_it_beats_a_plain_fit():
    x, y = friedman(4000)
    tuned, plain = (tw.boost(x[:1000], y[:1000], n_trees=n) for n in (None, 100))
    assert rmse(tuned.predict(x[1000:]), y[1000:]) < 0.9 * rmse(plain.predict(x[1000:]), y[1000:])


def test_validation_rows_replace_the_folds():
    """Here the later rows contradict the earlier, which folds could not see."""
    x = noise(1200, 2)
    y = np.where(np.arange(1200) < 800, 1, -1) * x[:, 0] + noise(1200, seed=1) / 4
    fit = tw.boost(x[:800], y[:800], validation=(x[800:], y[800:]))
    assert fit.n_trees == 1 and tw.boost(x[:800], y[:800]).n_trees > 50
    assert fit.summary().validation_loss == pytest.approx(
        np.mean((fit.predict(x[800:]) - y[800:]) ** 2)
    )
    assert_array_equal(tw.boost(x[:800], y[:800], **fit.settings).predict(x), fit.predict(x))


@pytest.mark.slow
def test_a_large_table_tunes_on_a_sample_that_keeps_enough_of_a_rare_class(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS", 1000)
    monkeypatch.setattr(sampling, "MIN_RARE_ROWS", 100)
    x = noise(10_000, 3)
    for threshold, expected in [(0, 1000), (2.05, 5000)]:
        fit = tw.boost(x, x[:, 0] > threshold, max_leaves=2)
        drawn = int(fit.summary().held_out.split()[-2].replace(",", ""))
        assert drawn == pytest.approx(expected, rel=0.15) and fit.n_rows == 10_000


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson"])
def test_what_is_rare_keeps_its_rate(loss):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(26_000, 8))
    rate = 0.004 * np.exp(0.7 * x[:, 0])
    y = rng.poisson(rate) if loss == "poisson" else (rng.random(26_000) < rate).astype(int)
    y = np.where(y, 2, x[:, 1] > 0) if loss == "multinomial" else y
    answers = outputs(tw.boost(x[:6000], y[:6000], loss=loss), x[6000:])
    seen = np.mean(y[:6000] == 2 if loss == "multinomial" else y[:6000])
    assert answers.reshape(20_000, -1)[:, -1].mean() == pytest.approx(seen, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [500, 3000])
def test_a_band_of_two_quantiles_covers_its_level(rows):
    x, y = friedman(rows + 10_000)
    low, high = (
        tw.boost(x[:rows], y[:rows], loss="quantile", quantile=level).predict(x[rows:])
        for level in (0.05, 0.95)
    )
    assert 0.87 <= np.mean((low <= y[rows:]) & (y[rows:] <= high)) <= 0.93
    assert np.mean(high - low) < 0.5 * np.ptp(np.quantile(y, [0.05, 0.95]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_noise_gives_nearly_a_constant(seed):
    fit = tw.boost(noise(1000, 8, seed=seed), noise(1000, seed=9 + seed))
    assert fit.predict(noise(1000, 8, seed=99)).std() < 0.1


@pytest.mark.parametrize("as_classes", [False, True])
@pytest.mark.slow
def test_thirty_rows_are_learned(as_classes):
    x = noise(1030, 2)
    y = x[:, 0] > 0 if as_classes else x[:, 0]
    trial = tw.try_tree(tw.boost(x[:30], y[:30]), x[30:], y[30:])
    assert trial.error_rate < 0.12 if as_classes else trial.r2 > 0.8


@pytest.mark.parametrize("repeats", [10, 250])
@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.slow
def test_a_balanced_interaction_is_learned(kind, repeats):
    a, b = np.tile([0, 0, 1, 1], repeats), np.tile([0, 1, 0, 1], repeats)
    data = pd.DataFrame({"a": a, "b": b}).astype(kind)
    assert_allclose(tw.boost(data, (a ^ b) * 1.0).predict(data), a ^ b, atol=0.05)
    assert_array_equal(tw.boost(data, a != b).predict(data), a != b)


def test_a_metric_stands_in_for_the_loss():
    train, quiz = mixed(400, 1, 2), mixed(300, 2, 2)
    plain = {"n_trees": 30, "validation": quiz}
    by_name = tw.boost("y ~ .", train, metric="auc", **plain)
    assert by_name.validation_curve[-1] == pytest.approx(1 - tw.try_tree(by_name, quiz).auc)
    assert "1 - AUC" in str(by_name) and "1 - AUC" in str(tw.boost("y ~ .", train, metric="auc"))
    calls = iter([3, 2, 1, 4, 5, 6, 7])
    stopped = tw.boost("y ~ .", train, metric=lambda *_: next(calls), patience=2, **plain)
    assert stopped.n_trees == 3 and list(stopped.validation_curve) == [3, 2, 1, 4, 5]
    with pytest.raises(ZeroDivisionError):
        tw.boost("y ~ .", train, metric=lambda *_: 1 / 0)


@pytest.mark.slow
def test_small_counts_are_fitted_beside_huge_ones():
    group = np.arange(3000) % 3
    y = np.random.default_rng(0).poisson(np.array([0.1, 0.5, 1e9])[group])
    means = tw.boost({"group": group}, y, loss="poisson").predict({"group": [0, 1, 2]})
    assert_allclose(means, [y[group == each].mean() for each in range(3)], rtol=0.1)
