"""The burn-in and thinning that are chosen when they are left out."""

import pickle

import numpy as np
import pytest

import treewright as tw
from tables import friedman, mixed
from treewright._learners.bart_schedule import Lengthener
from treewright._settings.bart import BartSettings

APART = np.random.default_rng(0).normal(size=(2, 100)) + np.array([[0], [5]])


def schedules(n_rows=100, **settings):
    lengthen = Lengthener(BartSettings(**settings), n_rows)
    return [lengthen.current, *iter(lambda: lengthen(APART), None)], lengthen.most_iterations


def test_chains_that_never_agree_stop_at_the_budget():
    assert schedules() == ([(200, 1), (1200, 3)], 4200)
    assert schedules(n_draws=100) == ([(200, 10), (1200, 30)], 4200)
    assert schedules(n_draws=10_000) == ([(200, 1)], 10_200)
    assert schedules(n_rows=10**6) == ([(200, 1)], 1200)


def test_what_is_given_is_kept():
    assert schedules(burn_in=0, thin=2) == ([(0, 2)], 2000)
    assert schedules(burn_in=50) == ([(50, 1), (50, 3)], 4100)
    assert schedules(thin=2) == ([(200, 2), (2200, 2)], 4200)


def test_chains_that_agree_stop_at_once():
    model = tw.bart("y ~ .", mixed(60, 0), n_trees=10, seed=0)
    assert (model.settings["burn_in"], model.settings["thin"]) == (200, 1)
    assert "200 of burn-in, then 1 for each draw" in str(model)


@pytest.mark.parametrize("given", [{}, {"burn_in": 7}, {"thin": 1}])
@pytest.mark.slow
def test_the_settings_repeat_a_lengthened_fit_on_any_threads(given):
    x, y = friedman(500)
    model = tw.bart(x, y, n_trees=3, n_draws=100, seed=0, n_jobs=1, **given)
    used = model.settings
    assert used["burn_in"] > 200 or used["thin"] > 10
    assert given.items() <= used.items()
    assert pickle.dumps(tw.bart(x, y, **used, n_jobs=2)) == pickle.dumps(model)
