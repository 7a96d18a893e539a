"""The kinds of response that a model can be fitted to."""

from enum import Enum, auto
from typing import Literal, TypeAlias

Task: TypeAlias = Literal["classification", "regression", "survival"]


class ResponseKind(Enum):
    """A `Schema` and a `Training` each have one as their `kind`."""

    NUMBER = auto()
    CLASSES = auto()
    # Counts or totals over an exposure, which are answered with a rate.
    RATES = auto()
    # Times that end in an event or are censored, which are answered with a risk.
    SURVIVAL = auto()

    @classmethod
    def of(cls, n_classes: int, exposure: object, events: object) -> "ResponseKind":
        if events is not None:
            return cls.SURVIVAL
        if exposure is not None:
            return cls.RATES
        return cls.CLASSES if n_classes else cls.NUMBER

    @property
    def task(self) -> Task:
        if self is ResponseKind.SURVIVAL:
            return "survival"
        return "classification" if self is ResponseKind.CLASSES else "regression"
