"""Threads, forks, signals and other processes."""

import functools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
from learners import LEARNERS, each_learner, outputs, usable
from tables import mixed
from treewright import _checks, _core

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def large_fit(learner, classes=2, **keywords):
    """Large enough for the work to be shared between threads."""
    data = usable(learner, mixed(40_000, 3, classes, gaps=0.02))
    few_trees = {"n_trees": 5} if learner.has("ensemble") else {}
    return learner.fit_tiny("y ~ .", data, **few_trees | keywords), data


@pytest.mark.slow
@each_learner()
def test_the_number_of_threads_changes_no_bit(learner):
    for classes in (2, 0) if learner.has("regression") else (2,):
        fits = [large_fit(learner, classes, n_jobs=n_jobs) for n_jobs in (1, 2, 7)]
        assert len({pickle.dumps(fit) for fit, _ in fits}) == 1
        assert len({outputs(fit, data).tobytes() for fit, data in fits}) == 1


@pytest.mark.slow
@posix_only
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@each_learner()
def test_a_forked_child_can_fit(learner):
    expected = pickle.dumps(large_fit(learner)[0])
    child = get_context("fork").Process(
        target=lambda: os._exit(pickle.dumps(large_fit(learner)[0]) != expected)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.slow
@posix_only
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@each_learner()
def test_a_child_forked_during_a_first_prediction_answers(learner):
    data = usable(learner, mixed(1500, 4, classes=2, gaps=0.05))
    fit = learner.fit_tiny("y ~ .", data)
    saved, expected = pickle.dumps(fit), outputs(fit, data)

    def check(model):
        model.predict_one(data.iloc[0].to_dict())
        is_right = np.array_equal(outputs(model, data[:3]), expected[:3])
        os._exit(not (is_right and np.array_equal(outputs(model, data), expected)))

    for delay in (0, 0.001, 0.003):
        fresh = pickle.loads(saved)
        first = threading.Thread(target=outputs, args=(fresh, data))
        first.start()
        time.sleep(delay)
        child = get_context("fork").Process(target=check, args=(fresh,))
        child.start()
        first.join()
        child.join(60)
        child.kill()
        assert child.exitcode == 0


def test_no_cached_property_holds_a_lock_that_a_child_could_inherit():
    modules = [module for name, module in sys.modules.items() if name.startswith("treewright")]
    locking = [
        each for each in modules if vars(each).get("cached_property") is functools.cached_property
    ]
    assert not locking, "import it from treewright._cached"


@pytest.mark.parametrize(
    ("share", "expected"),
    [("1", 1), (" 1,4", 1), ("9999", None), ("0", None), ("", None), ("many", None)],
)
def test_the_default_threads_are_the_share_that_openmp_is_given(share, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    assert _checks.threads(None) == (expected or _core.all_cores())
    assert (_checks.threads(3), _checks.threads(-1)) == (3, _core.all_cores())


def test_negative_n_jobs_count_back_from_all_cores(monkeypatch):
    monkeypatch.setattr(_core, "all_cores", lambda: 8)
    assert [_checks.threads(n_jobs) for n_jobs in (-1, -2, -8, -20)] == [8, 7, 1, 1]


@pytest.mark.slow
def test_the_workers_of_joblib_divide_the_cores(monkeypatch):
    joblib = pytest.importorskip("joblib")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    found = joblib.Parallel(2)(joblib.delayed(_checks.threads)(None) for _ in range(2))
    assert found == [max(joblib.cpu_count() // 2, 1)] * 2


@pytest.mark.slow
@each_learner()
def test_threads_share_a_model(learner):
    data = usable(learner, mixed(2000, 4, classes=2, gaps=0.05))
    batches = [data[start::8] for start in range(8)] * 3
    with ThreadPoolExecutor(8) as threads:
        fit = learner.fit("y ~ .", data)
        found = list(threads.map(fit.predict_proba, batches))
    for batch, shares in zip(batches, found, strict=True):
        assert_array_equal(shares, fit.predict_proba(batch))


def endless_calls():
    """Calls that would run for at least many seconds."""
    zigzag = {"x": np.arange(300_000)}, np.arange(300_000) % 2 == 0
    data = mixed(20_000, 5)
    learners = {learner.name: learner for learner in LEARNERS}
    deep = learners["tree"].fit_tiny({"x": zigzag[0]["x"][:5000]}, zigzag[1][:5000])
    forest = tw.forest("y ~ smooth", data[:300], n_trees=3000, seed=1)
    return {
        "tree": lambda: learners["tree"].fit_tiny(*zigzag),
        "cart": lambda: learners["cart"].fit_tiny(*zigzag),
        "forest": lambda: tw.forest(*zigzag),
        "boost": lambda: tw.boost("y ~ .", data, n_trees=100_000),
        "bart": lambda: tw.bart("y ~ .", data, burn_in=10**6),
        "tree.predict": lambda: deep.predict({"x": np.repeat([0.0, 4999.0], 3_000_000)}),
        "forest.predict": lambda: forest.predict({"smooth": np.zeros(3_000_000)}),
    }


@pytest.mark.slow
@posix_only
def test_ctrl_c_stops_long_calls(ctrl_c):
    for name, call in endless_calls().items():
        alarm = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
        start = time.monotonic()
        alarm.start()
        with pytest.raises(KeyboardInterrupt):
            call()
        # Not a measure of speed: an interrupt that waits for the call would take far longer.
        assert time.monotonic() - start < 3, name
        assert tw.tree("Species ~ .", tw.datasets.iris()).n_leaves == 6


@pytest.mark.slow
def test_models_predict_the_same_in_a_new_process(tmp_path):
    data = mixed(400, 6, classes=2, gaps=0.05)
    fits = {each.name: each.fit("y ~ .", usable(each, data)) for each in LEARNERS}
    fits["stopped"] = tw.boost("y ~ .", data, validation=0.3, patience=3, seed=1)
    for name, fit in fits.items():
        fit.save(tmp_path / f"{name}.tw")
    (tmp_path / "data").write_bytes(pickle.dumps(data.to_dict("list")))
    script = """if True:
        import pathlib, pickle, treewright
        data = pickle.loads(pathlib.Path("data").read_bytes())
        for path in pathlib.Path().glob("*.tw"):
            model = treewright.load(path)
            path.write_bytes(pickle.dumps((model.predict_proba(data), str(model.summary()))))
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for name, fit in fits.items():
        shares, report = pickle.loads((tmp_path / f"{name}.tw").read_bytes())
        assert_array_equal(shares, fit.predict_proba(data))
        assert report == str(fit.summary())
