"""The warning of a monotone constraint that runs against the data, and so shuts a predictor out.

A few free trees show which way each predictor acts once the others are allowed for.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treewright import _checks, _core
from treewright._data.positive import constrained_answer, position_of
from treewright._data.training import Training
from treewright._holdout import sampling
from treewright._holdout.rows import Rows
from treewright._learners.boosting.hooks import Objective
from treewright._settings.boost import BoostSettings

_MAX_ROWS, _ROUNDS, _SHUFFLES = 10_000, 30, 4
# A predictor is strong with this fraction of the gain, and is shut out if the constraint forbids
# this fraction of its own.
_STRONG, _FORBIDDEN = 0.03, 0.75
# A split is no chance if it gains this many times what the best does on shuffled responses.
_OVER_CHANCE = 1.5


class _Split(NamedTuple):
    column: int
    gain: float
    # 1 if the last output's score rises with the column, -1 if it falls, and 0 for neither.
    direction: int


def warn_of_opposed_constraints(
    settings: BoostSettings, objective: Objective, rows: Rows, bins: _core.Bins, threads: int
) -> None:
    if objective.function is not None:
        # It may expect the whole table's rows.
        return
    schema, sample = objective.schema, sampling.sample(rows, 0, _MAX_ROWS)
    free = BoostSettings(
        **{name: getattr(settings, name) for name in ("loss", "quantile", "power", "delta")},
        n_trees=_ROUNDS,
        learning_rate=0.2,
        max_leaves=6,
        min_samples_leaf=5,
        seed=0,
    ).resolved(schema)
    splits = list(_splits(objective.fit(free, sample, None, bins, threads)))
    by_chance = [
        objective.fit(replace(free, n_trees=1), _shuffled(sample, seed), None, bins, threads)
        for seed in range(_SHUFFLES)
    ]
    total = sum(split.gain for split in splits)
    chance = max((split.gain for each in by_chance for split in _splits(each)), default=0)
    opposed = {}
    for column, allowed in enumerate(settings.for_engine(schema)["monotone"]):
        own = [split for split in splits if allowed and split.column == column]
        against = [split.gain for split in own if split.direction == -allowed]
        least = max(_STRONG * total, _FORBIDDEN * sum(split.gain for split in own))
        if against and sum(against) >= least and max(against) >= _OVER_CHANCE * chance:
            opposed[schema.names[column]] = sum(against) / total
    if opposed:
        other = schema.response.levels[1 - position_of(settings.positive, schema) :][:1]
        remedy = f", or pass positive={other[0]!r}" if schema.n_classes == 2 else ""
        _checks.warn(
            f"monotone shuts out {', '.join(map(repr, opposed))}, which would have"
            f" {sum(opposed.values()):.0%} of the gain: in the data,"
            f" {constrained_answer(schema, settings.positive)} goes the other way. Check the"
            f" sign{'s' * (len(opposed) > 1)}{remedy}"
        )


def _shuffled(rows: Training, seed: int) -> Training:
    order = np.random.default_rng(seed).permutation(rows.table.n_rows)
    parts = {name: getattr(rows, name) for name in ("response", "weights", "events")}
    return rows._replace(**{name: x[order] for name, x in parts.items() if x is not None})


def _splits(engine: _core.Booster) -> Iterator[_Split]:
    for index in range(engine.n_outputs - 1, engine.n_terms, engine.n_outputs):
        tree = engine.term(index)[0]
        nodes = [tree.node(position) for position in range(tree.n_nodes)]
        for node in nodes:
            if split := node.split:
                low, high = (nodes[child].value for child in node.children)
                rises = (high > low) != split.test.flipped
                has_order = split.test.kind in ("below", "at_most")
                yield _Split(split.test.column, split.gain, has_order * (1 if rises else -1))
