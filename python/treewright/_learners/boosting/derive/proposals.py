"""The columns that look useful on some rows. Other rows must then judge them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from treewright import _core
from treewright._data.derived import can_enter
from treewright._data.schema import Coded, Schema
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._learners.boosting.derive import directions
from treewright._learners.boosting.derive.columns import Column, Maker, own_values, widened
from treewright._learners.boosting.derive.targets import commonest_classes
from treewright._learners.boosting.hooks import Hooks
from treewright._settings.boost import BoostSettings
from treewright._settings.derive import MAX_COMBINATIONS, OPERATORS, Recipe, n_combinations

MAX_COLUMNS = 14
# A column is proposed only with this share of the gain of a fit that has every candidate.
_LEAST_GAIN = 0.002
# How many of the most important predictors are combined in each way.
_NUMBERS, _TIMES = 7, 3
_FACTORS_BY_SIZE = {1: 12, 2: 8, 3: 4}
# Trees find the means of fewer levels, or combinations of levels, by themselves.
_MANY_LEVELS = 30
_MAX_TARGETS = 3
# The candidates compete with so many of the user's columns.
_RIVALS = 48
# The quick fits that rank the predictors, and then the candidates.
_RANKING_ROUNDS, _SCREENING_ROUNDS = 20, 40
_QUICK_ROWS, _QUICK_BINS = 6000, 63
_QUICK = BoostSettings(
    loss="squared", learning_rate=0.25, max_leaves=16, min_samples_leaf=10, seed=0
).filled({})


def has_candidates(schema: Schema, sets: Sequence[Sequence[int]]) -> bool:
    """Whether there is anything to derive, when only the predictors of one set may be combined."""
    return any(
        len(_of_kind(schema, "arithmetic", each)) > 1
        or _of_kind(schema, "calendar", each)
        or n_combinations(schema, _of_kind(schema, "lookup", each)[:64]) >= _MANY_LEVELS
        for each in sets
    )


def propose(
    maker: Maker, sets: Sequence[Sequence[int]], check: Callable[[int], None]
) -> list[Column]:
    """The best first. `check` is called during long steps, and may raise to stop them."""
    schema, rows = maker.schema, maker.rows
    classes = commonest_classes(rows, _MAX_TARGETS)
    targets = [maker.target(each).scores for each in classes]
    some = np.unique(np.linspace(0, rows.table.n_rows - 1, _QUICK_ROWS).astype(np.intp))
    few_rows, few_targets = rows.take(some), [each[some] for each in targets]
    gains, error = _quick_fit(schema, few_rows, few_targets, _RANKING_ROUNDS, check)

    recipes: list[Recipe] = []
    for each in sets:
        ranked = sorted(each, key=lambda at: -gains[at])
        numbers = _of_kind(schema, "linear", ranked)[: directions.MAX_INPUTS]
        numbers = [at for at in numbers if maker.standardised(at).spread > 0]
        recipes += [*_calendar_parts(schema, ranked), *_lookups(schema, ranked, classes)]
        recipes += _arithmetic(few_rows, numbers)
        if len(numbers) > 1:
            recipes += directions.directions(maker, sorted(numbers), targets, error)
    columns = [maker.make(recipe) for recipe in dict.fromkeys(recipes)]
    if not columns:
        return []
    rivals = np.sort(np.argsort(-gains, kind="stable")[:_RIVALS]).tolist()
    table = few_rows.table
    table = Coded(
        [table.columns[at] for at in rivals], [table.levels[at] for at in rivals], len(some)
    )
    wide = widened(few_rows._replace(table=table), own_values(columns, few_rows.table, 1, some))
    gains, _ = _quick_fit(schema, wide, few_targets, _SCREENING_ROUNDS, check)
    of_columns = gains[len(rivals) :]
    best = np.argsort(-of_columns, kind="stable")[:MAX_COLUMNS]
    return [columns[nth] for nth in best if of_columns[nth] > _LEAST_GAIN * gains.sum()]


def _of_kind(schema: Schema, kind: str, positions: Sequence[int]) -> list[int]:
    return [at for at in positions if can_enter(kind, schema.predictors[at])]


def _arithmetic(rows: Training, numbers: Sequence[int]) -> Iterator[Recipe]:
    """One split tells all that a number with two values knows, so it is combined with nothing."""
    varied = [at for at in numbers if len(np.unique(rows.table.columns[at])) > 2][:_NUMBERS]
    for pair in combinations(varied, 2):
        yield from (Recipe(name, pair) for name in OPERATORS if name != "ratio")
        # The one with fewer zeros divides.
        by_zeros = sorted(pair, key=lambda at: np.count_nonzero(rows.table.columns[at]))
        yield Recipe("ratio", tuple(by_zeros))


def _lookups(
    schema: Schema, ranked: Sequence[int], classes: Sequence[int | None]
) -> Iterator[Recipe]:
    factors = _of_kind(schema, "lookup", ranked)
    for size, most in _FACTORS_BY_SIZE.items():
        for inputs in combinations(sorted(factors[:most]), size):
            if _MANY_LEVELS <= n_combinations(schema, inputs) <= MAX_COMBINATIONS:
                yield from (Recipe("mean", inputs, of_class=each) for each in classes)
                yield Recipe("count", inputs)


def _calendar_parts(schema: Schema, ranked: Sequence[int]) -> Iterator[Recipe]:
    for at in _of_kind(schema, "calendar", ranked)[:_TIMES]:
        has_clock = schema.predictors[at].kind != "date"
        yield from (
            Recipe(part, (at,)) for part in ["weekday", "yearday", *["timeofday"] * has_clock]
        )


def _quick_fit(
    schema: Schema,
    rows: Training,
    targets: Sequence[Floats],
    rounds: int,
    check: Callable[[int], None],
) -> tuple[Floats, float]:
    """Each column's gain, and the mean squared error, of a few trees for each target."""
    width = len(rows.table.columns)
    plan = _QUICK.for_engine(schema) | {
        "n_trees": rounds // min(len(targets), 2),
        "max_features": (width + 1) // 2,
        "monotone": [0] * width,
        "l2_unit": None,
    }
    bins, hooks = _core.bin_table(rows, _QUICK_BINS, 1), Hooks(None, None, None)
    fits = [
        _core.fit_boost(
            rows._replace(response=each, n_classes=0), None, hooks, bins, plan, 1, check
        )
        for each in targets
    ]
    error = float(np.mean([each.train_curve[-1] for each in fits]))
    return np.sum([each.gains() for each in fits], axis=0), error
