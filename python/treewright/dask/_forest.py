"""Random forests whose trees grow on the workers."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.training import MAX_ROWS, Training, concatenate
from treewright._holdout.rows import Rows, whole
from treewright._learners.forest import ForestInput, LocalGrower, Plan, Report, fit, read_local
from treewright._learners.leaf_size import choose_leaf_size
from treewright._learners.signature import learner
from treewright._models.forest import Forest
from treewright._saving.engines import from_payload, to_payload
from treewright._settings.forest import ShardedForestSettings
from treewright.dask._cluster import Cluster, connect
from treewright.dask._partitions import Partitions, is_frame, prepare_frame

# Each task sorts the table anew, which costs about as much as one tree.
_MAX_TASK_TREES = 25
# Here the trees are held as they came, and then as a model of about twice that size.
_MEMORY_PER_BYTE_SENT = 3
# Odd, and far from any small multiple of itself. It scrambles seeds and keys.
_GOLDEN = 0x9E3779B97F4A7C15


@dataclass(frozen=True, kw_only=True)
class DaskForestSettings(ShardedForestSettings):
    client: Client | None = None


@learner(DaskForestSettings)
def forest(formula: Any, data: Any, given: DaskForestSettings) -> Forest:
    """Grows a random forest on a cluster. The other keywords are those of `treewright.forest`.

    A local table goes whole to every worker, and gives the local forest for the same seed. A Dask
    frame is dealt at random into `n_shares` shards, by default one for each worker, and each tree
    learns from one shard. Its `weights`, `exposure` and `groups` name columns, and a group stays in
    one shard. Survival times need a local table. `client` is by default the current one.
    """
    with connect(given.client) as cluster:
        if not is_frame(data) and not is_frame(formula):
            if given.n_shares is not None:
                raise ValueError("n_shares is for a Dask frame; a local table is never divided")
            grower = partial(_OnCopies.on, cluster, given.threads)
            return fit(read_local(formula, data, given), given, grower)
        beside = given.weights, given.exposure, given.groups
        table = ForestInput(*prepare_frame(cluster, formula, data, given.task, *beside))
        given = replace(given, n_shares=_count_shards(cluster, given, table.rows.n_rows))
        return fit(table, given, partial(_OnShards.dealt, table.schema, given))


def _count_shards(cluster: Cluster, given: DaskForestSettings, n_rows: int) -> int:
    most = min(n_rows, given.n_trees)
    wanted = given.n_shares or min(len(cluster.threads()), most)
    return _checks.whole("n_shares", wanted, math.ceil(n_rows / MAX_ROWS), most)


@dataclass(frozen=True)
class _OnCopies(LocalGrower):
    """Every worker has the whole table. The pilot and the out-of-bag scoring run here."""

    cluster: Cluster

    @classmethod
    def on(cls, cluster: Cluster, threads: int, rows: Rows) -> "_OnCopies":
        return cls(rows.gather(whole)[0], threads, cluster)

    def grow(self, plan: Plan, report: Report) -> _core.Forest:
        cluster = self.cluster
        n_threads = sum(cluster.threads().values())
        [table] = cluster.client.scatter([self.training], broadcast=True, hash=False)
        batches = _submit_batches(cluster, table, plan | {"reported_rows": None}, n_threads)
        _await_trees(cluster, batches, report)
        parts = cluster.gather(list(batches))
        return _core.Forest.join_parts(self.training, plan, parts, self.threads)


@dataclass(frozen=True)
class _OnShards:
    """Each shard grows a forest of its own, and those are pooled."""

    cluster: Cluster
    # Each with the worker that should hold it.
    shards: list[tuple[Future, str]]
    schema: Schema
    threads: int

    @classmethod
    def dealt(cls, schema: Schema, given: DaskForestSettings, rows: Rows) -> "_OnShards":
        assert isinstance(rows, Partitions)
        assert given.n_shares is not None
        cluster, dealing = rows.cluster, (given.n_shares, given.drawn_seed)
        hands = [cluster.submit(_hands, *numbered, *dealing) for numbered in rows.numbered()]
        sizes = np.sum(cluster.gather([cluster.submit(_sizes, hand) for hand in hands]), axis=0)
        shards = []
        # A few groups may leave a shard empty. The largest comes first, to run the pilot.
        filled = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        for index, worker in zip(filled, itertools.cycle(cluster.threads())):
            pieces = [cluster.submit(getitem, hand, index) for hand in hands]
            shards.append((cluster.submit(concatenate, pieces, on=worker), worker))
        return cls(cluster, shards, schema, given.threads)

    def choose_leaf_size(self, plan: Plan) -> int:
        """Shards are alike, so one chooses for all."""
        cluster, (shard, worker) = self.cluster, self.shards[0]
        threads = cluster.threads().get(worker, 1)
        pilot = cluster.submit(choose_leaf_size, shard, plan, threads, on=worker)
        return int(cluster.gather([pilot])[0])

    def grow(self, plan: Plan, report: Report) -> _core.Forest:
        cluster, threads, forests = self.cluster, self.cluster.threads(), []
        batches: dict[Future, int] = {}
        for index, (shard, worker) in enumerate(self.shards):
            own = plan | {
                "n_trees": len(range(index, plan["n_trees"], len(self.shards))),
                # Far apart, so that the shards of neighbouring seeds have no streams in common.
                "seed": (plan["seed"] + index * _GOLDEN) % 2**64,
            }
            parts = _submit_batches(cluster, shard, own, threads.get(worker, 1), worker)
            forests.append(cluster.submit(_join, shard, own, list(parts), on=worker))
            batches |= parts
        _await_trees(cluster, batches, report)
        first, *others = (
            from_payload(_core.Forest, x, self.schema) for x in cluster.gather(forests)
        )
        pooled: _core.Forest = first.pooled_with(others, self.threads)
        return pooled


def _submit_batches(
    cluster: Cluster, table: Future, plan: Plan, n_threads: int, worker: str | None = None
) -> dict[Future, int]:
    """Tasks that keep `n_threads` equally busy, each with its number of trees."""
    n_trees = plan["n_trees"]
    count = min(n_trees, n_threads * math.ceil(n_trees / (n_threads * _MAX_TASK_TREES)))
    edges = [n_trees * index // count for index in range(count + 1)]
    return {
        cluster.submit(_grow, table, plan, start, stop, on=worker): stop - start
        for start, stop in itertools.pairwise(edges)
    }


def _await_trees(cluster: Cluster, batches: dict[Future, int], report: Report) -> None:
    """Refuses a forest that would not fit in this process, once its first batch shows its size."""
    n_trees, (first, first_trees) = sum(batches.values()), next(iter(batches.items()))

    def poll() -> None:
        if report is not None:
            report(sum(count for batch, count in batches.items() if batch.done()))

    cluster.wait([first], poll)
    [n_bytes] = cluster.gather([cluster.submit(len, first)])
    _checks.memory(_MEMORY_PER_BYTE_SENT * n_bytes * n_trees / first_trees, f"n_trees={n_trees}")
    cluster.wait(list(batches), poll)


def _hands(part: Training, first_row: int, n_shards: int, seed: int) -> list[Training]:
    """A partition's rows for each shard. A row's shard does not depend on the partitions.

    A group's shard follows from its key. Without groups, each run of `n_shards` rows is dealt one
    to a shard, starting from a random shard. So every shard gets its part of any sorted range, and
    no periodic pattern can fall on one.
    """
    if part.groups is not None:
        shards = ((part.groups ^ np.uint64(seed)) * np.uint64(_GOLDEN) >> np.uint64(32)) % n_shards
    else:
        numbers = np.arange(first_row, first_row + part.table.n_rows)
        runs = numbers // n_shards - first_row // n_shards
        draws = np.random.PCG64(seed).advance(first_row // n_shards).random_raw(runs[-1] + 1)
        shards = (numbers + (draws % n_shards).astype(np.int64)[runs]) % n_shards
    return [part.take(shards == shard) for shard in range(n_shards)]


def _sizes(hand: list[Training]) -> list[int]:
    return [piece.table.n_rows for piece in hand]


def _grow(table: Training, plan: Plan, start: int, stop: int) -> bytes:
    return _core.Forest.grow_part(table, plan, start, stop, 1)


def _join(table: Training, plan: Plan, parts: list[bytes]) -> bytes:
    return to_payload(_core.Forest.join_parts(table, plan, parts, 1))
