"""Gradient boosting of rows that no one machine holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed import Client, Future

from treewright import _core
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._holdout.rows import LocalRows, Rows, whole
from treewright._learners.boosting import driver
from treewright._learners.boosting.backend import Grow
from treewright._learners.boosting.exposure import as_rates
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.validation import in_validation, read_validation, require_weights
from treewright._learners.signature import learner
from treewright._models.boosting import Boosting
from treewright._settings.boost import BoostSettings
from treewright.dask._cluster import Cluster, connect
from treewright.dask._partitions import Partitions, is_frame, prepare_frame, prepare_frame_again
from treewright.dask._shard_actors import ShardActors


@dataclass(frozen=True, kw_only=True)
class DaskBoostSettings(BoostSettings):
    client: Client | None = None


@learner(DaskBoostSettings)
def boost(formula: Any, data: Any, given: DaskBoostSettings) -> Boosting:
    """Fits gradient-boosted trees to a Dask frame, whose rows stay on the workers.

    The keywords are those of `treewright.boost`. `weights`, `exposure`, `groups` and `time` name
    columns, and `validation` is a share of the rows, a Dask frame or a local table. `client` is by
    default the current one. The Cox loss, a loss function and `init` need `treewright.boost`.
    """
    if callable(given.loss) or given.loss == "cox" or given.init is not None:
        raise ValueError(
            "the Cox loss, a loss function and init need the rows in one process;"
            " use treewright.boost"
        )
    with connect(given.client) as cluster:
        return Boosting(driver.fit(_OnCluster(cluster, formula, data, given), given, None))


@dataclass(frozen=True)
class _OnCluster:
    """The `Backend` of a Dask frame."""

    cluster: Cluster
    formula: Any
    frame: Any
    given: BoostSettings

    def prepare(self) -> tuple[Schema, Rows, int]:
        given = self.given
        beside = given.weights, given.exposure, given.groups, given.time
        return prepare_frame(self.cluster, self.formula, self.frame, given.implied_task, *beside)

    def validation_rows(self, schema: Schema) -> Rows:
        validation, column = self.given.validation, schema.weights_column
        if not is_frame(validation):
            return LocalRows(read_validation(schema, validation, column is not None))
        with in_validation():
            require_weights(column is not None, column in list(map(str, validation.columns)))
            rows = prepare_frame_again(self.cluster, schema, validation)
            return rows.map(as_rates) if schema.kind is ResponseKind.RATES else rows

    def bins(self, rows: Rows, max_bins: int | None) -> _core.Bins:
        assert isinstance(rows, Partitions)
        cluster = self.cluster
        sketch = cluster.reduce(_merge, [cluster.submit(_sketch, part) for part in rows.futures])
        bins: _core.Bins = cluster.gather([cluster.submit(_bins_of, sketch, max_bins)])[0]
        return bins

    def grower(
        self, objective: Objective, rows: Rows, validation: Rows | None, bins: _core.Bins
    ) -> Grow:
        if objective.metric is not None and validation is not None:
            raise ValueError(
                "on a cluster, validation rows are judged by the loss; leave out metric"
            )
        shared = self.cluster.share(bins)
        judged = None if validation is None else self._exchange(validation, bins, shared)
        training = self._exchange(rows, bins, shared)

        def grow(settings: BoostSettings, report: Callable[[int], None] | None) -> _core.Booster:
            plan = objective.plan(settings)
            return _core.fit_remote(training, judged, bins, objective.schema, plan, report)

        return grow

    def _exchange(
        self, rows: Rows, bins: _core.Bins, shared: Future
    ) -> Callable[[bytes], list[bytes]]:
        """From a request to the reply of each holder of rows."""
        if isinstance(rows, Partitions):
            return ShardActors(self.cluster, rows, shared)
        here = _core.Rows(
            [_core.bin_part(rows.gather(whole)[0], 0, bins)], bins, self.given.threads
        )
        return lambda request: [here.serve(request)]


def _sketch(part: Training) -> bytes:
    return _core.sketch_columns(part)


def _merge(sketches: list[bytes]) -> bytes:
    return _core.merge_sketches(sketches[0], sketches[1:])


def _bins_of(sketch: bytes, max_bins: int | None) -> _core.Bins:
    return _core.choose_bins(sketch, max_bins)
