"""The record of a boosted model."""

from treewright import _checks, _core
from treewright._fitted.record import Fitted
from treewright._fitted.settings.boost import BoostSettings
from treewright._fitted.settings.losses import LOSSES, Loss


class FittedBoosting(Fitted[_core.Booster, BoostSettings]):
    family = "Boosting"
    engine_type = _core.Booster
    importance_measure = "total gain of splits"

    @property
    def loss(self) -> Loss:
        return LOSSES[str(self.settings.loss)]

    def importance(self) -> dict[str, float]:
        return self.ranked(self.engine.gains())

    def check_loaded(self) -> None:
        _checks.choice("the link", self.link, [self.loss.link])
