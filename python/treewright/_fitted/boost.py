"""The record of a boosted model."""

from treewright import _checks, _core
from treewright._fitted.link import Link
from treewright._fitted.record import Fitted
from treewright._fitted.settings.boost import BoostSettings
from treewright._fitted.settings.losses import LOSSES, Loss


class FittedBoosting(Fitted[_core.boost.Booster, BoostSettings]):
    family = "Boosting"
    engine_type = _core.boost.Booster
    importance_measure = "total gain of splits"

    @property
    def loss(self) -> Loss:
        return LOSSES[self.engine.loss]

    @property
    def link(self) -> Link:
        return self.loss.link

    def importance(self) -> dict[str, float]:
        return self.ranked(self.engine.gains())

    def check_loaded(self) -> None:
        _checks.choice("loss", self.settings.loss, [self.engine.loss])
