"""What the learners of one tree have in common, and how their trees print and prune."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from treewright import _core
from treewright._data.training import Training, Unusable
from treewright._settings.base import Weighted


@dataclass(frozen=True, kw_only=True)
class TreeStyle:
    listing: Literal["tree", "rpart", "c45", "id3"]
    # The fewest significant digits of a printed threshold.
    digits: int = 7
    # What a classification tree is pruned on, unless another cost is asked for.
    class_cost: Literal["deviance", "misclass"] = "misclass"
    unusable: Unusable = None
    # Whether a row that lacks a predictor goes down every branch as a fraction.
    divides_rows: bool = False
    # Whether each split sends all missing values one way, so that its condition can say so.
    routes_missing: bool = False
    reports_residuals: bool = False
    reports_cp_table: bool = False


@dataclass(frozen=True, kw_only=True)
class SingleTreeSettings(Weighted):
    style: ClassVar[TreeStyle]

    @property
    def loss_matrix(self) -> list[list[float]] | None:
        return None

    @property
    def grown_cp(self) -> float:
        """The price per leaf at which growth itself prunes."""
        return 0.0

    @property
    def rescales_weights(self) -> bool:
        return False

    def rows_for_engine(self, training: Training) -> Training:
        return training


@dataclass(frozen=True, kw_only=True)
class BinaryTreeSettings(SingleTreeSettings):
    """For the learners that cross-validation can run again on each fold."""

    def for_engine(self) -> _core.Learner:
        learner: _core.Learner = getattr(_core.Learner, self.learner)(vars(self))
        return learner


@dataclass(frozen=True, kw_only=True)
class MemberSettings(SingleTreeSettings):
    """A tree taken out of an ensemble has no keywords of its own."""

    learner = "member"
    style = TreeStyle(listing="rpart", routes_missing=True)
