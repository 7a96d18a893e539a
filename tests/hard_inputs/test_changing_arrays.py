"""Arrays that another thread writes to while the engine reads them."""

import contextlib
import pickle
import threading

import numpy as np
import pytest

from learners import each_learner, outputs


@contextlib.contextmanager
def rewritten(array, versions):
    """Meanwhile a thread keeps copying each version into the array."""
    done = threading.Event()

    def rewrite():
        while not done.is_set():
            for version in versions:
                done.wait(0.0005)
                array[...] = version

    thread = threading.Thread(target=rewrite)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("changed", ["x", "y", "weights"])
@each_learner("numbers")
def test_a_fit_ends_in_an_error_or_a_valid_model(learner, changed, capfd):
    rng = np.random.default_rng(0)
    for odd in (None, 0.0, np.nan, np.inf):
        x = rng.random((4000, 4))
        y = x.sum(axis=1) if learner.has("regression") else x.sum(axis=1) > 2
        arrays = {"x": x, "y": y, "weights": rng.random(len(x)) + 1}
        array, rows = arrays[changed], x[:50].copy()
        other = rng.permutation(array)
        if odd is not None:
            other[::2] = odd
        keywords = {"weights": arrays["weights"]} if changed == "weights" else {}
        if keywords and not learner.has("weights"):
            return
        keywords |= {"n_trees": 8} if learner.has("ensemble") else {}
        # The first version outlasts the checks that come before the engine.
        with rewritten(array, [array.copy()] * 6 + [other] * 3):
            try:
                model = learner.fit_tiny(x, y, **keywords)
            except (RuntimeError, ValueError):
                continue
        assert np.isfinite(outputs(pickle.loads(pickle.dumps(model)), rows)).all()
    assert not capfd.readouterr().err
