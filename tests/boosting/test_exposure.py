"""Boosting of counts and totals over an exposure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treewright as tw
from boosting.test_naive_loop import grow
from outcomes import claims

FEW = {"n_trees": 4, "max_leaves": 4, "min_samples_leaf": 5, "l2": 6.0}
DATA, NEW = claims(), claims(seed=1)


def test_equals_a_naive_loop_with_the_logarithm_of_the_exposure_as_offset():
    x, y, days, w = DATA[["a", "noise"]].to_numpy(), DATA.y, DATA.days, 1 + np.arange(300) % 2
    scores = np.full(300, np.log(w @ y / (w @ days)))
    for _ in range(4):
        means = (days * np.exp(scores)).to_numpy()
        for leaf, step in grow(x, w * (means - y.to_numpy()), w * means, 10, 4, None, 5, 6.0):
            scores[leaf] += 0.1 * step
    assert_allclose(tw.boost(x, y, exposure=days, weights=w, **FEW).predict(x), np.exp(scores))


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie", "squared"])
def test_the_unit_of_exposure_only_scales_the_rates(loss):
    data, settings = DATA.assign(y=DATA.y + (loss == "gamma")), FEW | {"loss": loss}
    daily = tw.boost("y ~ .", data, exposure="days", **settings).predict(NEW)
    for unit in (365.25, 2.0**-40):
        model = tw.boost("y ~ .", data.assign(days=data.days / unit), exposure="days", **settings)
        assert_allclose(model.predict(NEW), daily * unit, rtol=1e-7)
    plain = tw.boost("y ~ . - days", data, **settings)
    ones = tw.boost("y ~ . - days", data, exposure=np.ones(300), **settings)
    assert_allclose(ones.predict(NEW), plain.predict(NEW))


@pytest.mark.slow
def test_it_tunes_itself_in_any_unit():
    model, many = tw.boost("y ~ .", DATA, exposure="days"), claims(3000, 2)
    errors = np.log(365 * model.predict(many)) - many.a - (many.kind == "q")
    assert model.settings["loss"] == "poisson" and np.abs(errors).mean() < 0.3
    yearly = tw.boost("y ~ . - days", DATA, exposure=DATA.days / 365)
    assert_allclose(yearly.predict(many), 365 * model.predict(many), rtol=1e-6)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_validation_rows_have_their_own_exposure(loss):
    data, new = (each.assign(y=each.y + 0.5) for each in (DATA, NEW))
    model = tw.boost("y ~ .", data, exposure="days", validation=new, loss=loss, **FEW)
    assert model.validation_curve[-1] == pytest.approx(tw.try_tree(model, new).loss)
    assert model.train_curve[-1] == pytest.approx(tw.try_tree(model, data).loss)
    x, settings = data[model.predictors], FEW | {"exposure": data.days, "loss": loss}
    arrays = tw.boost(x, data.y, validation=(new, new.y, None, new.days), **settings)
    assert_allclose(arrays.validation_curve, model.validation_curve)
    with pytest.raises(ValueError, match="need their exposure"):
        tw.boost(x, data.y, validation=(new, new.y), **settings)


def test_init_goes_on_with_an_exposure():
    first = tw.boost("y ~ .", DATA, exposure="days", **FEW)
    both = tw.boost("y ~ .", DATA, exposure="days", init=first, **FEW)
    whole = tw.boost("y ~ .", DATA, exposure="days", **FEW | {"n_trees": 8})
    assert_allclose(both.predict(NEW), whole.predict(NEW))
    assert "y per unit of exposure" in str(both) and "root" in str(both.trees[0])
    with pytest.raises(ValueError, match="init was fitted with an exposure"):
        tw.boost("y ~ . - days", DATA, init=first, **FEW)


def test_bad_counts_and_losses_are_named():
    with pytest.raises(ValueError, match="0 or more"):
        tw.boost("y ~ .", DATA.assign(y=DATA.y - 1), exposure="days")
    with pytest.raises(ValueError, match="not classes"):
        tw.boost("y ~ .", DATA, exposure="days", loss="logistic")


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("exposure", [None, np.tile([0.9, 1.3], 150)])
def test_small_amounts_are_not_penalised_as_counts(loss, exposure):
    x = np.linspace(-1, 1, 300)[:, None]
    y = np.where(x[:, 0] > 0, 0.5, 0.05) * np.random.default_rng(1).gamma(5, 0.2, 300)
    settings = {"loss": loss, "exposure": exposure, "n_trees": 20, "l2": 10}
    plain, small = (tw.boost(x, y * unit, **settings).predict(x) / unit for unit in (1, 1e-7))
    np.testing.assert_allclose(small, plain, rtol=1e-4)
    assert plain[-1] > 3 * plain[0]
