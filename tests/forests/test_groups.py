"""Groups and copies are left out of a bag as a whole, and counts do what their rows do."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tables import table
from treewright.sklearn import ForestClassifier, ForestRegressor

FEW = {"n_trees": 60, "seed": 1, "n_jobs": 1}


def patients(count, seed, visits=6):
    """Each patient has traits and an effect of their own, which the traits give away."""
    rng = np.random.default_rng(seed)
    traits, own = rng.normal(size=(count, 3)), rng.normal(size=count)
    who = np.arange(count).repeat(visits)
    data = pd.DataFrame(traits[who], columns=["a", "b", "c"]).assign(x=rng.normal(size=len(who)))
    y = data.a + data.x / 2 + own[who] + rng.normal(size=len(who)) / 5
    return data.assign(y=y, patient=[f"p{each}" for each in who])


@pytest.mark.parametrize("learner", [tw.forest, tw.bagging])
@pytest.mark.parametrize(
    "more",
    [{}, {"replace": False, "sample_fraction": 0.6}, {"weights": 1 + np.arange(1200) % 5 / 3}],
)
def test_the_error_is_that_of_new_groups(learner, more):
    fit = learner("y ~ .", patients(200, 0), groups="patient", **FEW, **more)
    assert fit.predictors == ["a", "b", "c", "x"]
    assert fit.oob_error == pytest.approx(tw.try_tree(fit, patients(500, 1)).mse, rel=0.2)
    assert "Out-of-bag mean squared error on new groups:" in str(pickle.loads(pickle.dumps(fit)))


def test_a_tree_takes_all_of_a_group_or_none():
    data = patients(50, 0)
    weights = np.random.default_rng(0).lognormal(size=300)
    fit = tw.forest("y ~ .", data, groups="patient", weights=weights, n_trees=1, seed=0)
    left_out = (~np.isnan(fit.oob_prediction)).reshape(50, 6).sum(axis=1)
    assert set(left_out) == {0, 6}


def test_leaves_and_intervals_suit_new_groups():
    data, new = patients(300, 0), patients(500, 1)
    fit = tw.forest("y ~ .", data, groups="patient", **FEW)
    with pytest.warns(UserWarning, match="groups="):
        unaware = tw.forest("y ~ . - patient", data, **FEW)
    assert unaware.settings["min_samples_leaf"] < fit.settings["min_samples_leaf"]
    low, high = fit.predict_interval(new, 0.9).T
    assert np.mean((low <= new.y) & (new.y <= high)) == pytest.approx(0.9, abs=0.04)


def test_the_names_of_groups_play_no_part_and_the_settings_repeat_the_fit():
    data = patients(40, 0)
    fit = tw.forest("y ~ .", data, groups="patient", **FEW)
    assert pickle.dumps(tw.forest("y ~ .", data, **fit.settings)) == pickle.dumps(fit)
    numbered = tw.forest("y ~ . - patient", data, groups=-(np.arange(240) // 6), **FEW)
    assert np.array_equal(numbered.predict(data), fit.predict(data))


def test_one_group_is_refused():
    with pytest.raises(ValueError, match="groups has only one value"):
        tw.forest("y ~ .", patients(1, 0), groups="patient")


@pytest.mark.parametrize("estimator", [ForestRegressor, ForestClassifier])
def test_estimators_take_groups(estimator):
    data = patients(40, 0)
    y = data.y if estimator is ForestRegressor else data.y > 0
    fit = estimator(n_trees=10, random_state=0).fit(data[["a", "x"]], y, groups=data.patient)
    assert fit.model_.summary().left_out == "on new groups"


def test_an_outer_cross_validation_passes_its_groups_on():
    result = tw.cross_validate(
        tw.forest, "y ~ .", patients(60, 0), folds=3, groups="patient", **FEW
    )
    assert result.mean > 0.8


def test_no_row_is_judged_by_its_copy():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 4)).repeat(3, axis=0), rng.normal(size=400).repeat(3)
    fit = tw.forest(x, y, min_samples_leaf=1, **FEW)
    assert fit.oob_error > 0.9
    assert "error with copies kept together:" in str(fit)


def test_a_weighted_panel_of_noise_is_not_memorised():
    x = {"state": np.repeat([f"s{i}" for i in range(50)], 4), "year": np.tile(list("abcd"), 50)}
    rng = np.random.default_rng(0)
    assert tw.forest(x, rng.normal(size=200), weights=rng.uniform(1, 3, 200), **FEW).oob_error > 0.7


def test_counts_do_what_the_rows_that_they_count_do():
    counts = table("datasets/Titanic")
    people = counts.loc[counts.index.repeat(counts.Freq)].drop(columns="Freq")
    fit = tw.forest("Survived ~ .", counts, weights="Freq", **FEW)
    gaps = fit.predict_proba(people) - tw.forest("Survived ~ .", people, **FEW).predict_proba(
        people
    )
    assert np.abs(gaps).mean() < 0.03
    # Each row of the table has its own out-of-bag answer.
    is_clear = (np.abs(fit.predict_proba(counts)[:, 0] - 0.5) > 0.2) & (counts.Freq > 0)
    assert np.array_equal(fit.oob_prediction[is_clear], fit.predict(counts)[is_clear])
