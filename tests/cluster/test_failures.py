"""A worker's death gives the same model or a clear error, and a fit leaves nothing behind."""

import os
import pickle
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

import treewright as tw
import treewright.dask as twd
from tables import mixed
from treewright._data.training import prepare
from treewright.dask import _boost, _cluster, _forest
from treewright.dask._cluster import connect
from treewright.dask._shard_actors import ShardActors

pytestmark = pytest.mark.slow

DATA = mixed(2000, 0, gaps=0.1)
BOOST = {"n_trees": 2, "seed": 1}


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def kill_after(client, monkeypatch):
    """Kills one of this cluster's workers when the named function returns for the nth time."""

    @contextmanager
    def killing(owner, name, nth=1):
        address, pid = min(client.run(os.getpid).items())
        victim = psutil.Process(pid)
        original, calls = getattr(owner, name), []

        def then_kill(*arguments):
            result = original(*arguments)
            calls.append(name)
            if len(calls) == nth:
                victim.kill()
            return result

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, then_kill)
            yield
        assert len(calls) >= nth
        wait_until(lambda: len(set(client.nthreads()) - {address}) == 2)

    return killing


def test_a_death_before_binning_gives_the_same_model(client, cut, kill_after):
    with kill_after(_boost, "prepare_frame"):
        spread = twd.boost("y ~ .", cut(DATA, 500, 1000, 1500), client=client, **BOOST)
    assert spread._to_bytes() == tw.boost("y ~ .", DATA, **BOOST)._to_bytes()


def test_a_death_while_boosting_is_an_error(client, cut, kill_after):
    frame = cut(DATA, 500, 1000, 1500)
    with (
        kill_after(ShardActors, "__call__", 7),
        pytest.raises(twd.WorkerLostError, match="no model"),
    ):
        twd.boost("y ~ .", frame, client=client, **BOOST)
    spread = twd.boost("y ~ .", frame, client=client, **BOOST)
    assert spread._to_bytes() == tw.boost("y ~ .", DATA, **BOOST)._to_bytes()


@pytest.mark.parametrize("is_frame", [False, True])
def test_a_death_while_a_forest_grows_gives_the_same_forest(client, cut, kill_after, is_frame):
    data = cut(DATA, 1000) if is_frame else DATA
    settings = {"client": client, "n_trees": 40, "seed": 1}
    expected = twd.forest("y ~ .", data, **settings)
    with kill_after(_forest, "_submit_batches"):
        assert twd.forest("y ~ .", data, **settings)._to_bytes() == expected._to_bytes()


def test_a_cluster_without_workers_is_an_error(start_client, cut, monkeypatch):
    monkeypatch.setattr(_cluster, "EMPTY_SECONDS", 0.2)
    with start_client(0) as client, pytest.raises(twd.WorkerLostError, match="no workers"):
        twd.boost("y ~ .", cut(DATA), client=client)


def test_workers_hold_only_bins_while_boosting_and_nothing_after(client, cut, monkeypatch):
    def settles_at(expected):
        def kinds(dask_scheduler):
            return {task.prefix.name for task in dask_scheduler.tasks.values() if task.who_has}

        wait_until(lambda: client.run_on_scheduler(kinds) == expected)

    def exchange(actors, request, original=ShardActors.__call__):
        settles_at({"ShardActor"})
        return original(actors, request)

    monkeypatch.setattr(ShardActors, "__call__", exchange)
    twd.boost("y ~ .", cut(DATA, 1000), client=client, validation=0.1, n_trees=1)
    settles_at(set())


def test_rows_that_move_between_workers_may_arrive_at_any_offset():
    sent, buffers = prepare("y ~ .", DATA, None, np.arange(1.0, 2001)).training, []
    message = pickle.dumps(sent, protocol=5, buffer_callback=buffers.append)
    shifted = [memoryview(b"\0" + buffer.raw().tobytes())[1:] for buffer in buffers]
    assert len(shifted) > 2
    arrived = pickle.loads(message, buffers=shifted)
    settings = dict(tw.forest("y ~ .", DATA, n_trees=2, seed=1).settings)
    assert _forest._grow(arrived, settings, 0, 2) == _forest._grow(sent, settings, 0, 2)


def test_a_failed_fit_frees_its_tasks_and_leaves_the_client_whole(client):
    """The last task keeps the middle one known to the scheduler, though no future asks for it."""
    bystander = client.submit(abs, -1, pure=False)
    with suppress(KeyError), connect(client) as cluster:
        first = cluster.submit(abs, -2)
        last = cluster.submit(abs, cluster.submit(abs, first))
        assert cluster.gather([last]) == [2]
        raise KeyError
    deadline = time.monotonic() + 30
    while {first.key, last.key} & client.who_has().keys():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert client.submit(abs, bystander).result() == 1
