"""Gradient boosting of rows that no one machine holds."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import getitem
from typing import Any

from distributed import Client, Future

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._fitted.boost import FittedBoosting
from treewright._fitted.settings.boost import BoostSettings
from treewright._learners import boost as local
from treewright._learners.signature import learner
from treewright._models.boosting import Boosting
from treewright._progress import progress_bar
from treewright.dask._cluster import Cluster, connect
from treewright.dask._partitions import Partitions, is_frame, prepare_frame, prepare_frame_again
from treewright.dask._shard_actors import ShardActors

Exchange = Callable[[bytes], list[bytes]]


@dataclass(frozen=True, kw_only=True)
class DaskBoostSettings(BoostSettings):
    client: Client | None = None


@learner(DaskBoostSettings)
def boost(formula: Any, data: Any, given: DaskBoostSettings) -> Boosting:
    """Fits gradient-boosted trees to a Dask frame, whose rows stay on the workers.

    The keywords are those of `treewright.boost`. `weights` names a column, and `validation` is a
    share of the rows, a Dask frame or a local table. `client` is by default the current one.
    """
    validation, threads, task = given.validation, given.threads, given.implied_task
    with connect(given.client) as cluster:
        schema, rows, n_dropped = prepare_frame(cluster, formula, data, task, given.weights)
        settings = local.settings_for(given, schema, rows.n_rows)
        if (fraction := given.validation_fraction) is not None:
            rows, validation = _hold_out(cluster, rows, fraction, settings.drawn_seed)
        n_rows, plan = rows.n_rows, settings.for_engine(schema)
        shared_bins = choose_bins(cluster, rows, settings.max_bins)
        [bins] = cluster.gather([shared_bins])
        held_out = _validation_rows(cluster, schema, validation, shared_bins, threads)
        training = ShardActors(cluster, rows, shared_bins)
        # The workers now drop all but the bins.
        del rows, validation, shared_bins
        with progress_bar(given.progress, settings.n_trees, "tree") as report:
            engine = _core.fit_remote(training, held_out, bins, schema, plan, report)
    return Boosting(
        FittedBoosting(engine, schema, settings, n_rows, n_dropped, n_jobs=given.n_jobs)
    )


def choose_bins(cluster: Cluster, rows: Partitions, max_bins: int) -> Future:
    sketches = [cluster.submit(_sketch, part) for part in rows.futures]
    return cluster.submit(_bins_of, cluster.reduce(_merge, sketches), max_bins)


def _hold_out(
    cluster: Cluster, rows: Partitions, fraction: float, seed: int
) -> tuple[Partitions, Partitions]:
    pairs = [
        cluster.submit(local.hold_out, part, fraction, [seed, first_row])
        for part, first_row in rows.numbered()
    ]

    def side(index: int) -> Partitions:
        parts = [cluster.submit(getitem, pair, index) for pair in pairs]
        return Partitions.of(parts, cluster.gather([cluster.submit(_size, part) for part in parts]))

    training, held_out = side(0), side(1)
    local.require_held_out(held_out.n_rows, rows.n_rows, fraction)
    return training, held_out


def _validation_rows(
    cluster: Cluster, schema: Schema, validation: Any, shared_bins: Future, threads: int
) -> Exchange | None:
    if validation is None:
        return None
    if is_frame(validation):
        with local.in_validation():
            validation = prepare_frame_again(cluster, schema, validation)
    if isinstance(validation, Partitions):
        return ShardActors(cluster, validation, shared_bins)
    bins = shared_bins.result()
    binned = _core.bin_part(local.read_validation(schema, validation), 0, bins)
    here = _core.Rows([binned], bins, threads)
    return lambda request: [here.serve(request)]


def _size(part: Training) -> int:
    return part.table.n_rows


def _sketch(part: Training) -> bytes:
    return _core.sketch_columns(part)


def _merge(sketches: list[bytes]) -> bytes:
    return _core.merge_sketches(sketches[0], sketches[1:])


def _bins_of(sketch: bytes, max_bins: int) -> _core.Bins:
    return _core.choose_bins(sketch, max_bins)
