"""The record of a boosted model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treewright import _checks, _core
from treewright._cached import cached_property
from treewright._data.response import ResponseKind
from treewright._data.schema import Coded
from treewright._data.values import Floats
from treewright._fitted.record import Fitted
from treewright._fitted.spread import Spread, scale_table
from treewright._settings.boost import BoostSettings
from treewright._settings.link import inverse
from treewright._settings.losses import LOSSES, Loss
from treewright._statistics.survival import Steps

# Sums and ratios of relative risks within it stay finite.
_RISK_RANGE = 1e130


def bounded(risks: Floats) -> Floats:
    return risks.clip(1 / _RISK_RANGE, _RISK_RANGE)


class SelfTuning(NamedTuple):
    """How a fit chose its own settings."""

    # The keywords that it chose.
    chosen: list[str]
    n_candidates: int
    # The rows that it judged them on, in words, and the winner's mean loss there.
    held_out: str
    loss: float
    # The winner's loss after each round of its race, and the round at which `loss` was taken.
    curve: list[float] | None = None
    rounds: int | None = None


class Baseline(NamedTuple):
    """The cumulative hazard for a relative risk of one, at the rising times of events."""

    times: Floats
    hazards: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBoosting(Fitted[_core.Booster, BoostSettings]):
    family = "Boosting"
    engine_type = _core.Booster
    importance_measure = "total gain of splits"

    tuning: SelfTuning | None = None
    # The name of a metric that judged the held-out rows in place of the loss.
    measure: str | None = None
    # The rows that a plain fit held out as its validation share, in words.
    held_out: str | None = None
    spread: Spread | None = None
    baseline: Baseline | None = None
    # The library that fitted it, if another did.
    imported_from: str | None = None

    @property
    def loss(self) -> Loss:
        return LOSSES[str(self.settings.loss)]

    @property
    def validation_measure(self) -> str:
        """What the held-out rows were judged by, in words."""
        return self.measure or self.loss.measure

    def predict_survival(self, table: Coded, times: Floats, threads: int) -> Floats:
        assert self.baseline is not None
        risks = bounded(self.engine.predict(table, threads))
        chances = np.outer(risks, -Steps(*self.baseline, 0.0).at(times))
        return np.exp(chances, out=chances)

    @cached_property
    def _scale_engine(self) -> _core.Booster | None:
        return self.spread and self.spread.scale_engine(self.schema)

    def predict_quantiles(
        self, data: Any, levels: list[float], n_jobs: int | None, member: str
    ) -> Floats:
        self.require_spread(member)
        if self.spread is None or self._scale_engine is None:
            raise ValueError(
                f"{member} needs the held-out errors of a self-tuned fit, which this model lacks;"
                " fit it again without n_trees, or fit one model for each quantile with"
                " loss='quantile'"
            )
        table, threads = self.code(data), self.threads(n_jobs)
        scores = self.engine.predict_first(table, threads, self.engine.n_rounds, "scores")
        # The held-out errors were those of the answers before any shift.
        answers = inverse(self.link, scores - (self.settings.shift or 0))
        scales = self._scale_engine.predict(
            scale_table(table, self.spread.columns, answers), threads
        )
        return self.spread.around(answers, scales, levels)

    def importance(self) -> dict[str, float]:
        return self.ranked(self.engine.gains())

    def check_loaded(self) -> None:
        _checks.choice("the link", self.link, [self.loss.link])
        _checks.whole("n_trees", self.settings.n_trees, 1)
        if self.schema.kind is ResponseKind.SURVIVAL:
            steps = np.diff(self.baseline or [], prepend=0)
            if steps.ndim != 2 or not (np.isfinite(steps) & (steps >= 0)).all():
                raise ValueError("the baseline hazard must rise from zero")
        if self._scale_engine is not None:
            self.require_spread("a spread")
        if tuning := self.tuning:
            for name in tuning.chosen:
                _checks.choice("a chosen keyword", name, self.settings.saved())
