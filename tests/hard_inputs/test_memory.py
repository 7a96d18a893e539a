"""Calls that do not fit in memory raise `MemoryError`, and the process goes on."""

import os
import pickle
import subprocess
import sys
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import treewright as tw
from learners import LEARNERS, each_learner
from treewright import _checks, _core

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space"),
]
MB = 2**20


def address_space():
    return int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")


def in_new_process(function, *arguments):
    """A fork of this one, or a thread's arena, would hold room that a limit does not count."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, __file__, function.__name__, *arguments]
    subprocess.run(command, env=variables, check=True, timeout=300)


def fit_small_tree():
    assert tw.tree({"x": np.arange(40.0)}, np.arange(40) // 20, n_jobs=1).n_leaves == 2


def ending_with(room, call):
    """How a call ends, in a fork that has `room` more bytes and can fit a small tree afterwards."""
    import resource

    def attempt():
        fit_small_tree()
        resource.setrlimit(resource.RLIMIT_AS, [address_space() + room] * 2)
        try:
            call()
            ending = "done"
        except MemoryError as error:
            ending = str(error)
        fit_small_tree()
        endings.put(ending)

    endings = get_context("fork").SimpleQueue()
    child = get_context("fork").Process(target=attempt)
    child.start()
    child.join()
    assert child.exitcode == 0, room
    return endings.get()


def check_fits(name):
    learner = next(each for each in LEARNERS if each.name == name)
    rng = np.random.default_rng(0)
    x, y = rng.random((400_000, 8)), rng.random(400_000) < 0.5
    if not learner.has("numbers"):
        x = {f"x{at}": column for at, column in enumerate((x < 0.5).T)}
    few = {"n_trees": 2} if learner.has("ensemble") else {}
    few |= {"n_draws": 2, "burn_in": 1} if learner.name == "bart" else {}
    rooms = (6 * MB, 14 * MB, 20 * MB, 30 * MB)
    endings = [ending_with(room, lambda: learner.fit_tiny(x, y, **few)) for room in rooms]
    assert endings[0] != "done"
    assert all(endings)


@each_learner()
def test_a_fit_that_does_not_fit(learner):
    in_new_process(check_fits, learner.name)


def check_growth():
    """No estimate can foresee the size of these trees; each is small beside the limit."""
    _checks.memory = lambda *_: None
    x = np.random.default_rng(0).random((5000, 3))

    def grow():
        before = address_space()
        with pytest.raises(MemoryError, match="n_trees") as raised:
            tw.forest(x, x.sum(axis=1), n_trees=2000, min_samples_leaf=1, n_jobs=2)
        assert "stays taken" not in str(raised.value)
        tw.forest(x, x.sum(axis=1), n_trees=40, min_samples_leaf=1, n_jobs=2)
        assert address_space() - before < 50 * MB

    assert ending_with(60 * MB, grow) == "done"


def test_a_job_that_outgrows_the_limit_gives_its_memory_back():
    in_new_process(check_growth)


def check_uses(path):
    rows = np.broadcast_to(0.5, (50_000_000, 1))
    for room in (10 * MB, 20 * MB, 30 * MB):
        assert "n_trees" in ending_with(room, lambda: tw.load(path))
    assert ending_with(400 * MB, lambda: tw.load(path)) == "done"
    model = tw.load(path)
    assert "save it to a path" in ending_with(10 * MB, lambda: pickle.dumps(model))
    assert ending_with(10 * MB, lambda: model.save(path)) == "done"
    assert ending_with(10 * MB, lambda: model.explain(rows)) != "done"


def check_small_steps(path):
    from scipy import sparse

    tree, rng = tw.load(path), np.random.default_rng(0)
    x = rng.random((200_000, 1))
    forest = tw.forest(x, x[:, 0], n_trees=2, min_samples_leaf=1, n_jobs=1)
    entries = sparse.csr_array(rng.random((3_000_000, 1)))
    small = tw.cart(x[:50], x[:50, 0])
    for call in (
        lambda: forest.trees[0],
        lambda: tree.prune(leaves=100_000),
        lambda: tree.snip(255),
        lambda: tree.predict_one([0.5]),
        lambda: tree.predict([[0.5]]),
        lambda: small.predict(entries),
    ):
        # `ending_with` fails if the process is ended.
        for room in (3 * MB, 12 * MB):
            ending_with(room, call)
    ending_with(3 * MB, lambda: tree.listing(max_depth=None, max_nodes=None))


def test_every_use_of_a_large_model(tmp_path):
    rng = np.random.default_rng(0)
    full = {"cp": 0, "min_samples_split": 2, "min_samples_leaf": 1, "max_depth": None}
    x = rng.random((200_000, 1))
    tw.cart(x, x[:, 0], **full).save(tmp_path / "deep.tw")
    in_new_process(check_uses, tmp_path / "deep.tw")
    in_new_process(check_small_steps, tmp_path / "deep.tw")


def test_a_request_is_held_against_what_is_left(monkeypatch):
    assert 0 < _core.available_memory() < 2**60
    monkeypatch.setattr(_core, "available_memory", lambda: 50_000_000)
    _checks.memory(49_000_000, "n_trees=9")
    with pytest.raises(MemoryError, match="n_trees=9 would need about 51 MB of memory, and 50 MB"):
        _checks.memory(51_000_000, "n_trees=9")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
