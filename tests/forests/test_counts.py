"""Forests for counts over an exposure."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw


def claims(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, z, kind = rng.normal(size=rows), rng.normal(size=rows), rng.integers(0, 4, rows)
    rate, years = np.exp(0.7 * x + kind % 2 - 1), rng.uniform(0.05, 2, rows)
    columns = {"x": x, "z": z, "kind": np.array(list("abcd"))[kind], "years": years}
    return pd.DataFrame(columns).assign(n=rng.poisson(rate * years)), rate


def deviances(counts, means):
    return np.array(
        [
            2 * ((n and n * np.log(n / mean)) - n + mean)
            for n, mean in zip(counts, means, strict=True)
        ]
    )


@pytest.mark.parametrize("exposure", ["years", None])
def test_a_split_lowers_the_deviance_most_and_a_leaf_gives_its_rate(exposure):
    data, weights = claims(60)[0], np.random.default_rng(1).uniform(0.5, 2, 60)
    counts, years = data.n.to_numpy(), data.years.to_numpy() if exposure else np.ones(60)
    keywords = {"n_trees": 1, "max_depth": 1, "min_samples_leaf": 5, "replace": False}
    fit = tw.bagging(
        "n ~ x + z", data, exposure=exposure, criterion="poisson", weights=weights, **keywords
    )

    def rates(left):
        rate = [(weights * counts)[s].sum() / (weights * years)[s].sum() for s in (left, ~left)]
        return np.where(left, *rate)

    sides = [(data[name] < cut).to_numpy() for name in "xz" for cut in data[name]]
    options = [rates(left) for left in sides if 5 <= left.sum() <= 55]
    best = min(options, key=lambda each: weights @ deviances(counts, each * years))
    floor = (weights @ counts) / (weights @ years) / 61
    np.testing.assert_allclose(fit.predict(data), best + floor, rtol=1e-6)


def test_the_out_of_bag_error_is_the_mean_deviance_and_no_count_is_ruled_out():
    data, weights = claims(300)[0], 1 + np.arange(300) % 3
    keywords = {"exposure": "years", "weights": weights, "min_samples_leaf": 1}
    fit = tw.forest("n ~ .", data, n_trees=4, seed=1, **keywords)
    assert (fit.predictors, fit.settings["criterion"]) == (["x", "z", "kind"], "poisson")
    judged = ~np.isnan(fit.oob_prediction)
    losses = deviances(data.n[judged], (fit.oob_prediction * data.years)[judged])
    assert fit.oob_error == pytest.approx(
        losses @ weights[judged] / (weights * data.years)[judged].sum()
    )
    assert "Out-of-bag mean Poisson deviance" in str(fit)
    assert fit.predict(data).min() > 0
    assert fit.predict_one(data.iloc[0].to_dict()) == fit.predict(data)[0]
    assert (list(fit.staged_predict(data))[-1] == fit.predict(data)).all()


@pytest.mark.parametrize("criterion", [None, "squared_error"])
def test_it_finds_the_rate_for_one_unit(criterion):
    (train, _), (test, rate) = claims(4000), claims(1000, seed=1)
    fit = tw.forest("n ~ .", train, exposure="years", criterion=criterion, n_trees=40, seed=1)
    found = fit.predict(test.drop(columns="years"))
    assert found.mean() == pytest.approx(rate.mean(), rel=0.06)
    assert deviances(rate, found).mean() < 0.25 * deviances(rate, [rate.mean()] * 1000).mean()
    assert list(fit.importance("permutation")) == ["x", "kind", "z"]


def test_the_unit_of_exposure_only_scales_the_rates():
    data = claims(300)[0]
    fit = tw.forest("n ~ x + kind", data, exposure="years", n_trees=8, seed=1)
    other = tw.forest("n ~ x + kind", data, exposure=data.years * 2.0**30, n_trees=8, seed=1)
    np.testing.assert_allclose(fit.predict(data), other.predict(data) * 2.0**30)
    assert fit.oob_error == pytest.approx(other.oob_error * 2.0**30)


def test_quantiles_are_counts_unless_there_is_an_exposure():
    data = claims(200)[0]
    fit = tw.forest("n ~ .", data, criterion="poisson", min_samples_leaf=2, n_trees=10, seed=1)
    assert set(fit.predict_quantiles(data, [0.1, 0.9]).ravel()) <= set(data.n)
    with pytest.raises(ValueError, match="without an exposure"):
        tw.forest("n ~ .", data, exposure="years", n_trees=2).predict_quantiles(data, 0.5)


def test_negative_counts_are_refused():
    with pytest.raises(ValueError, match="'x'"):
        tw.forest("x ~ z", claims(30)[0], exposure="years")


@pytest.mark.parametrize("seed", range(3))
def test_rare_counts_get_leaves_that_beat_a_constant(seed):
    rng = np.random.default_rng(seed)
    x, years = rng.normal(size=(6000, 8)), rng.uniform(0.05, 1, 6000)
    rates = 0.1 * np.exp(0.35 * x[:, 0] + 0.4 * (x[:, 1] > 0.5) + 0.2 * x[:, 2] * x[:, 3])
    counts = rng.poisson(rates * years)
    fit = tw.forest(x[:3000], counts[:3000], exposure=years[:3000], n_trees=100, seed=1)
    flat = deviances(rates[3000:], np.full(3000, rates.mean())).sum()
    assert deviances(rates[3000:], fit.predict(x[3000:])).sum() < 0.8 * flat


def test_rare_counts_with_a_sharp_cause_keep_small_leaves():
    x = np.random.default_rng(0).random((3000, 2))
    counts = 5 * (x.min(axis=1) > 0.8)
    fit = tw.forest(x, counts, criterion="poisson", n_trees=100, seed=1)
    assert fit.settings["min_samples_leaf"] < 20
