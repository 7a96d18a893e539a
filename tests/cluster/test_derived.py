"""Derived columns on a cluster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
import treewright.dask as twd
from derived.recipes import EVERY_KIND, table
from treewright._holdout import sampling
from treewright._learners.boosting.derive import growth

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("most", [200_000, 400])
def test_given_recipes_give_the_local_fit(client, cut, monkeypatch, most):
    """With few rows in the sample, each partition has some that the means were learned from."""
    monkeypatch.setattr(growth, "MAX_ROWS", most)
    monkeypatch.setattr(sampling, "MIN_RARE_ROWS", 1)
    data = table(900, 1, is_odd=True).to_pandas()
    settings = {"derive": EVERY_KIND, "blend": True, "n_trees": 3, "max_leaves": 6, "seed": 1}
    frame = cut(data, 0, 300, 301, 700)
    spread = twd.boost("y ~ .", frame, client=client, validation=0.2, **settings)
    assert spread._to_bytes() == tw.boost("y ~ .", data, validation=0.2, **settings)._to_bytes()
    assert_array_equal(twd.predict(spread, frame).compute(), spread.predict(data))


def test_a_self_tuned_fit_chooses_as_the_local_one_does(client, cut):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    data = pd.DataFrame({"a": a, "b": b, "y": (a > b) + noise / 10})
    settings = {"learning_rate": 0.6, "max_leaves": 3}
    spread = twd.boost("y ~ .", cut(data, 150), client=client, **settings)
    assert spread.derived
    assert spread._to_bytes() == tw.boost("y ~ .", data, **settings)._to_bytes()
