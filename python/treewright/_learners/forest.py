"""Random forests and bagging: the steps of a fit, wherever its rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.training import Training, prepare
from treewright._data.values import Mask
from treewright._fitted.forest import FittedForest
from treewright._holdout import sampling
from treewright._holdout.repeats import Repeats
from treewright._holdout.rows import LocalRows, Rows, whole
from treewright._holdout.unnamed_groups import warn_of_unnamed_groups
from treewright._learners.leaf_size import choose_leaf_size
from treewright._learners.signature import learner
from treewright._models.forest import Forest
from treewright._progress import progress_bar
from treewright._settings.criterion import check_counts
from treewright._settings.forest import BaggingSettings, ForestSettings

# The least that a tree takes. The engine projects the true size from the first trees.
_MIN_TREE_BYTES = 300
# Enough to tell whether the error on new groups is far above that on new rows.
_TREES_TO_CHECK_GROUPS = 32

# The engine's settings.
Plan: TypeAlias = dict[str, Any]
# Hears how many trees have been grown.
Report: TypeAlias = Callable[[int], None] | None


@learner(ForestSettings)
def forest(formula: Any, data: Any, given: ForestSettings) -> Forest:
    """Grows a random forest from `(formula, data)` or `(X, y)`.

    Each tree draws `sample_fraction` of the rows, with or without replacement, and heavier rows
    more often. Each split tries `max_features` of the p predictors: a count, a share or "sqrt", by
    default ⌊p/3⌋ for regression and otherwise ⌊√p⌋. `criterion` and `exposure` are as for `cart`,
    but `"Surv(time, event) ~ ."` grows a survival forest, which splits by the log-rank test.

    With `groups`, a column's name or an array, a tree draws whole groups, so that the out-of-bag
    error is that of new groups.

    Left out, `min_samples_leaf` is chosen out of bag, and `smoothing`, the probability that is
    spread evenly over the classes, is 1 / (rows + 1). `min_samples_leaf=1` is the textbook's.
    """
    return fit(read_local(formula, data, given), given, partial(LocalGrower.of, given.threads))


@learner(BaggingSettings)
def bagging(formula: Any, data: Any, given: BaggingSettings) -> Forest:
    """Grows bagged trees: a `forest` that tries every predictor at every split."""
    return fit(read_local(formula, data, given), given, partial(LocalGrower.of, given.threads))


class ForestInput(NamedTuple):
    schema: Schema
    rows: Rows
    n_dropped: int
    # Which rows of a local table are among `rows`. A Dask frame's have no order to report in.
    kept: Mask | None = None


def read_local(formula: Any, data: Any, given: BaggingSettings) -> ForestInput:
    beside = {"exposure": given.exposure, "groups": given.groups, "threads": given.threads}
    prepared = prepare(formula, data, given.task, given.weights, **beside)
    return ForestInput(
        prepared.schema, LocalRows(prepared.training), prepared.n_dropped, prepared.kept
    )


class Grower(Protocol):
    """All that differs between a local fit and one on a cluster."""

    def choose_leaf_size(self, plan: Plan) -> int: ...

    def grow(self, plan: Plan, report: Report) -> _core.Forest: ...


@dataclass(frozen=True)
class LocalGrower:
    training: Training
    threads: int

    @classmethod
    def of(cls, threads: int, rows: Rows) -> "LocalGrower":
        return cls(rows.gather(whole)[0], threads)

    def choose_leaf_size(self, plan: Plan) -> int:
        return choose_leaf_size(self.training, plan, self.threads)

    def grow(self, plan: Plan, report: Report) -> _core.Forest:
        return _core.Forest.grow(self.training, plan, self.threads, report)


def fit(table: ForestInput, given: BaggingSettings, grower_of: Callable[[Rows], Grower]) -> Forest:
    schema, rows, n_dropped, kept = table
    settings, n_rows = given.resolved(schema), rows.n_rows
    _checks.memory(given.n_trees * _MIN_TREE_BYTES, f"n_trees={given.n_trees}")
    if settings.criterion == "poisson":
        check_counts(schema, min(rows.gather(_least_response)))
    if given.groups is not None and len(np.unique(rows.gather(_extreme_groups))) == 1:
        raise ValueError("groups has only one value, so none can be left out; leave out groups=")

    repeats, reported_rows = Repeats.of(rows, given.threads), None
    if kept is not None and (pieces := repeats.pieces(rows.gather(whole)[0])) is not None:
        # A row that is divided reports the out-of-bag prediction of its first piece.
        reported_rows = (np.cumsum(pieces) - pieces).tolist()
    if repeats != Repeats():
        rows = rows.map(repeats.applied)
    # Only a fit that chooses for itself looks for groups, on a sample that outlasts the rows.
    may_check_groups = settings.min_samples_leaf is None and given.groups is None
    sample = sampling.sample(rows, given.drawn_seed) if may_check_groups else None
    grower, n_pieces = grower_of(rows), rows.n_rows
    del table, rows

    with progress_bar(given.progress, given.n_trees, "tree") as report:
        if settings.min_samples_leaf is None:
            size = grower.choose_leaf_size(settings.for_engine(schema))
            settings = settings.with_chosen_leaf(size, schema, n_pieces)
        engine = grower.grow(settings.for_engine(schema) | {"reported_rows": reported_rows}, report)
    if sample is not None:
        plan = replace(settings, n_trees=_TREES_TO_CHECK_GROUPS).for_engine(schema)
        ratio = partial(_error_ratio, sample, plan, given.threads)
        warn_of_unnamed_groups(schema, sample, engine.gains(), ratio)

    unused = [] if kept is None else np.flatnonzero(~kept).tolist()
    told_of = None if given.groups is None else "groups"
    fitted = FittedForest(
        engine,
        schema,
        settings,
        n_rows,
        n_dropped,
        given.n_jobs,
        unused_rows=unused or None,
        left_out_together="copies" if repeats.are_copies else told_of,
    )
    return Forest(fitted)


def _least_response(part: Training, first_row: int) -> float:
    return float(part.response.min())


def _extreme_groups(part: Training, first_row: int) -> list[np.uint64]:
    assert part.groups is not None
    return [part.groups.min(), part.groups.max()]


def _error_ratio(rows: Training, plan: Plan, threads: int, grouped: Training) -> float:
    """A small forest's out-of-bag error on `grouped`, over that on the same `rows` as they are."""
    new, known = (_core.Forest.grow(x, plan, threads, None).oob_curve[-1] for x in (grouped, rows))
    return float(new / known if known else np.inf if new else 1)
