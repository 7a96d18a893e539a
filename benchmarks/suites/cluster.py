"""Boosting on a Dask cluster of this machine's cores, beside LightGBM's and the local fit.

The table starts on the workers, and the peak memory is that of the client and the scheduler.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest import mock

import pandas as pd

import treewright as tw
from benchmarks.harness import CORES, US, Entry, Result, contest, measure
from benchmarks.workloads import Problem, friedman

TREES = 50
PARTITION_ROWS = 250_000


class Spread(Problem):
    """Loads only the held-out rows. The others are made partition by partition."""

    def load(self) -> "Spread":
        self.test_x, self.test_y, _ = friedman(self.held_out, self.columns)
        return self

    @property
    def partitions(self) -> range:
        return range(max(CORES, self.rows // PARTITION_ROWS))

    def partition(self, index: int) -> pd.DataFrame:
        x, y, _ = friedman(self.rows // len(self.partitions), self.columns, seed=1 + index)
        return x.assign(y=y)


@contextmanager
def frame_on_cluster(problem: Spread) -> Iterator[Any]:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, wait

    settings = {"n_workers": CORES, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as cluster,
        Client(cluster, direct_to_workers=True),
    ):
        make = Spread(problem.table, problem.task, problem.rows).partition
        frame = dd.from_map(make, problem.partitions, meta=problem.test_x[:0].assign(y=0.0))
        frame = frame.persist()
        wait(frame)
        yield frame


def ours(problem: Spread) -> Result:
    import treewright.dask
    from treewright.dask._shard_actors import ShardActors

    sizes: list[int] = []

    def counted(
        actors: ShardActors, request: bytes, exchange: Any = ShardActors.__call__
    ) -> list[bytes]:
        replies = exchange(actors, request)
        sizes.append(sum(len(request) + len(reply) for reply in replies))
        return replies

    def fit(frame: Any) -> tw.Boosting:
        sizes.clear()
        return treewright.dask.boost("y ~ .", frame, n_trees=TREES, progress=False)

    with frame_on_cluster(problem) as frame, mock.patch.object(ShardActors, "__call__", counted):
        result = measure(partial(_entry, partial(fit, frame)), problem)
    result.figures["MB moved per tree"] = sum(sizes) / TREES / 1e6
    result.figures["round trips per tree"] = len(sizes) / TREES
    return result


def lightgbm(problem: Spread) -> Result:
    """Its defaults are ours: 31 leaves, a rate of 0.1, and 20 rows in a leaf."""
    from lightgbm import DaskLGBMRegressor

    os.dup2(2, 1)  # Its workers chatter, whatever `verbose` says.
    with frame_on_cluster(problem) as frame:
        x, y = frame.drop(columns="y"), frame["y"]
        learner = DaskLGBMRegressor(n_estimators=TREES, verbose=-1, n_jobs=None)
        return measure(partial(_entry, lambda: learner.fit(x, y).to_local()), problem)


def local(problem: Spread) -> Entry:
    table = pd.concat(map(problem.partition, problem.partitions), ignore_index=True)
    return _entry(lambda: tw.boost("y ~ .", table, n_trees=TREES, progress=False), problem)


def _entry(fit: Any, problem: Spread) -> Entry:
    return Entry(fit, lambda model: model.predict(problem.test_x))


CONTENDERS = {US: ours, "LightGBM": lightgbm, "local": local}


def run() -> None:
    for rows in (100_000, 2_000_000, 10_000_000):
        title = f"Boosting on {CORES} Dask workers, {TREES} trees of 31 leaves"
        contest(title, Spread("friedman", "regression", rows), CONTENDERS)
