"""A cluster that follows its load starts workers for a fit, and keeps them until it ends."""

import time

import pytest

import treewright as tw
import treewright.dask as twd
from tables import mixed
from treewright.dask._shard_actors import ShardActors

pytestmark = pytest.mark.slow

DATA = mixed(500, 0)
AT_ONCE = {"interval": "50ms", "wait_count": 1}


def test_workers_are_kept_while_boosting_and_let_go_after(start_client, cut, monkeypatch):
    with start_client(2) as client:
        calls = []

        def exchange(actors, request, original=ShardActors.__call__):
            if not calls:
                client.cluster.adapt(minimum=0, maximum=2, **AT_ONCE)
                time.sleep(1)
            calls.append(len(client.nthreads()))
            return original(actors, request)

        monkeypatch.setattr(ShardActors, "__call__", exchange)
        spread = twd.boost("y ~ .", cut(DATA, 250), client=client, n_trees=2, seed=1)
        assert set(calls) == {2}
        assert spread._to_bytes() == tw.boost("y ~ .", DATA, n_trees=2, seed=1)._to_bytes()
        deadline = time.monotonic() + 60
        while client.nthreads():
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_forest_wakes_a_cluster_that_has_no_workers(start_client):
    with start_client(0) as client:
        client.cluster.adapt(minimum=0, maximum=1, **AT_ONCE)
        settings = {"n_trees": 4, "min_samples_leaf": 1, "seed": 1}
        spread = twd.forest("y ~ .", DATA, client=client, **settings)
    assert spread._to_bytes() == tw.forest("y ~ .", DATA, **settings)._to_bytes()
