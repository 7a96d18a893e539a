"""What Python adds to the engine's fit: a loss function, a metric, or a model to start from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._evaluation.measure import Measure, resolve_metric
from treewright._fitted.boost import FittedBoosting
from treewright._fitted.settings.boost import BoostSettings, LossFunction
from treewright._fitted.settings.losses import CUSTOM
from treewright._learners.boosting.custom_loss import CustomLoss


class Hooks(NamedTuple):
    """Those of one fit; see `_core.Hooks`."""

    objective: Callable[[Floats], tuple[Floats, Floats, float]] | None
    metric: Callable[[Floats], float] | None
    offsets: tuple[Floats, Floats] | None


class Part(NamedTuple):
    """All that hooks need of some rows."""

    truth: Any
    weights: Floats | None
    # Rows × outputs.
    offsets: Floats | None

    def take(self, rows: Any) -> "Part":
        return Part(*(None if each is None else each[rows] for each in self))


@dataclass(frozen=True)
class Extras:
    schema: Schema
    function: LossFunction | None
    metric: Measure | None
    init: FittedBoosting | None
    # The constant that the scores of a loss function start from.
    start: float = 0.0

    @classmethod
    def of(
        cls,
        given: BoostSettings,
        settings: BoostSettings,
        schema: Schema,
        init: FittedBoosting | None = None,
    ) -> "Extras":
        if given.loss == CUSTOM:
            raise ValueError("a model does not keep its loss function; pass that as loss")
        has_metric = given.metric is not None and given.metric != "loss"
        metric = resolve_metric(given.metric, schema, settings.saved()) if has_metric else None
        return cls(schema, given.loss if callable(given.loss) else None, metric, init)

    def part(self, rows: Training, threads: int) -> Part:
        if self.init is None:
            return Part(rows.response, rows.weights, None)
        engine = self.init.engine
        offsets = engine.predict_first(rows.table, threads, engine.n_rounds, "scores")
        return Part(rows.response, rows.weights, offsets)

    def starting_on(self, training: Training) -> "Extras":
        if self.function is None or self.init is not None:
            return self
        loss = CustomLoss(self.function, np.asarray(training.response, float), training.weights)
        return replace(self, start=loss.best_constant())

    def plan(self, settings: BoostSettings) -> dict[str, Any]:
        """The settings as the engine takes them."""
        plan = settings.for_engine(self.schema)
        return plan | {"loss": {"name": CUSTOM, "parameter": self.start}} if self.function else plan

    def hooks(self, training: Part, validation: Part | None) -> Hooks:
        objective = self.function and CustomLoss(self.function, training.truth, training.weights)
        offsets = None
        if training.offsets is not None:
            held = (
                np.empty(0)
                if validation is None or validation.offsets is None
                else validation.offsets
            )
            offsets = training.offsets.ravel(), held.ravel()
        return Hooks(objective, validation and self._judge(validation), offsets)

    def _judge(self, rows: Part) -> Callable[[Floats], float] | None:
        if (metric := self.metric) is not None:
            shape = (len(rows.truth), -1) if self.schema.n_classes else (-1,)
            return lambda answers: metric(rows.truth, answers.reshape(shape), rows.weights)
        if self.function is None:
            return None
        loss = CustomLoss(self.function, rows.truth, rows.weights)
        # Every candidate's change is measured from the same scores.
        loss(np.full(len(rows.truth), self.start) if rows.offsets is None else rows.offsets.ravel())
        return lambda scores: loss(scores)[2]
