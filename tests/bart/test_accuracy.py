"""Default fits against the figures of the course and of dbarts."""

import numpy as np
import pytest

import treewright as tw
from tables import boston, friedman, table

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("rows", "most_rmse"), [(1_000, 1.25), (20_000, 1.07)])
def test_friedman_is_fitted_well_and_covered(rows, most_rmse):
    x, y = friedman(rows + 1000)
    model = tw.bart(x[:rows], y[:rows], seed=0)
    x, y = x[rows:], y[rows:]
    assert np.sqrt(np.mean((model.predict(x) - y) ** 2)) <= most_rmse
    low, high = model.predict_interval(x).T
    assert 0.90 <= np.mean((low < y) & (y < high)) <= 0.98


def test_boston():
    train, test = boston()
    assert np.mean((tw.bart("medv ~ .", train, seed=0).predict(test) - test.medv) ** 2) < 20


def test_heart_is_level_with_the_forest():
    heart = table("heart.csv").dropna()
    heart = heart.loc[:, ~heart.columns.str.startswith("Unnamed")]
    folds = np.random.default_rng(0).permutation(len(heart)) % 5

    def error(learner):
        fits = (learner("AHD ~ .", heart[folds != fold], seed=fold) for fold in range(5))
        trials = (tw.try_tree(fit, heart[folds == fold]) for fold, fit in enumerate(fits))
        return sum(trial.misclassified for trial in trials) / len(heart)

    # R's randomForest has an out-of-bag error of 0.162 to 0.168. The margin is three rows.
    assert error(tw.bart) < min(error(tw.forest), 0.168) + 0.011


def test_importance_finds_the_five_predictors_that_matter():
    shares = tw.bart(*friedman(500), n_trees=20, burn_in=500, seed=0).importance()
    assert set(list(shares)[:5]) == {"x0", "x1", "x2", "x3", "x4"}
    assert sum(shares.values()) == pytest.approx(1)
