"""Partial dependence: the mean answer over a table as one or two predictors are set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.schema import Coded, Schema
from treewright._data.values import MICROSECONDS_PER_DAY, Floats
from treewright._data.variable import Variable
from treewright._data.weights import weights_to_judge_by
from treewright._fitted.bart import FittedBart
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree

# The most values of a number, alone and as one of two. One tree is quick to ask and has sharp
# steps, so it gets more.
MAX_VALUES = {1: 60, 2: 24}
MAX_TREE_VALUES = {1: 600, 2: 60}
# The most rows that a plot averages over.
MAX_ROWS = 1000
BAND_LEVEL = 0.95
# Bounds the memory of rows × draws.
_BLOCK_ROWS = 4096
_WEEK, _MIN_WEEKS = 7 * MICROSECONDS_PER_DAY, 8


class Axis(NamedTuple):
    variable: Variable
    # The coded values that it is set to, and the deciles of its known values.
    codes: NDArray[Any]
    deciles: Floats
    # The rows in a long tail that `codes` does not reach.
    n_beyond: int
    # The levels that the rows have; zero for a number.
    n_levels: int


@dataclass(frozen=True, eq=False)
class Dependence:
    # For each predictor, the values that it is set to.
    grid: dict[str, NDArray[Any]]
    # With an axis for each predictor, and for classes a last one in the order of `classes`.
    mean: Floats
    # For BART and one predictor, the ends of the 95% posterior interval of `mean`.
    lower: Floats | None
    upper: Floats | None
    # The rows with a weight above zero.
    n_rows: int
    is_weighted: bool
    axes: list[Axis] = field(repr=False)
    # Whether a plot's times are all at one hour of the week.
    is_weekly: bool = field(default=False, repr=False)


def dependence(
    model: Fitted,
    data: Any,
    names: str | Sequence[str],
    weights: Any,
    *,
    plot_levels: int | None = None,
) -> Dependence:
    """A plot takes a sample of the rows and its `plot_levels` commonest levels, and leaves long
    tails off."""
    schema, for_plot = model.schema, plot_levels is not None
    chosen = _positions(schema, names)
    source = schema.source(data)
    table, given = schema.code(source), weights_to_judge_by(schema, source, weights)
    amounts = np.ones(table.n_rows) if given is None else given[given > 0]
    table = table if given is None else table.take(given > 0)
    most = (MAX_TREE_VALUES if isinstance(model, FittedTree) else MAX_VALUES)[len(chosen)]
    cyclic = {each.inputs[0] for each in schema.derived if each.kind == "calendar" and for_plot}
    columns = {at: table.columns[at] for at in chosen}
    weekly = {
        at: kept
        for at in cyclic.intersection(chosen)
        if (kept := _at_one_hour_of_the_week(schema.predictors[at], columns[at])) is not None
    }
    axes, donors = zip(
        *(
            _axis(schema.predictors[at], column, amounts, most, plot_levels)
            for at, column in (columns | weekly).items()
        ),
        strict=True,
    )
    rows, fractions = np.arange(table.n_rows), amounts / amounts.sum()
    if for_plot and table.n_rows > MAX_ROWS:
        # In proportion to weight, so that no heavy row is missed.
        odds = None if given is None else fractions
        drawn = np.random.default_rng(0).choice(rows, MAX_ROWS, given is not None, odds)
        rows, counts = np.unique(drawn, return_counts=True)
        fractions = counts / MAX_ROWS

    has_band = isinstance(model, FittedBart) and len(chosen) == 1
    predict = model.engine.predict_proba if schema.n_classes else model.engine.predict
    if isinstance(model, FittedBart) and has_band:
        predict = model.engine.predict_draws
    means = _means(model, predict, table, dict(zip(chosen, donors, strict=True)), rows, fractions)
    lower = upper = None
    if has_band:
        draws = np.stack([1 - means, means], axis=-1) if schema.n_classes else means
        lower, upper = np.quantile(draws, [(1 - BAND_LEVEL) / 2, (1 + BAND_LEVEL) / 2], axis=1)
        means = draws.mean(axis=1)
    grid = {axis.variable.name: _decoded(axis.variable, axis.codes) for axis in axes}
    return Dependence(
        grid, means, lower, upper, table.n_rows, given is not None, list(axes), bool(weekly)
    )


def _positions(schema: Schema, names: str | Sequence[str]) -> list[int]:
    listed = list(names) if isinstance(names, list | tuple) else [names]
    known = {each.column: at for at, each in reversed(list(enumerate(schema.predictors)))}
    known |= {name: at for at, name in enumerate(schema.names)}
    for name in map(str, listed):
        if derived := next((each for each in schema.derived if each.name == name), None):
            inputs = ", ".join(repr(schema.names[at]) for at in derived.inputs)
            remedy = ", or put it in the formula" * (derived.kind == "calendar")
            raise ValueError(f"{name!r} is derived, and cannot be set; ask about {inputs}{remedy}")
        if name not in known:
            hint = _checks.nearest(name, schema.names)
            raise ValueError(f"the model has no predictor {name!r}{hint}")
    chosen = [known[str(name)] for name in listed]
    if not 1 <= len({schema.predictors[at].origin for at in chosen}) == len(chosen) <= 2:
        raise ValueError(f"dependence takes one predictor or two different ones, not {listed}")
    return chosen


def _at_one_hour_of_the_week(variable: Variable, times: Floats) -> Floats | None:
    """NaN in place of the other times, or `None` if too few are left.

    A model that derives the weekday or the hour would zigzag over a grid of arbitrary times.
    """
    transitions, offsets = variable.clock
    local = times + np.take(offsets, np.searchsorted(transitions, times, "right"))
    hours = local // (MICROSECONDS_PER_DAY / 24) % (7 * 24)
    distinct, counts = np.unique(hours[np.isfinite(hours)], return_counts=True)
    kept = np.where(hours == distinct[counts.argmax()], times, np.nan) if len(counts) else times
    return kept if len(np.unique(kept[np.isfinite(kept)] // _WEEK)) >= _MIN_WEEKS else None


def _axis(
    variable: Variable, column: NDArray[Any], weights: Floats, most: int, plot_levels: int | None
) -> tuple[Axis, NDArray[np.intp]]:
    """The axis, and the rows that lend it their values."""
    known = np.flatnonzero(column >= 0 if variable.has_levels else np.isfinite(column))
    if not len(known):
        raise ValueError(f"the data has no value of {variable.name!r}")
    distinct, first, found = np.unique(column[known], return_index=True, return_inverse=True)
    masses = np.bincount(found, weights[known])

    def ranks(levels: Any) -> NDArray[np.intp]:
        running = np.cumsum(masses)
        return np.asarray(np.searchsorted(running, np.multiply(levels, running[-1])))

    deciles, kept, n_beyond = distinct[ranks(np.linspace(0.1, 0.9, 9))], np.arange(len(first)), 0
    if variable.has_levels:
        kept = np.sort(np.argsort(-masses, kind="stable")[:plot_levels])
    else:
        low, high = distinct[ranks([0.01, 0.99])]
        reach = (high - low) / 4
        if plot_levels and reach and distinct[-1] - distinct[0] > 8 * reach:
            kept = np.flatnonzero((distinct >= low - reach) & (distinct <= high + reach))
            n_beyond = int(np.count_nonzero((found < kept[0]) | (found > kept[-1])))
        if len(kept) > most:
            # Half follow the data, and half cover the stretches where it is thin.
            start, end = distinct[kept[[0, -1]]]
            by_rank = ranks(np.linspace(0, 1, most // 2))
            by_value = np.searchsorted(distinct, np.linspace(start, end, most // 2))
            kept = np.unique(np.clip(np.r_[by_rank, by_value], kept[0], kept[-1]))
    n_levels = len(distinct) * variable.has_levels
    return Axis(variable, distinct[kept], deciles, n_beyond, n_levels), known[first[kept]]


def _means(
    model: Fitted,
    predict: Any,
    table: Coded,
    donors: dict[int, NDArray[np.intp]],
    rows: NDArray[np.intp],
    fractions: Floats,
) -> Floats:
    """Every predictor that is made from a column changes with it, except a calendar part."""
    predictors, threads = model.schema.predictors, model.threads()
    changed = [
        [at for at, each in enumerate(predictors) if each.origin == predictors[chosen].origin]
        for chosen in donors
    ]
    total: Any = 0.0
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        columns, sums = [column[rows[block]] for column in table.columns], []
        for point in product(*donors.values()):
            for donor, positions in zip(point, changed, strict=True):
                for at in positions:
                    columns[at].fill(table.columns[at][donor])
            answers = predict(Coded(columns, table.levels, len(columns[0])), threads)
            sums.append(np.einsum("i,i...", fractions[block], answers))
        total = total + np.array(sums)
    return np.reshape(total, (*map(len, donors.values()), *total.shape[1:]))


def _decoded(variable: Variable, codes: NDArray[Any]) -> NDArray[Any]:
    if variable.has_levels:
        return np.array(variable.levels, object)[codes.astype(np.intp)]
    if variable.kind == "number":
        return codes
    is_span = variable.kind in ("duration", "time")
    return codes.astype(np.int64).astype("m8[us]" if is_span else "M8[us]")
