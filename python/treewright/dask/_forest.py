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
from treewright._fitted.forest import FittedForest
from treewright._learners import forest as local
from treewright._learners.forest import Plan
from treewright._learners.signature import learner
from treewright._models.forest import Forest
from treewright._progress import progress_bar
from treewright._saving.envelope import FORMAT_VERSION
from treewright._settings.forest import ForestSettings, ShardedForestSettings
from treewright.dask._cluster import Cluster, connect
from treewright.dask._partitions import Partitions, is_frame, prepare_frame

# Each task sorts the table anew, which costs about as much as one tree.
_MAX_TASK_TREES = 25
# Here the trees are held as they came, and then as a model of about twice that size.
_MEMORY_PER_BYTE_SENT = 3


@dataclass(frozen=True, kw_only=True)
class DaskForestSettings(ShardedForestSettings):
    client: Client | None = None


@learner(DaskForestSettings)
def forest(formula: Any, data: Any, given: DaskForestSettings) -> Forest:
    """Grows a random forest on a cluster. The other keywords are those of `treewright.forest`.

    A local table goes whole to every worker, and gives the local forest for the same seed. A Dask
    frame is dealt at random into `n_shares` equal shards, by default one for each worker, and each
    tree learns from one shard. Counts and survival times need a local table. `client` is by default
    the current one.
    """
    threads = given.threads
    with connect(given.client) as cluster:
        if is_frame(data) or is_frame(formula):
            if given.exposure is not None or given.criterion == "poisson":
                raise ValueError(
                    "a forest cannot fit counts on a Dask frame; pass frame.compute(), or use boost"
                )
            schema, rows, n_dropped = prepare_frame(
                cluster, formula, data, given.task, given.weights
            )
            n_rows = rows.n_rows
            n_shards = _count_shards(cluster, given.n_shares, n_rows, given.n_trees)
            shards = _deal(cluster, rows, n_shards, given.drawn_seed)
            del rows
            choose = partial(_choose_on_shard, cluster, *shards[0])
            settings = local.settle(replace(given, n_shares=n_shards), schema, n_rows, choose)
            first, *others = _grow_on_shards(cluster, shards, schema, settings, given.progress)
            engine = first.pooled_with(others, threads)
            return Forest(
                FittedForest(engine, schema, settings, n_rows, n_dropped, n_jobs=given.n_jobs)
            )
        if given.n_shares is not None:
            raise ValueError("n_shares is for a Dask frame; a local table is never divided")
        prepared = local.prepare_for(given, formula, data)
        choose = partial(local.choose_leaf_size, prepared.training, threads=threads)
        settings = local.settle(given, prepared.schema, prepared.n_rows, choose)
        plan = settings.for_engine(prepared.schema)
        parts = _grow_on_copies(cluster, prepared.training, plan, given.n_trees, given.progress)
        engine = _core.Forest.join_parts(prepared.training, plan, parts, threads)
    return local.as_model(engine, settings, prepared, given.n_jobs)


def _choose_on_shard(cluster: Cluster, shard: Future, place: str, plan: Plan) -> int:
    """Shards are alike, so one chooses the leaf size for all."""
    threads = cluster.threads().get(place, 1)
    pilot = cluster.submit(local.choose_leaf_size, shard, plan, threads, on=place)
    return int(cluster.gather([pilot])[0])


def _count_shards(cluster: Cluster, wanted: int | None, n_rows: int, n_trees: int) -> int:
    most = min(n_rows, n_trees)
    if wanted is None:
        wanted = min(len(cluster.threads()), most)
    return _checks.whole("n_shares", wanted, math.ceil(n_rows / MAX_ROWS), most)


def _grow_on_copies(
    cluster: Cluster, training: Training, plan: Plan, n_trees: int, progress: bool | None
) -> list[bytes]:
    n_threads = sum(cluster.threads().values())
    [table] = cluster.client.scatter([training], broadcast=True, hash=False)
    batches = _submit_batches(cluster, table, plan, n_trees, n_threads)
    _await_trees(cluster, batches, progress)
    return cluster.gather(list(batches))


def _grow_on_shards(
    cluster: Cluster,
    shards: list[tuple[Future, str]],
    schema: Schema,
    settings: ForestSettings,
    progress: bool | None,
) -> list[_core.Forest]:
    threads, forests = cluster.threads(), []
    batches: dict[Future, int] = {}
    for index, (shard, place) in enumerate(shards):
        n_trees = len(range(index, settings.n_trees, len(shards)))
        # Far apart, so that the shards of neighbouring seeds have no streams in common.
        seed = (settings.drawn_seed + index * 0x9E3779B97F4A7C15) % 2**64
        own = replace(settings, n_trees=n_trees, seed=seed).for_engine(schema)
        parts = _submit_batches(cluster, shard, own, n_trees, threads.get(place, 1), place)
        forests.append(cluster.submit(_join, shard, own, list(parts), on=place))
        batches |= parts
    _await_trees(cluster, batches, progress)
    return [
        _core.Forest.load(np.frombuffer(saved, np.uint8), FORMAT_VERSION, schema)
        for saved in cluster.gather(forests)
    ]


def _submit_batches(
    cluster: Cluster,
    table: Future,
    plan: Plan,
    n_trees: int,
    n_threads: int,
    place: str | None = None,
) -> dict[Future, int]:
    """Tasks that keep `n_threads` equally busy, each with its number of trees."""
    count = min(n_trees, n_threads * math.ceil(n_trees / (n_threads * _MAX_TASK_TREES)))
    edges = [n_trees * index // count for index in range(count + 1)]
    return {
        cluster.submit(_grow, table, plan, start, stop, on=place): stop - start
        for start, stop in itertools.pairwise(edges)
    }


def _await_trees(cluster: Cluster, batches: dict[Future, int], progress: bool | None) -> None:
    n_trees, (first, first_trees) = sum(batches.values()), next(iter(batches.items()))
    with progress_bar(progress, n_trees, "tree") as report:

        def poll() -> None:
            if report is not None:
                report(sum(count for batch, count in batches.items() if batch.done()))

        cluster.wait([first], poll)
        [n_bytes] = cluster.gather([cluster.submit(len, first)])
        _checks.memory(
            _MEMORY_PER_BYTE_SENT * n_bytes * n_trees / first_trees, f"n_trees={n_trees}"
        )
        cluster.wait(list(batches), poll)


def _deal(cluster: Cluster, rows: Partitions, n_shards: int, seed: int) -> list[tuple[Future, str]]:
    """Each shard, with the worker that should hold it."""
    hands = [cluster.submit(_hands, part, first, n_shards, seed) for part, first in rows.numbered()]
    shards = []
    for index, place in zip(range(n_shards), itertools.cycle(cluster.threads())):
        pieces = [cluster.submit(getitem, hand, index) for hand in hands]
        shards.append((cluster.submit(concatenate, pieces, on=place), place))
    return shards


def _hands(part: Training, first_row: int, n_shards: int, seed: int) -> list[Training]:
    """Deals each run of `n_shards` rows one to a shard, starting from a random shard.

    So every shard gets its part of any sorted range, and no periodic pattern can fall on one. A
    row's shard follows from its number alone, whatever the partitions are.
    """
    numbers = np.arange(first_row, first_row + part.table.n_rows)
    runs = numbers // n_shards - first_row // n_shards
    draws = np.random.PCG64(seed).advance(first_row // n_shards).random_raw(runs[-1] + 1)
    shards = (numbers + (draws % n_shards).astype(np.int64)[runs]) % n_shards
    return [part.take(shards == shard) for shard in range(n_shards)]


def _grow(table: Training, plan: Plan, start: int, stop: int) -> bytes:
    return _core.Forest.grow_part(table, plan, start, stop, 1)


def _join(table: Training, plan: Plan, parts: list[bytes]) -> bytes:
    pieces: list[bytes] = []
    _core.Forest.join_parts(table, plan, parts, 1).save(pieces.append)
    return b"".join(pieces)
