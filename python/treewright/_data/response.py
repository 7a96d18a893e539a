"""The kinds of response that a model can be fitted to."""

from enum import Enum
from typing import Literal, TypeAlias

from treewright._data.schema import Schema

Task: TypeAlias = Literal["classification", "regression", "survival"]


class ResponseKind(Enum):
    NUMBER = "number"
    CLASSES = "classes"
    SURVIVAL = "survival"

    @classmethod
    def of(cls, schema: Schema) -> "ResponseKind":
        if schema.event is not None:
            return cls.SURVIVAL
        return cls.CLASSES if schema.n_classes else cls.NUMBER

    @property
    def task(self) -> Task:
        match self:
            case ResponseKind.NUMBER:
                return "regression"
            case ResponseKind.CLASSES:
                return "classification"
            case ResponseKind.SURVIVAL:
                return "survival"
