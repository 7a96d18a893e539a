"""The keywords of `boost`."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from treewright._checks import NO_LIMIT, choice, nearest, optional_limit, real, whole
from treewright._data.response import Task
from treewright._data.schema import Schema
from treewright._fitted.settings.base import Seeded, Weighted, optional, setting
from treewright._fitted.settings.losses import LOSSES, LossName

# Each round grows a tree for every class, over every row.
MAX_CLASSES = 1000


def _row_count(name: str, value: object) -> int:
    return min(whole(name, value, 1), NO_LIMIT)


def _fraction_or_table(name: str, value: object) -> object:
    return real(name, value, above=0, below=1) if isinstance(value, numbers.Real) else value


@dataclass(frozen=True, kw_only=True)
class BoostSettings(Seeded, Weighted):
    learner = "boost"

    n_trees: int = setting(100, whole, least=1)
    learning_rate: float = setting(0.1, real, above=0, most=1)
    max_leaves: int | None = setting(31, optional_limit, least=2)
    max_depth: int | None = setting(None, optional_limit)
    min_samples_leaf: int = setting(20, _row_count)
    l2: float = setting(0, real, least=0)
    subsample: float = setting(1.0, real, above=0, most=1)
    max_bins: int = setting(255, whole, least=2, most=255)
    loss: LossName | None = setting(None, optional(choice), options=LOSSES)
    quantile: float = setting(0.5, real, above=0, below=1, only_for="regression")
    monotone: Mapping[str, int] | None = setting(None)
    # A model keeps only a fraction, not a table.
    validation: Any = setting(None, _fraction_or_table)
    patience: int | None = setting(None, optional_limit, least=1)

    @property
    def validation_fraction(self) -> float | None:
        return self.validation if isinstance(self.validation, float) else None

    @property
    def implied_task(self) -> Task | None:
        if self.loss is None:
            return self.task
        implied = LOSSES[self.loss].response.task
        if self.task not in (None, implied):
            raise ValueError(f"loss={self.loss!r} is for {implied}, not for task={self.task!r}")
        return implied

    def for_engine(self, schema: Schema) -> SimpleNamespace:
        values = self.saved()
        limits = {name: NO_LIMIT for name in ("max_leaves", "max_depth") if values[name] is None}
        return SimpleNamespace(**(values | limits), directions=_directions(schema, self.monotone))

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        loss = _loss(schema, self.loss)
        directions = zip(schema.names, _directions(schema, self.monotone), strict=True)
        if self.quantile != 0.5 and loss != "quantile":
            raise ValueError(f"quantile={self.quantile:g} needs loss='quantile'")
        return {
            "loss": loss,
            "monotone": {name: direction for name, direction in directions if direction} or None,
            "validation": self.validation_fraction,
        }


def _loss(schema: Schema, loss: str | None) -> str:
    name, classes = schema.response.name, schema.n_classes
    if classes == 1:
        raise ValueError(f"the response {name!r} has only one class; boosting needs two or more")
    if classes > MAX_CLASSES:
        raise ValueError(
            f"the response {name!r} has {classes:,} classes, and boosting takes at most"
            f" {MAX_CLASSES:,}; merge some, or use forest"
        )
    if loss == "logistic" and classes != 2:
        raise ValueError(
            f"loss='logistic' needs two classes, but {name!r} has {classes}; use 'multinomial'"
        )
    return loss or {0: "squared", 2: "logistic"}.get(classes, "multinomial")


def _directions(schema: Schema, monotone: Any) -> list[int]:
    if not isinstance(monotone, Mapping | None):
        raise TypeError(f"monotone must map predictors to 1 or -1, not be {monotone!r}")
    positions = {name: position for position, name in enumerate(schema.names)}
    directions = [0] * len(positions)
    for key, direction in (monotone or {}).items():
        if (name := str(key)) not in positions:
            raise ValueError(f"monotone: {name!r} is no predictor{nearest(name, positions)}")
        position = positions[name]
        directions[position] = whole(f"monotone[{name!r}]", direction, -1, 1)
        if direction and schema.levels[position] is not None:
            raise ValueError(
                f"monotone: the levels of {name!r} have no order; make it an ordered categorical"
            )
    return directions
