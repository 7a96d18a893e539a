"""The warning for a fit that recognises the people, firms or places behind its rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.schema import Schema
from treewright._data.training import Training

# Only the predictors that a model leans on most can be how it knows a group.
_PREDICTORS_TRIED = 6
_MIN_GROUPS = 20
# With larger groups, a response that each one keeps is more likely a lookup table's.
_MAX_ROWS_OF_ONE_RESPONSE = 20
_PAIRS = 300
# The error on new groups, over that on random folds, from which the fit rests on knowing them.
_MIN_RATIO = 1.25


def warn_of_unnamed_groups(
    schema: Schema,
    rows: Training,
    importance: Sequence[float],
    error_ratio: Callable[[Training], float],
) -> None:
    """`error_ratio` refits with the rows' groups held out, and divides by the reported error."""
    if rows.groups is not None:
        # Copies are held out together already.
        rows = rows.take(np.sort(np.unique(rows.groups, return_index=True)[1]))
    by_importance = np.argsort(importance[: len(schema.names)], kind="stable")[::-1]
    tried = [column for column in by_importance[:_PREDICTORS_TRIED].tolist() if importance[column]]
    found = [(groups, at) for at in tried if (groups := _groups_by(rows, at, tried)) is not None]
    if not found:
        return
    groups, column = max(found, key=lambda pair: pair[0].max())
    if error_ratio(rows._replace(groups=groups.astype(np.uint64))) > _MIN_RATIO:
        _checks.warn(
            f"the rows come in groups that share a value of {schema.names[column]!r}, and the fit"
            " rests on recognising them, so its error on new groups will be well above the one"
            " that it reports; if it is meant for new groups, name their column with groups="
        )


def _groups_by(rows: Training, column: int, tried: list[int]) -> NDArray[np.intp] | None:
    """Each row's group, if rows that share the column's value share two further traits.

    It counts as a trait if they never share the value of another predictor, such as the year.
    """
    values = rows.table.columns[column]
    _, first, groups = np.unique(values, return_index=True, return_inverse=True)
    if not _MIN_GROUPS <= len(first) <= len(values) / 2:
        return None
    # One pair of rows from each of some groups: its first and its last.
    last = np.zeros(len(first), np.intp)
    np.maximum.at(last, groups, np.arange(len(groups)))
    chosen = np.flatnonzero(first != last)
    chosen = chosen[:: -(-len(chosen) // _PAIRS)]
    if len(chosen) < _MIN_GROUPS:
        return None
    positions, pairs = np.unique([first[chosen], last[chosen]], return_inverse=True)
    some = rows.take(positions)
    cells = np.nan_to_num(np.array([*some.table.columns, some.response], float), nan=np.inf)
    one, other = cells[:, pairs.reshape(2, -1)].transpose(1, 0, 2)
    within, between = (one != other).mean(axis=1), (one != np.roll(other, 1, axis=1)).mean(axis=1)
    is_trait = (between > 0.1) & (within < between / 10)
    is_small = len(values) <= _MAX_ROWS_OF_ONE_RESPONSE * len(first) and len(cells) > 2
    # The column itself is no further trait.
    n_traits = is_trait.sum() - 1
    if n_traits == 1:
        n_traits += any(_is_wave(groups, rows.table.columns[other]) for other in tried)
    return groups if n_traits >= 2 or (is_trait[-1] and is_small) else None


def _is_wave(groups: NDArray[np.intp], values: NDArray[Any]) -> bool:
    """Whether rows of one group share a value far more rarely than chance would have them."""
    codes = np.unique(values, return_inverse=True)[1]
    by_chance = _pairs(groups) * _pairs(codes) / math.comb(len(codes), 2)
    return by_chance > _MIN_GROUPS and _pairs(groups * len(codes) + codes) < by_chance / 10


def _pairs(keys: NDArray[np.intp]) -> int:
    """How many pairs of rows have equal keys."""
    sizes = np.unique(keys, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
