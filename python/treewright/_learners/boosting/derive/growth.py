"""The final fit of a model with derived columns, wherever its rows are."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._holdout import sampling
from treewright._holdout.folds import Positions
from treewright._holdout.rows import Rows
from treewright._learners.boosting.backend import Backend, Grow
from treewright._learners.boosting.derive.columns import Maker, widened, with_columns, with_values
from treewright._learners.boosting.hooks import Objective
from treewright._settings.boost import BoostSettings
from treewright._settings.derive import read_recipes

# Means, counts and typical values are learned from a sample of a larger table.
MAX_ROWS = 200_000


def grower(
    backend: Backend,
    settings: BoostSettings,
    objective: Objective,
    tables: tuple[Rows, Rows | None],
    bins: _core.Bins,
    threads: int,
) -> tuple[Schema, Grow]:
    """As `Backend.grower`, with the schema of the model. `bins` are those of the user's columns."""
    rows, validation = tables
    if not (recipes := read_recipes(objective.schema, settings.derive)):
        return objective.schema, backend.grower(objective, rows, validation, bins)
    sample = sampling.sample(rows.map(_with_row_numbers), settings.drawn_seed, MAX_ROWS)
    columns = list(map(Maker(objective.schema, sample, settings.drawn_seed).make, recipes))
    schema, numbers = (
        with_columns(objective.schema, columns),
        sample.table.columns[-1].astype(np.intp),
    )
    own = {nth: each.own_values for nth, each in enumerate(columns) if each.own_values is not None}
    wide = rows.map(partial(_with_own_values, schema, threads, own, numbers))
    held = validation and validation.map(partial(with_values, schema, threads))
    wide_bins = backend.bins(wide, settings.bin_limit)
    grow_wide = backend.grower(replace(objective, schema=schema), wide, held, wide_bins)
    grow_plain = backend.grower(objective, rows, validation, bins) if settings.blend else None

    def grow(settings: BoostSettings, report: Callable[[int], None] | None) -> _core.Booster:
        if grow_plain is None:
            return grow_wide(settings, report).deriving(schema)
        n_plain = (settings.n_trees or 0) // 2
        n_wide = (settings.n_trees or 0) - n_plain
        first = grow_wide(replace(settings, n_trees=n_wide), report)
        # Another seed makes the two models' errors less alike.
        other = replace(settings, n_trees=n_plain, seed=settings.drawn_seed ^ 1)
        second = grow_plain(other, report and (lambda rounds: report(n_wide + rounds)))
        return first.deriving(schema).blended(second.deriving(schema))

    return schema, grow


def _with_row_numbers(part: Training, first_row: int) -> Training:
    return widened(part, [first_row + np.arange(part.table.n_rows, dtype=float)])


def _with_own_values(
    schema: Schema,
    threads: int,
    own: dict[int, Floats],
    numbers: Positions,
    part: Training,
    first_row: int,
) -> Training:
    """The rows with these `numbers` must not find their own responses in the lookups."""
    assert schema.derivation is not None
    values = schema.derivation.values(part.table, threads)
    here = slice(*np.searchsorted(numbers, [first_row, first_row + part.table.n_rows]))
    for nth, of_sample in own.items():
        values[nth, numbers[here] - first_row] = of_sample[here]
    return widened(part, list(values))
