"""Trials, folds and importance for amounts, rates over an exposure, and survival times."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import metrics

import treewright as tw
from outcomes import SURV, as_x_and_y, claims, lifetimes
from treewright._evaluation import survival

FEW = {"n_trees": 8, "max_leaves": 4, "min_samples_leaf": 5, "learning_rate": 0.4, "seed": 1}
LIVES, CLAIMS = lifetimes(), claims()
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 300)


@pytest.mark.parametrize(
    ("settings", "power"),
    [({}, 1), ({"loss": "gamma"}, 2), ({"loss": "tweedie", "power": 1.3}, 1.3)],
)
def test_the_loss_is_the_deviance_of_the_rates(settings, power):
    data = CLAIMS.assign(y=CLAIMS.y + (power == 2))
    model = tw.boost("y ~ .", data, exposure="days", **FEW, **settings)
    trial, amounts = tw.try_tree(model, data, weights=WEIGHTS), WEIGHTS * data.days
    expected = metrics.mean_tweedie_deviance(
        data.y / data.days, model.predict(data), sample_weight=amounts, power=power
    )
    assert_allclose(
        [trial.loss, trial.exposure, trial.weight], [expected, sum(amounts), sum(WEIGHTS)]
    )
    assert "deviance per unit of exposure" in str(trial)
    apart = tw.try_tree(model, data[model.predictors], data.y, WEIGHTS, exposure=data.days)
    assert apart == trial
    with pytest.raises(ValueError, match="lacks the exposure"):
        tw.try_tree(model, data.drop(columns="days"))


def test_the_huber_loss_is_scipys():
    model = tw.boost("y ~ .", CLAIMS, loss="huber", delta=0.7, **FEW)
    expected = np.average(special.huber(0.7, CLAIMS.y - model.predict(CLAIMS)), weights=WEIGHTS)
    assert tw.try_tree(model, CLAIMS, weights=WEIGHTS).loss == pytest.approx(expected)


def test_the_brier_score_equals_a_loop_over_rows(monkeypatch):
    model, new = tw.boost(SURV, LIVES, **FEW), lifetimes(60, 1)
    times, events, w = new.time.to_numpy(), new.event.to_numpy(), WEIGHTS[:60]
    trial = tw.try_tree(model, new, weights=w)

    def followed(until):
        return math.prod(
            1 - w[(times == t) & ~events].sum() / w[(times > t) | ((times == t) & ~events)].sum()
            for t in set(times[~events & (times <= until)])
        )

    scores = []
    for time in (np.arange(50) + 0.5) / 50 * trial.horizon:
        stands_for = [
            1 / followed(time) if own > time else event / followed(own - 0.5)
            for own, event in zip(times, events, strict=True)
        ]
        assert w @ stands_for == pytest.approx(w.sum())
        errors = ((times > time) - model.predict_survival(new, time)[:, 0]) ** 2
        scores.append(np.average(errors * stands_for, weights=w))
    assert trial.integrated_brier == pytest.approx(np.mean(scores))
    assert w[times < trial.horizon].sum() < 0.9 * w.sum() <= w[times <= trial.horizon].sum()
    assert (trial.n_events, trial.loss) == (events.sum(), 1 - trial.concordance)
    monkeypatch.setattr(survival, "_BLOCK_CELLS", 400)
    assert tw.try_tree(model, *as_x_and_y(new), w) == trial


def test_rows_without_events_have_no_concordance():
    model = tw.boost(SURV, LIVES, **FEW)
    assert math.isnan(tw.try_tree(model, LIVES.assign(event=False)).concordance)
    assert math.isnan(tw.try_tree(model, LIVES.assign(time=0)).integrated_brier)


def test_folds_share_out_the_events_and_equal_a_loop():
    data = LIVES.assign(event=1 + LIVES.event, time=LIVES.time.where(LIVES.index > 3))
    result = tw.cross_validate(tw.boost, SURV, data, 3, metric="integrated_brier", **FEW)
    assert np.ptp([trial.n_events for trial in result.trials]) <= 1
    for (train, test), trial in zip(result.folds, result.trials, strict=True):
        model = tw.boost(SURV, data.iloc[train], **FEW)
        assert trial == tw.try_tree(model, data.iloc[test])
        assert_allclose(result.predictions[test], model.predict(data.iloc[test]))
    assert result.scores == [trial.integrated_brier for trial in result.trials]
    assert result.pooled is None and "concordance" in str(result)
    with pytest.raises(ValueError, match="no event to learn from"):
        tw.cross_validate(tw.boost, SURV, data, data.event.to_numpy(), **FEW)


def test_folds_take_a_structured_response():
    data = LIVES.drop(columns="kind")
    x, y = as_x_and_y(data)
    expected = tw.cross_validate(tw.boost, SURV, data, 3, **FEW).scores
    for table in (x, x.set_axis(["time", "event"], axis=1), sparse.csr_matrix(x)):
        assert_allclose(tw.cross_validate(tw.boost, table, y, 3, **FEW).scores, expected)


def test_folds_divide_the_exposure():
    data = CLAIMS.assign(days=CLAIMS.days.where(CLAIMS.index > 3))
    result = tw.cross_validate(tw.boost, "y ~ .", data, 3, exposure="days", **FEW)
    for (train, test), score in zip(result.folds, result.scores, strict=True):
        model = tw.boost("y ~ .", data.iloc[train], exposure="days", **FEW)
        assert score == tw.try_tree(model, data.iloc[test]).loss
    exposures = [trial.exposure for trial in result.trials]
    assert result.pooled.loss == pytest.approx(np.average(result.scores, weights=exposures))
    arrays = tw.cross_validate(
        tw.boost, data[model.predictors], data.y, 3, exposure=data.days, **FEW
    )
    assert arrays.scores == result.scores


def test_tune_ranks_by_concordance_and_by_deviance():
    grid = FEW | {"learning_rate": [1e-4, 0.4]}
    tunings = [
        tw.tune(tw.boost, SURV, LIVES, lifetimes(seed=1), **grid),
        tw.tune(tw.boost, SURV, LIVES, folds=2, metric="integrated_brier", **grid),
        tw.tune(tw.boost, "y ~ .", CLAIMS, claims(seed=1), exposure="days", **grid),
        tw.tune(tw.boost, "y ~ . - days", CLAIMS, folds=2, exposure=CLAIMS.days.to_numpy(), **grid),
    ]
    names = ["1 - concordance", "integrated Brier score", *["mean Poisson deviance"] * 2]
    assert [tuning.measure for tuning in tunings] == names
    assert {tuning.choice.settings["learning_rate"] for tuning in tunings} == {0.4}
    with pytest.raises(TypeError, match="must name a column"):
        tw.tune(tw.boost, "y ~ .", CLAIMS, CLAIMS, exposure=CLAIMS.days, **grid)


@pytest.mark.slow
@pytest.mark.parametrize("learner", [tw.cart, tw.forest, tw.boost])
@pytest.mark.parametrize(
    ("formula", "data", "settings", "words"),
    [(SURV, LIVES, {}, "relative risk"), ("y ~ .", CLAIMS, {"exposure": "days"}, "per unit of")],
)
def test_importance_dependence_and_plots(learner, formula, data, settings, words):
    model = learner(formula, data, **settings, **({} if learner is tw.cart else {"n_trees": 20}))
    assert list(model.permutation_importance(data, seed=1)) == ["a", "kind", "noise"]
    assert model.dependence(data, "kind").mean.argmax() == 1
    assert words in model.plot_dependence(data, "a").get_ylabel()
    trial = tw.try_tree(model, data)
    if formula == SURV:
        ends = [line.get_ydata()[10] for line in trial.plot().lines[1::2]]
        assert ends == sorted(ends, reverse=True) and trial.integrated_brier < 0.16
        with pytest.raises(ValueError, match="calibration"):
            trial.plot("residuals")
    else:
        assert np.corrcoef(trial.plot().lines[0].get_data())[0, 1] > 0.95
    plt.close("all")
