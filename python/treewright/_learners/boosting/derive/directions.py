"""Weighted sums of numbers, for boundaries that are not parallel to any one column."""

from collections.abc import Sequence

import numpy as np

from treewright import _core
from treewright._data.derived import OPERAND_RANGE
from treewright._data.values import Floats
from treewright._learners.boosting.derive.columns import Maker
from treewright._settings.derive import Recipe

MAX_INPUTS = 32
_MAX_ROWS = 30_000
# A step has 64 rows, so this is 40 passes over a small table.
_STEPS_PER_ROW, _MIN_STEPS, _MAX_STEPS = 0.625, 700, 5000
# A run of one in so many steps must first explain this fraction of what the trees do.
_PILOT_SHARE, _PILOT_PROMISE = 7, 0.9
# A term is left out if it is less than this of the largest.
_LEAST_TERM = 0.04


def directions(
    maker: Maker, inputs: Sequence[int], targets: Sequence[Floats], error_of_trees: float
) -> list[Recipe]:
    """Those of a linear fit, and of a small network if its error is below that of a few trees."""
    rows = _in_proportion(maker.rows.weights, maker.rows.table.n_rows)

    def by_row(columns: Sequence[Floats]) -> np.typing.NDArray[np.float32]:
        return np.stack([column[rows] for column in columns], axis=1, dtype=np.float32)

    scales = [maker.standardised(at) for at in inputs]
    steps = int(np.clip(_STEPS_PER_ROW * len(rows), _MIN_STEPS, _MAX_STEPS))
    tables = by_row([each.scores for each in scales]), by_row(targets)
    linear, _, error = _core.find_directions(*tables, _settings(steps // _PILOT_SHARE, maker.seed))
    units: list[list[float]] = []
    if 1 - error / len(targets) > _PILOT_PROMISE * (1 - error_of_trees):
        _, units, error = _core.find_directions(*tables, _settings(steps, maker.seed))
    found = linear + units * (error / len(targets) < error_of_trees)
    spreads = np.array([each.spread for each in scales])
    return [recipe for each in found if (recipe := _recipe(inputs, np.array(each), spreads))]


def _settings(steps: int, seed: int) -> dict[str, float]:
    return {"steps": steps, "learning_rate": 0.02, "l1": 0.03, "seed": seed}


def _in_proportion(weights: Floats | None, n_rows: int) -> np.typing.NDArray[np.intp]:
    """Positions of rows, evenly spaced along their weights."""
    ends, count = np.cumsum(np.ones(n_rows) if weights is None else weights), min(n_rows, _MAX_ROWS)
    return np.asarray(np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1]))


def _recipe(inputs: Sequence[int], effects: Floats, spreads: Floats) -> Recipe | None:
    """From the effect of one standard deviation of each input. The largest term has weight 1."""
    sizes = np.abs(effects)
    kept = np.flatnonzero(sizes > _LEAST_TERM * sizes.max())
    if len(kept) < 2:
        return None
    weights = effects[kept] / effects[sizes.argmax()] * (spreads[sizes.argmax()] / spreads[kept])
    rounded = tuple(float(f"{weight:.3g}") for weight in weights)
    if not all(OPERAND_RANGE[0] <= abs(weight) <= OPERAND_RANGE[1] for weight in rounded):
        return None
    return Recipe("linear", tuple(inputs[nth] for nth in kept.tolist()), rounded)
