"""What Python adds to the engine's fit: a loss of its own, a metric, or a model to start from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treewright import _core
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._evaluation.measure import Measure, resolve_metric
from treewright._evaluation.survival import as_times
from treewright._fitted.boost import FittedBoosting
from treewright._holdout import sampling
from treewright._holdout.repeats import lightest_weights_of
from treewright._holdout.rows import Rows, whole
from treewright._learners.boosting import exposure
from treewright._learners.boosting.custom_loss import CustomLoss
from treewright._settings.boost import BoostSettings, LossFunction
from treewright._settings.link import inverse
from treewright._settings.losses import CUSTOM, LOSSES
from treewright._statistics.frequencies import count_unit, observation_weight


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
class Objective:
    """What a fit minimises, where it starts, and what judges it."""

    schema: Schema
    function: LossFunction | None
    metric: Measure | None
    init: FittedBoosting | None
    # The constant that the scores of a loss function start from.
    start: float = 0.0
    # The weight of one row in `l2`, unless it is the mean weight.
    l2_unit: float | None = None
    # The weight of one observation, if the weights are counts.
    count_unit: float | None = None

    @classmethod
    def of(
        cls,
        given: BoostSettings,
        settings: BoostSettings,
        schema: Schema,
        rows: Rows,
        init: FittedBoosting | None,
    ) -> "Objective":
        if given.loss == CUSTOM:
            raise ValueError("a model does not keep its loss function; pass that as loss")
        has_metric = given.metric is not None and given.metric != "loss"
        metric = resolve_metric(given.metric, schema, settings.saved()) if has_metric else None
        if metric is not None and metric.metric.reads_curves:
            raise ValueError(
                f"metric={given.metric!r} needs survival curves, which come only after the last"
                " round; use 'concordance', or compare fits with tune"
            )
        function, start = given.loss if callable(given.loss) else None, 0.0
        if function is not None and init is None:
            [training] = rows.gather(whole)
            truth = np.asarray(training.response, float)
            start = CustomLoss(function, truth, training.weights).best_constant()
        unit = None
        if schema.kind is ResponseKind.RATES:
            l2_unit: float | None = exposure.l2_unit(settings, sampling.sample(rows, 0))
        else:
            weights = np.concatenate(rows.gather(lightest_weights_of))
            unit = count_unit(weights) if len(weights) else None
            l2_unit = unit and float(weights.min())
        if settings.loss in ("poisson", "tweedie"):
            sample = sampling.sample(rows, 0)
            if (size := exposure.size_of_events(settings, sample)) < 1:
                l2_unit = size * (l2_unit or observation_weight(sample.weights))
        return cls(schema, function, metric, init, start, l2_unit, unit)

    def part(self, rows: Training, threads: int) -> Part:
        truth = rows.response if rows.events is None else as_times(rows.response, rows.events)
        if self.init is None:
            return Part(truth, rows.weights, None)
        engine = self.init.engine
        offsets = engine.predict_first(rows.table, threads, engine.n_rounds, "scores")
        return Part(truth, rows.weights, offsets)

    def fit(
        self,
        settings: BoostSettings,
        rows: Training,
        validation: Training | None,
        bins: _core.Bins,
        threads: int,
        report: Callable[[int], None] | None = None,
    ) -> _core.Booster:
        """One plain fit in this process, without the trees of `init`."""
        hooks = self.hooks(self.part(rows, threads), validation and self.part(validation, threads))
        return _core.fit_boost(rows, validation, hooks, bins, self.plan(settings), threads, report)

    def has_row_losses(self, settings: BoostSettings) -> bool:
        """Whether held-out rows are judged by a mean of their own losses."""
        return self._judged_by(settings).metric.is_mean and self.function is None

    def row_losses(self, settings: BoostSettings, truth: Any) -> Callable[[Floats], Floats] | None:
        """From some rows' scores, as rows × outputs, to the loss of each."""
        if not self.has_row_losses(settings):
            return None
        measure, link = self._judged_by(settings), LOSSES[str(settings.loss)].link
        return lambda scores: measure.row_losses(truth, inverse(link, scores))

    def _judged_by(self, settings: BoostSettings) -> Measure:
        return self.metric or resolve_metric(None, self.schema, settings.saved())

    def plan(self, settings: BoostSettings) -> dict[str, Any]:
        """The settings as the engine takes them."""
        plan: dict[str, Any] = settings.for_engine(self.schema) | {"l2_unit": self.l2_unit}
        if settings.loss == "cox":
            # An event that counts several times is tied with itself.
            plan["loss"]["parameter"] = self.count_unit or 0
        return plan | {"loss": {"name": CUSTOM, "parameter": self.start}} if self.function else plan

    def hooks(self, training: Part, validation: Part | None) -> Hooks:
        objective = None
        if self.function is not None:
            objective = CustomLoss(self.function, training.truth, training.weights)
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
