"""What no learner's answers may depend on: the scale of the weights, whether rows are counted or
repeated, and their order. tests/single/test_weights.py holds single trees to exact equality."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from learners import LEARNERS, Learner, outputs, usable
from tables import mixed, table

SELF_TUNED = Learner("tuned", tw.boost, traits="ensemble numbers regression multiclass weights")
RNG = np.random.default_rng(0)
WEIGHTS = {"counts": RNG.integers(2, 6, 300), "survey": RNG.lognormal(size=300)}
NOISE = RNG.normal(size=(1000, 4))


def each(*traits):
    chosen = [one for one in (*LEARNERS, SELF_TUNED) if all(map(one.has, traits))]
    return pytest.mark.parametrize("learner", chosen, ids=[one.name for one in chosen])


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def loss(fit, data):
    trial = tw.try_tree(fit, data)
    return trial.mse if fit.classes is None else trial.brier


def reported_means(fit):
    if isinstance(fit, tw.Forest):
        return fit.oob_curve
    return [*fit.train_curve, fit.summary().validation_loss or 0]


@each("ensemble", "weights")
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.slow
def test_the_scale_of_the_weights_changes_no_answer_and_no_mean(learner, kind, classes):
    data = mixed(300, 1, classes, gaps=0.05)
    one, *others = (
        learner.fit("y ~ .", data, weights=scale * WEIGHTS[kind]) for scale in (1, 3.7e-9, 1e12)
    )
    for other in others:
        assert other.settings == one.settings
        assert_allclose(outputs(other, data), outputs(one, data), atol=1e-4)
        assert_allclose(reported_means(other), reported_means(one), rtol=1e-4)


@each("ensemble", "weights")
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.slow
def test_whole_weights_give_about_what_repeated_rows_give(learner, classes):
    """The weights follow the response, so a fit that ignored them would be far off."""
    data, new = (mixed(rows, rows, classes).drop(columns="smooth") for rows in (1500, 300))
    weights = np.where(data.y == "class1" if classes else data.y > 1, 4, 1)
    weighted = outputs(learner.fit("y ~ .", data, weights=weights), new)
    repeated = outputs(learner.fit("y ~ .", data.loc[data.index.repeat(weights)]), new)
    ignored = outputs(learner.fit("y ~ .", data), new)
    assert rmse(weighted, repeated) < 0.7 * rmse(ignored, repeated)
    assert abs(np.mean((weighted - repeated).T[-1] if classes else weighted - repeated)) < 0.08


@each("ensemble", "weights")
@pytest.mark.parametrize("scale", [1, 0.37])
@pytest.mark.slow
def test_a_contingency_table_gives_what_its_observations_give(learner, scale):
    data = table("datasets/Titanic")
    people, cells = data.loc[data.index.repeat(data.Freq)], data[data.Freq > 40]
    formula = "Survived ~ Class + Sex + Age"
    fit = learner.fit(formula, data, weights=scale * data.Freq)
    expected = learner.fit(formula, people).predict_proba(cells)
    assert_allclose(fit.predict_proba(cells), expected, atol=0.04)
    assert fit.n_rows == 24
    again = learner.function(formula, data, weights=scale * data.Freq, **fit.settings)
    assert_array_equal(again.predict_proba(data), fit.predict_proba(data))
    if isinstance(fit, tw.Forest):
        answers = pickle.loads(pickle.dumps(fit)).oob_prediction
        assert [answer is None for answer in answers] == list(data.Freq == 0)
        assert fit.oob_confusion.sum() == pytest.approx(scale * 2201)


@each("ensemble", "weights")
@pytest.mark.parametrize("n_levels", [4, 100])
@pytest.mark.slow
def test_one_row_for_each_level_is_learned_from_its_count(learner, n_levels):
    levels, means = pd.DataFrame({"k": pd.Categorical(range(n_levels))}), NOISE[:n_levels, 0]
    fit = learner.fit(levels, means, weights=10 * WEIGHTS["counts"][:n_levels] + 1)
    assert rmse(fit.predict(levels), means) < 0.2 * means.std()


@each("ensemble", "weights")
def test_weighted_observations_are_not_taken_for_an_aggregated_table(learner):
    """Copies would be learned by heart."""
    x, y = NOISE[:300, :1], NOISE[:300, 1]
    for rows in x, x.round(1), {"id": pd.Categorical(range(300)), "flag": x[:, 0] > 0}:
        fit = learner.fit(rows, y, weights=WEIGHTS["counts"])
        assert rmse(fit.predict(rows), y) > 0.8


@each("ensemble", "weights")
@pytest.mark.parametrize("light", [np.ones(300), WEIGHTS["survey"]], ids=["whole", "survey"])
@pytest.mark.slow
def test_a_few_heavy_rows_do_not_silence_the_rest(learner, light):
    x, new = NOISE[:300, :3], NOISE[300:, :3]
    fit = learner.fit(x, x[:, 0] + NOISE[:300, 3] / 2, weights=np.r_[1e6, 1e4, light[2:]])
    assert rmse(fit.predict(new), new[:, 0]) < 0.5


def orders_of(data):
    """Shuffled, sorted by the response, and alternating between its two ends."""
    rising = np.argsort(data.y.to_numpy(), kind="stable")
    alternating = np.c_[rising, rising[::-1]].ravel()[: len(data)]
    return [data, data.iloc[rising], data.iloc[alternating]]


@pytest.mark.slow
@each()
@pytest.mark.parametrize("classes", [0, 2])
def test_the_order_of_the_rows_leaves_the_loss_alone(learner, classes):
    classes = classes if learner.has("regression") else classes + 2
    data, new = (usable(learner, mixed(rows, rows, classes)) for rows in (800, 2000))
    seeds = [{}] if learner.has("single") else [{"seed": seed} for seed in range(5)]
    shuffled, *others = (
        np.mean([loss(learner.fit("y ~ .", rows, **seed), new) for seed in seeds])
        for rows in orders_of(data)
    )
    assert others == pytest.approx([shuffled] * 2, rel=1e-9 if learner.has("single") else 0.04)


BANDS = {
    "forest": lambda data, new: (
        tw.forest("y ~ .", data, n_trees=100, seed=1).predict_quantiles(new, [0.05, 0.95]).T
    ),
    "boost": lambda data, new: [
        tw.boost("y ~ .", data, loss="quantile", quantile=level).predict(new)
        for level in (0.05, 0.95)
    ],
    "bart": lambda data, new: LEARNERS[-1].fit("y ~ .", data).predict_interval(new, 0.9).T,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BANDS)
def test_the_order_of_the_rows_leaves_coverage_alone(name):
    data, new = mixed(1000, 1), mixed(3000, 2)
    for rows in orders_of(data):
        low, high = BANDS[name](rows, new)
        assert np.mean((low <= new.y) & (new.y <= high)) == pytest.approx(0.9, abs=0.03)


@each("ensemble", "multiclass")
@pytest.mark.parametrize(
    "y", [[3.0], [0.0, 1.0], [2.0] * 10, [*"ab"], [*"aab"], [*"abcde"], [*"aaaaaaaaab"]], ids=str
)
@pytest.mark.parametrize("gap", [1, np.nan])
def test_a_tiny_table_gives_answers_within_its_range(learner, y, gap):
    x = gap * NOISE[: len(y), :2]
    fit = learner.fit(x, y)
    low, high = (min(y), max(y)) if fit.classes is None else (0, 1)
    assert low <= outputs(fit, x).min() and outputs(fit, x).max() <= high
    assert_array_equal(outputs(learner.function(x, y, **fit.settings), x), outputs(fit, x))
