"""A Dask frame's partitions as coded training rows, which stay on the workers."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import dask.dataframe as dd
from dask.dataframe.utils import make_meta
from distributed import Future

from treewright import _checks
from treewright._data import training as rules
from treewright._data.arguments import terms_in
from treewright._data.formula import parse
from treewright._data.outcome import Exposure, is_duration
from treewright._data.reading import Source
from treewright._data.response import Task
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright.dask._cluster import Cluster
from treewright.dask._survey import merge_surveys, survey

T = TypeVar("T")


@dataclass(frozen=True)
class Partitions:
    """The `Rows` of a cluster: its partitions that have any, each a future `Training`."""

    cluster: Cluster
    futures: list[Future]
    sizes: list[int]

    @classmethod
    def of(cls, cluster: Cluster, futures: Iterable[Future], sizes: list[int]) -> "Partitions":
        return cls(cluster, list(itertools.compress(futures, sizes)), list(filter(None, sizes)))

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def numbered(self) -> Iterable[tuple[Future, int]]:
        """Each partition, with the number of its first row."""
        return zip(self.futures, itertools.accumulate([0, *self.sizes]), strict=False)

    def gather(self, function: Callable[[Training, int], T]) -> list[T]:
        return self.cluster.gather([self.cluster.submit(function, *x) for x in self.numbered()])

    def map(self, function: Callable[[Training, int], Training]) -> "Partitions":
        parts = [self.cluster.submit(function, *each) for each in self.numbered()]
        sizes = self.cluster.gather([self.cluster.submit(_size, part) for part in parts])
        return Partitions.of(self.cluster, parts, sizes)


def _size(part: Training) -> int:
    return part.table.n_rows


def is_frame(data: object) -> bool:
    return isinstance(data, dd.DataFrame)


def select(frame: Any, columns: Iterable[str]) -> Any:
    """Only these columns, so that Dask reads no others."""
    names = dict.fromkeys(columns)
    Source(make_meta(frame)).require(names)
    return frame[[key for key in frame.columns if str(key) in names]]


def prepare_frame(
    cluster: Cluster,
    formula: Any,
    frame: Any,
    task: Task | None,
    weights: Any,
    exposure: Any = None,
    groups: Any = None,
    time: Any = None,
) -> tuple[Schema, Partitions, int]:
    """As `prepare`: the schema, the rows to learn from, and how many were dropped."""
    if not isinstance(formula, str) or not is_frame(frame):
        raise TypeError("give a formula and then a Dask data frame, as in ('y ~ .', frame)")
    beside = {"weights": weights, "exposure": exposure, "groups": groups, "time": time}
    for name, column in beside.items():
        if not isinstance(column, str | None):
            raise TypeError(f"the {name} of a Dask frame must be the name of one of its columns")
    rules.check_task(task)
    parsed = parse(formula)
    if parsed.event is not None:
        raise ValueError("survival times cannot be fitted on a Dask frame; pass frame.compute()")
    meta, exposed = Source(make_meta(frame)), None
    terms = terms_in(meta, parsed, weights, exposure, groups)
    if exposure is not None:
        if task not in (None, "regression") or parsed.response.transform == "factor":
            raise ValueError("with exposure=, the response must be a count or a total, not classes")
        task, exposed = "regression", Exposure(exposure, is_duration(meta.read(exposure)))
    rules.require_predictors(terms)
    raw = _compute(
        cluster, frame, [term.column for term in (parsed.response, *terms)], *beside.values()
    )
    surveys = [
        cluster.submit(survey, part, parsed.response, terms, weights, exposure, task, time)
        for part in raw
    ]
    [whole] = cluster.gather([cluster.reduce(merge_surveys, surveys)])
    if weights is not None and not whole.profiles and not whole.n_dropped:
        raise ValueError(f"the data has no rows whose weight ({weights!r}) is positive")
    rules.require_rows(len(whole.profiles), whole.n_dropped, parsed.response.column)
    for warning in filter(None, (profile.warning() for profile in whole.profiles)):
        _checks.warn(warning)
    response, *predictors = (profile.settled() for profile in whole.profiles)
    schema = Schema(
        tuple(predictors), response, True, weights, exposed, groups_column=groups, time_column=time
    )
    return schema, _code_all(cluster, raw, schema, weights), whole.n_dropped


def prepare_frame_again(cluster: Cluster, schema: Schema, frame: Any) -> Partitions:
    """Rows coded by a schema that exists. They are weighted if they have its column of weights."""
    names = [str(key) for key in frame.columns]
    weights = schema.weights_column if schema.weights_column in names else None
    raw = _compute(
        cluster, frame, [schema.response.column, *schema.columns], weights, schema.exposure_column
    )
    return _code_all(cluster, raw, replace(schema, groups_column=None, time_column=None), weights)


def _compute(cluster: Cluster, frame: Any, columns: list[str], *also: str | None) -> list[Future]:
    """Once, so that every pass sees the same rows even if the frame draws them at random."""
    needed = select(frame, [*columns, *(name for name in also if name is not None)])
    return cluster.compute(needed.to_delayed())


def _code_all(
    cluster: Cluster, raw: list[Future], schema: Schema, weights: str | None
) -> Partitions:
    shared = cluster.share(schema)
    coded = [cluster.submit(_code, part, shared, weights) for part in raw]
    extents = cluster.gather([cluster.submit(_extent, part, shared) for part in coded])
    sizes, responses, heaviest = zip(*extents, strict=True)
    rules.require_rows(sum(sizes), 0, schema.response.column)
    rules.check_response_size(schema, max(responses))
    rules.check_heaviest(max(heaviest), weights)
    return Partitions.of(cluster, coded, list(sizes))


def _code(partition: object, schema: Schema, weights: str | None) -> Training | None:
    source = Source(partition)
    response = schema.read_outcome(source, None)
    row_weights = rules.weights_of_part(source, weights)
    kept, _ = rules.usable_rows(response, row_weights)
    if not kept.any():
        return None
    rows = rules.code_rows(schema, source, response, row_weights, kept)
    return rules.with_design(rows, source, kept, schema.groups_column, schema.time_column)


def _extent(part: Training | None, schema: Schema) -> tuple[int, float, float]:
    """The number of rows, the size of the response and the largest weight."""
    if part is None:
        return 0, 0, 0
    heaviest = 1.0 if part.weights is None else float(part.weights.max())
    return part.table.n_rows, rules.response_size(schema, part.response), heaviest
