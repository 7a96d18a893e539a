"""Gradient boosting of rows that no one machine holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.training import Training, concatenate
from treewright._fitted.boost import FittedBoosting
from treewright._learners.boosting import held_out, sample, tuning
from treewright._learners.boosting.exposure import as_rates
from treewright._learners.boosting.fit import settings_for, with_delta
from treewright._learners.boosting.hooks import Extras
from treewright._learners.signature import learner
from treewright._models.boosting import Boosting
from treewright._progress import progress_bar
from treewright._settings.boost import BoostSettings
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

    The keywords are those of `treewright.boost`. `weights` and `exposure` name columns, and
    `validation` is a share of the rows, a Dask frame or a local table. `client` is by default the
    current one. The Cox loss, a loss function and `init` need `treewright.boost`.
    """
    validation, threads, task = given.validation, given.threads, given.implied_task
    if callable(given.loss) or given.loss == "cox" or given.init is not None:
        raise ValueError(
            "the Cox loss, a loss function and init need the rows in one process;"
            " use treewright.boost"
        )
    with connect(given.client) as cluster:
        schema, rows, n_dropped = prepare_frame(
            cluster, formula, data, task, given.weights, given.exposure
        )
        rows = _as_rates(cluster, schema, rows)
        settings = settings_for(given, schema, rows.n_rows)
        if settings.validation is None:
            validation = _read_validation(cluster, schema, validation)
        elif settings.n_trees is None:
            validation = None
        else:
            rows, validation = _hold_out(cluster, rows, settings.validation, settings.drawn_seed)
        draw = partial(_draw, cluster, schema=schema, seed=settings.drawn_seed)
        settings = with_delta(settings, partial(draw, rows))
        extras = Extras.of(given, settings, schema).for_exposure(
            settings, partial(draw, rows, seed=0)
        )
        if extras.metric is not None and validation is not None:
            raise ValueError(
                "on a cluster, validation rows are judged by the loss; leave out metric"
            )
        n_rows, shared_bins = rows.n_rows, choose_bins(cluster, rows, settings.max_bins)
        [bins] = cluster.gather([shared_bins])
        choice = None
        if settings.n_trees is None:
            drawn = sample.Sample(draw(rows), validation and draw(validation), n_rows)
            choice = tuning.choose(settings, extras, drawn, bins, threads, given.progress)
            settings = choice.settings
        judged = validation and _exchange(cluster, validation, shared_bins, threads)
        training = ShardActors(cluster, rows, shared_bins)
        # The workers now drop all but the bins.
        del rows, validation, shared_bins
        with progress_bar(given.progress, settings.n_trees or 0, "tree") as report:
            plan = extras.plan(settings)
            engine = _core.fit_remote(training, judged, bins, schema, plan, report)
    settings, facts = (settings, {}) if choice is None else choice.record(engine)
    if extras.metric is not None:
        facts["measure"] = extras.metric.name
    return Boosting(
        FittedBoosting(engine, schema, settings, n_rows, n_dropped, given.n_jobs, **facts)
    )


def choose_bins(cluster: Cluster, rows: Partitions, max_bins: int) -> Future:
    sketches = [cluster.submit(_sketch, part) for part in rows.futures]
    return cluster.submit(_bins_of, cluster.reduce(_merge, sketches), max_bins)


def _as_rates(cluster: Cluster, schema: Schema, rows: Partitions) -> Partitions:
    if schema.exposure is None:
        return rows
    return Partitions([cluster.submit(as_rates, part) for part in rows.futures], rows.sizes)


def _hold_out(
    cluster: Cluster, rows: Partitions, fraction: float, seed: int
) -> tuple[Partitions, Partitions]:
    pairs = [
        cluster.submit(held_out.hold_out, part, fraction, [seed, first_row])
        for part, first_row in rows.numbered()
    ]

    def side(index: int) -> Partitions:
        parts = [cluster.submit(getitem, pair, index) for pair in pairs]
        return Partitions.of(parts, cluster.gather([cluster.submit(_size, part) for part in parts]))

    training, held = side(0), side(1)
    held_out.require_held_out(held.n_rows, rows.n_rows, fraction)
    return training, held


def _read_validation(
    cluster: Cluster, schema: Schema, validation: Any
) -> Partitions | Training | None:
    column = schema.weights_column
    if not is_frame(validation):
        return (
            None
            if validation is None
            else held_out.read_validation(schema, validation, column is not None)
        )
    with held_out.in_validation():
        held_out.require_weights(column is not None, column in list(map(str, validation.columns)))
        return _as_rates(cluster, schema, prepare_frame_again(cluster, schema, validation))


def _draw(cluster: Cluster, rows: Partitions | Training, schema: Schema, seed: int) -> Training:
    """The sample that a local fit would tune itself on. It alone comes to the client."""
    if not isinstance(rows, Partitions):
        return sample.Sample.of(rows, None, seed).training
    counts = cluster.gather([cluster.submit(sample.response_counts, part) for part in rows.futures])
    fraction = sample.fraction_of(np.sum(counts, axis=0), schema.n_classes)
    parts = [cluster.submit(sample.draw, *part, fraction, seed) for part in rows.numbered()]
    return concatenate(cluster.gather(parts))


def _exchange(
    cluster: Cluster, rows: Partitions | Training, shared_bins: Future, threads: int
) -> Exchange:
    if isinstance(rows, Partitions):
        return ShardActors(cluster, rows, shared_bins)
    bins = shared_bins.result()
    here = _core.Rows([_core.bin_part(rows, 0, bins)], bins, threads)
    return lambda request: [here.serve(request)]


def _size(part: Training) -> int:
    return part.table.n_rows


def _sketch(part: Training) -> bytes:
    return _core.sketch_columns(part)


def _merge(sketches: list[bytes]) -> bytes:
    return _core.merge_sketches(sketches[0], sketches[1:])


def _bins_of(sketch: bytes, max_bins: int) -> _core.Bins:
    return _core.choose_bins(sketch, max_bins)
