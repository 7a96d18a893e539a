"""The record of a boosted model."""

from typing import NamedTuple

import numpy as np

from treewright import _checks, _core
from treewright._cached import cached_property
from treewright._data.schema import Coded
from treewright._data.values import Floats
from treewright._fitted.record import Fitted
from treewright._settings.boost import BoostSettings
from treewright._settings.losses import LOSSES, Loss
from treewright._statistics.survival import Steps

# Sums and ratios of relative risks within it stay finite.
_RISK_RANGE = 1e130


def bounded(risks: Floats) -> Floats:
    return risks.clip(1 / _RISK_RANGE, _RISK_RANGE)


class Tuning(NamedTuple):
    """How a fit chose its own settings."""

    # The keywords that it chose.
    chosen: list[str]
    n_candidates: int
    # The rows that it judged them on, in words, and the winner's mean loss there.
    held_out: str
    loss: float


class FittedBoosting(Fitted[_core.Booster, BoostSettings]):
    family = "Boosting"
    engine_type = _core.Booster
    importance_measure = "total gain of splits"

    @property
    def loss(self) -> Loss:
        return LOSSES[str(self.settings.loss)]

    @property
    def validation_measure(self) -> str:
        """What the held-out rows were judged by, in words."""
        return str(self.facts.get("measure", self.loss.measure))

    @property
    def tuning(self) -> Tuning | None:
        return Tuning(**self.facts["tuning"]) if "tuning" in self.facts else None

    @cached_property
    def baseline(self) -> Steps:
        """Breslow's cumulative hazard, for a relative risk of one."""
        times, hazards = np.array(self.facts["baseline"], float)
        return Steps(times, hazards, 0.0)

    def predict_survival(self, table: Coded, times: Floats, threads: int) -> Floats:
        risks = bounded(self.engine.predict(table, threads))
        chances = np.outer(risks, -self.baseline.at(times))
        return np.exp(chances, out=chances)

    def importance(self) -> dict[str, float]:
        return self.ranked(self.engine.gains())

    def check_loaded(self) -> None:
        _checks.choice("the link", self.link, [self.loss.link])
        _checks.whole("n_trees", self.settings.n_trees, 1)
        if self.schema.event is not None:
            steps = np.diff(self.baseline[:2], prepend=0)
            if steps.ndim != 2 or not (np.isfinite(steps) & (steps >= 0)).all():
                raise ValueError("the baseline hazard must rise from zero")
        if tuning := self.tuning:
            _checks.whole("n_candidates", tuning.n_candidates)
            _checks.real("the held-out loss", tuning.loss)
            for name in tuning.chosen:
                _checks.choice("a chosen keyword", name, self.settings.saved())
