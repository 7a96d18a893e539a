"""The record of a boosted model."""

from typing import NamedTuple

from treewright import _checks, _core
from treewright._fitted.record import Fitted
from treewright._fitted.settings.boost import BoostSettings
from treewright._fitted.settings.losses import LOSSES, Loss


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

    def importance(self) -> dict[str, float]:
        return self.ranked(self.engine.gains())

    def check_loaded(self) -> None:
        _checks.choice("the link", self.link, [self.loss.link])
        _checks.whole("n_trees", self.settings.n_trees, 1)
        if tuning := self.tuning:
            _checks.whole("n_candidates", tuning.n_candidates)
            _checks.real("the held-out loss", tuning.loss)
            for name in tuning.chosen:
                _checks.choice("a chosen keyword", name, self.settings.saved())
