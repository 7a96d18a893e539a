"""The columns that look useful on some rows. Other rows must then judge them."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

import numpy as np

from treewright import _core
from treewright._data.derived import can_enter
from treewright._data.schema import Coded, Schema
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._learners.boosting.derive import directions
from treewright._learners.boosting.derive.columns import LearnedColumn, Maker, own_values, widened
from treewright._learners.boosting.derive.side_by_side import Check
from treewright._learners.boosting.derive.targets import commonest_classes
from treewright._learners.boosting.hooks import Hooks
from treewright._settings.boost import BoostSettings
from treewright._settings.derive import MAX_COMBINATIONS, OPERATORS, Recipe, n_combinations

# Each lookup is noisy, so more of them pay.
MAX_OF_NUMBERS, MAX_LOOKUPS = 14, 24
# In a fit that has every candidate, a column must have this share of the gain, and this many times
# the mean gain of some columns of noise.
_LEAST_GAIN, _OVER_NOISE, _NOISE_COLUMNS = 0.002, 1.5, 4
# How many of the most important predictors are combined in each way.
_NUMBERS, _TIMES = 7, 3
# Under interaction constraints, the most important lists.
_SETS = 6
_FACTORS_BY_SIZE = {1: 12, 2: 8, 3: 4}
# Trees find the means of fewer levels, or combinations of levels, by themselves.
_MANY_LEVELS = 30
_MAX_TARGETS = 3
# The calendar parts that are tried, each with the terms of a formula that say much the same.
_PARTS = {"weekday": ["weekday"], "yearday": ["yearday", "month"], "timeofday": ["hour"]}
# The candidates compete with so many of the user's columns.
_RIVALS = 48
# The quick fits that rank the predictors, and then the candidates.
_RANKING_ROUNDS, _SCREENING_ROUNDS = 20, 30
_QUICK_ROWS, _QUICK_BINS = 5000, 63
_QUICK = BoostSettings(
    loss="squared", learning_rate=0.25, max_leaves=16, min_samples_leaf=10, seed=0
).filled({})


def can_combine(schema: Schema, sets: Sequence[Sequence[int]]) -> bool:
    """Whether any of these sets of predictors has numbers or factors to make columns of."""
    return any(
        len(_of_kind(schema, "arithmetic", each)) > 1
        or n_combinations(schema, _of_kind(schema, "lookup", each)[:64]) >= _MANY_LEVELS
        for each in sets
    )


def calendar_parts(schema: Schema, sets: Sequence[Sequence[int]]) -> list[Recipe]:
    """Those of the first few columns of times, unless the formula has them or their like."""
    in_formula = {(each.column, each.transform) for each in schema.predictors}
    found = []
    for at in _of_kind(schema, "calendar", list(dict.fromkeys(chain(*sets))))[:_TIMES]:
        times = schema.predictors[at]
        for part, alike in _PARTS.items():
            is_new = in_formula.isdisjoint((times.column, each) for each in alike)
            if is_new and (part != "timeofday" or times.kind != "date"):
                found.append(Recipe(part, (at,)))
    return found


def propose(sets: Sequence[Sequence[int]], maker: Maker, check: Check) -> list[LearnedColumn]:
    """A column's inputs are all of one set."""
    schema, rows = maker.schema, maker.rows
    classes = commonest_classes(rows, _MAX_TARGETS)
    targets = [maker.target(each).scores for each in classes]
    some = np.unique(np.linspace(0, rows.table.n_rows - 1, _QUICK_ROWS).astype(np.intp))
    few_rows, few_targets = rows.take(some), [each[some] for each in targets]
    gains, error = _quick_fit(schema, few_rows, few_targets, _RANKING_ROUNDS, check)

    recipes: list[Recipe] = []
    for each in sorted(sets, key=lambda each: -gains[list(each)].sum())[:_SETS]:
        ranked = sorted(each, key=lambda at: -gains[at])
        numbers = _of_kind(schema, "linear", ranked)[: directions.MAX_INPUTS]
        numbers = [at for at in numbers if maker.standardised(at).spread > 0]
        recipes += [*calendar_parts(schema, [ranked]), *_lookups(schema, ranked, classes)]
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
    noise = np.random.default_rng([maker.seed, 4]).random((_NOISE_COLUMNS, len(some)))
    values = [*noise, *own_values(columns, few_rows.table, 1, some)]
    wide = widened(few_rows._replace(table=table), values)
    gains, _ = _quick_fit(schema, wide, few_targets, _SCREENING_ROUNDS, check)
    _, of_noise, of_columns = np.split(gains, [len(rivals), len(rivals) + len(noise)])
    return _best(
        columns, of_columns / (gains.sum() or 1), float(of_noise.mean() / (gains.sum() or 1))
    )


def _best(columns: list[LearnedColumn], shares: Floats, of_noise: float) -> list[LearnedColumn]:
    """From each column's share of the gain, and that of a column of noise."""
    ranked = [(columns[nth], shares[nth]) for nth in np.argsort(-shares, kind="stable").tolist()]

    def above(least: float, *kinds: str) -> list[LearnedColumn]:
        return [column for column, share in ranked if share > least and column.recipe.kind in kinds]

    clear = max(_LEAST_GAIN, _OVER_NOISE * of_noise)
    # Means of the same factors divide their gain, so one that is clear speaks for the rest.
    lookups = above(_LEAST_GAIN, "lookup") if above(clear, "lookup") else []
    # On the rows that it learned from, a time stands in for its own calendar parts.
    parts = above(0, "calendar")
    return parts + above(clear, "arithmetic", "linear")[:MAX_OF_NUMBERS] + lookups[:MAX_LOOKUPS]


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


def _quick_fit(
    schema: Schema,
    rows: Training,
    targets: Sequence[Floats],
    rounds: int,
    check: Check,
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
            rows._replace(response=each, n_classes=0, events=None),
            None,
            hooks,
            bins,
            plan,
            1,
            check,
        )
        for each in targets
    ]
    error = float(np.mean([each.train_curve[-1] for each in fits]))
    return np.sum([each.gains() for each in fits], axis=0), error
