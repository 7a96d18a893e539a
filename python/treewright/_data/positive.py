"""Of two classes, the positive one: the event that scores, constraints and metrics speak of."""

from typing import Any

import numpy as np

from treewright import _checks
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.values import Floats, as_level


def require_two_classes(schema: Schema, needer: str) -> None:
    if schema.n_classes != 2:
        has = f"has {schema.n_classes:,}" if schema.n_classes else "is a number"
        raise ValueError(f"{needer} is for two classes, but {schema.response.name!r} {has}")


def position_of(positive: Any, schema: Schema) -> int:
    """Its position among the classes; by default the second."""
    if positive is None:
        return 1
    require_two_classes(schema, "positive")
    if (label := as_level(positive)) not in (levels := schema.response.levels):
        raise ValueError(f"positive must be {levels[0]!r} or {levels[1]!r}, not {positive!r}")
    return levels.index(label)


def sign_of(positive: Any, schema: Schema) -> int:
    """The engine's one score is always the second class's. This turns it to the positive one's."""
    return 1 if position_of(positive, schema) else -1


def constrained_answer(schema: Schema, positive: Any) -> str:
    """In words, what a monotone constraint holds for. Of many classes, it is the last."""
    if levels := schema.response.levels:
        label = levels[position_of(positive, schema) if len(levels) == 2 else -1]
        return f"the chance of {label!r}"
    return "the risk" if schema.kind is ResponseKind.SURVIVAL else schema.response.name


def called_at(threshold: float, chances: Floats, positive: int) -> Floats:
    """The position of each row's class: `positive` wherever its chance reaches the threshold."""
    is_called = chances >= _checks.real("threshold", threshold, least=0, most=1)
    return np.where(is_called, positive, 1.0 - positive)
