"""Random forests whose trees grow on the workers."""

import itertools
import math
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future

from treewright import _checks, _core
from treewright._data.schema import Coded, Schema
from treewright._data.training import MOST_ROWS, Training, prepare
from treewright._learners import forest as local
from treewright._models.base import Fit
from treewright._models.forest import Forest
from treewright._progress import progress_bar
from treewright.dask._cluster import Cluster, connect, keywords_of
from treewright.dask._partitions import Partitions, is_frame, prepare_frame

# Each task sorts the table anew, which costs about as much as one tree.
_MOST_TASK_TREES = 25
_LEAST_TREE_BYTES = 300
Settings = dict[str, Any]


def forest(
    formula: Any,
    data: Any,
    /,
    *,
    client: Client | None = None,
    n_shares: int | None = None,
    **keywords: Any,
) -> Forest:
    """Grows a random forest on a cluster. The other keywords are those of `treewright.forest`.

    A local table goes whole to every worker, and gives the local forest for the same seed. A Dask
    frame is dealt at random into `n_shares` equal shares, by default one for each worker, and each
    tree learns from one share. `client` is by default the current one.
    """
    given = keywords_of(local.forest, keywords)
    task, weights, progress = given["task"], given["weights"], given["progress"]
    threads = _checks.threads(given["n_jobs"])
    with connect(client) as cluster:
        if is_frame(data) or is_frame(formula):
            schema, rows, n_dropped = prepare_frame(cluster, formula, data, task, weights)
            settings = _settings(schema, given)
            n_shares = _count_shares(cluster, n_shares, rows.n_rows, settings["n_trees"])
            fit = Fit("forest", {**settings, "n_shares": n_shares}, rows.n_rows, n_dropped)
            shares = _deal(cluster, rows, n_shares, settings["seed"])
            del rows
            first, *others = _grow_on_shares(cluster, shares, schema, settings, progress)
            engine = first.pooled_with(others, threads)
        else:
            if n_shares is not None:
                raise ValueError("n_shares is for a Dask frame; a local table is never divided")
            prepared = prepare(formula, data, task, weights)
            schema, settings = prepared.schema, _settings(prepared.schema, given)
            fit = local.forest_fit("forest", settings, prepared)
            parts = _grow_on_copies(cluster, prepared.training, settings, progress)
            engine = _core.Forest.join_parts(prepared.training, settings, parts, threads)
    return Forest(engine, schema, fit, given["n_jobs"])


def _settings(schema: Schema, given: dict[str, Any]) -> Settings:
    settings = local.forest_settings(schema, **given)
    _checks.memory(settings["n_trees"] * _LEAST_TREE_BYTES, f"n_trees={settings['n_trees']}")
    return settings


def _count_shares(cluster: Cluster, wanted: int | None, n_rows: int, n_trees: int) -> int:
    most = min(n_rows, n_trees)
    if wanted is None:
        wanted = min(len(cluster.threads()), most)
    return _checks.whole("n_shares", wanted, math.ceil(n_rows / MOST_ROWS), most)


def _grow_on_copies(
    cluster: Cluster, training: Training, settings: Settings, progress: bool | None
) -> list[bytes]:
    n_threads = sum(cluster.threads().values())
    [table] = cluster.client.scatter([training], broadcast=True, hash=False)
    batches = _submit_batches(cluster, table, settings, n_threads)
    _await_trees(cluster, batches, progress)
    return cluster.gather(list(batches))


def _grow_on_shares(
    cluster: Cluster,
    shares: list[tuple[Future, str]],
    schema: Schema,
    settings: Settings,
    progress: bool | None,
) -> list[_core.Forest]:
    threads, forests = cluster.threads(), []
    batches: dict[Future, int] = {}
    for index, (share, place) in enumerate(shares):
        n_trees = len(range(index, settings["n_trees"], len(shares)))
        # Far apart, so that the shares of neighbouring seeds have no streams in common.
        seed = (settings["seed"] + index * 0x9E3779B97F4A7C15) % 2**64
        own = settings | {"n_trees": n_trees, "seed": seed}
        parts = _submit_batches(cluster, share, own, threads.get(place, 1), place)
        forests.append(cluster.submit(_join, share, own, list(parts), on=place))
        batches |= parts
    _await_trees(cluster, batches, progress)
    return [_core.Forest.from_bytes(saved, schema) for saved in cluster.gather(forests)]


def _submit_batches(
    cluster: Cluster, table: Future, settings: Settings, n_threads: int, place: str | None = None
) -> dict[Future, int]:
    """Tasks that keep `n_threads` equally busy, each with its number of trees."""
    n_trees = settings["n_trees"]
    count = min(n_trees, n_threads * math.ceil(n_trees / (n_threads * _MOST_TASK_TREES)))
    edges = [n_trees * index // count for index in range(count + 1)]
    return {
        cluster.submit(_grow, table, settings, start, stop, on=place): stop - start
        for start, stop in itertools.pairwise(edges)
    }


def _await_trees(cluster: Cluster, batches: dict[Future, int], progress: bool | None) -> None:
    with progress_bar(progress, sum(batches.values()), "tree") as report:

        def poll() -> None:
            if report is not None:
                report(sum(n_trees for batch, n_trees in batches.items() if batch.done()))

        cluster.wait(list(batches), poll)


def _deal(cluster: Cluster, rows: Partitions, n_shares: int, seed: int) -> list[tuple[Future, str]]:
    """Each share, with the worker that should hold it."""
    hands = [cluster.submit(_hands, part, first, n_shares, seed) for part, first in rows.numbered()]
    shares = []
    for index, place in zip(range(n_shares), itertools.cycle(cluster.threads())):
        pieces = [cluster.submit(getitem, hand, index) for hand in hands]
        shares.append((cluster.submit(_concatenate, pieces, on=place), place))
    return shares


def _hands(part: Training, first_row: int, n_shares: int, seed: int) -> list[Training]:
    """Deals each run of `n_shares` rows one to a share, starting from a random share.

    So every share gets its part of any sorted range, and no periodic pattern can fall on one. A
    row's share follows from its number alone, whatever the partitions are.
    """
    numbers = np.arange(first_row, first_row + part.table.n_rows)
    runs = numbers // n_shares - first_row // n_shares
    draws = np.random.PCG64(seed).advance(first_row // n_shares).random_raw(runs[-1] + 1)
    shares = (numbers + (draws % n_shares).astype(np.int64)[runs]) % n_shares
    return [part.take(shares == share) for share in range(n_shares)]


def _concatenate(pieces: list[Training]) -> Training:
    tables, responses, _, weights = zip(*pieces, strict=True)
    columns = [np.concatenate(each) for each in zip(*(t.columns for t in tables), strict=True)]
    return Training(
        Coded(columns, tables[0].levels, len(columns[0])),
        np.concatenate(responses),
        pieces[0].n_classes,
        None if weights[0] is None else np.concatenate(weights),
    )


def _grow(table: Training, settings: Settings, start: int, stop: int) -> bytes:
    return _core.Forest.grow_part(table, settings, start, stop, 1)


def _join(table: Training, settings: Settings, parts: list[bytes]) -> bytes:
    return _core.Forest.join_parts(table, settings, parts, 1).to_bytes()
