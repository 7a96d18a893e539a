"""The search for weighted sums."""

import numpy as np
from numpy.testing import assert_allclose

from treewright import _core

NETWORK = {"steps": 1500, "learning_rate": 0.02, "l1": 0.03, "seed": 0}


def test_the_linear_fit_is_the_ridge_solution():
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(60, width)).astype(np.float32) for width in (5, 2))
    x[:, 4] = x[:, 3]
    found, _, _ = _core.find_directions(x, y, NETWORK | {"steps": 1})
    wide = x.astype(float)
    assert_allclose(np.transpose(found), np.linalg.solve(wide.T @ wide + np.eye(5), wide.T @ y))


def test_the_network_finds_a_direction_that_a_linear_fit_cannot():
    x = np.random.default_rng(1).normal(size=(3000, 6)).astype(np.float32)
    direction = np.array([1, -1, 1, 1, 0, 0], np.float32) / 2
    y = np.abs(x @ direction)[:, None] - np.float32(0.8)
    [linear], units, error = _core.find_directions(x, y, NETWORK)
    strongest = max(units, key=np.linalg.norm)
    assert abs(strongest @ direction) > 0.999 * np.linalg.norm(strongest)
    assert np.linalg.norm(linear) < 0.1
    assert error < 0.01 * y.var()
