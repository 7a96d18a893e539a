"""Clusters of worker processes on the loopback address."""

import itertools
import logging
from contextlib import contextmanager

import dask
import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster


class _Cluster(LocalCluster):
    def _update_worker_status(self, op, msg):
        # LocalCluster may be told of a killed worker that it does not list, and then cannot close.
        if op != "remove" or msg in self.scheduler_info["workers"]:
            super()._update_worker_status(op, msg)


@contextmanager
def _start_client(n_workers):
    """It is not the default client, so whatever needs it must be given it."""
    quiet = {"dashboard_address": None, "silence_logs": logging.CRITICAL}
    # Even without a dashboard, the scheduler serves its health over HTTP.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        # On a busy machine, a killed worker may be slow to come back.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "60s"}),
        _Cluster(
            n_workers=n_workers,
            threads_per_worker=2,
            host="127.0.0.1",
            scheduler_kwargs=scheduler,
            **quiet,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def start_client():
    return _start_client


@pytest.fixture(scope="module")
def client():
    with _start_client(2) as client:
        yield client


@pytest.fixture
def cut():
    """Makes a Dask frame whose partitions end at the given rows."""

    def frame(data, *ends):
        edges = itertools.pairwise([0, *ends, len(data)])
        parts = [dask.delayed(data.iloc[a:b]) for a, b in edges]
        return dd.from_delayed(parts, meta=data.iloc[:0], verify_meta=False)

    return frame
