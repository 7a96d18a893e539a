"""The kinds of response that a model can be fitted to."""

from enum import Enum
from typing import Literal, TypeAlias

from treewright._data.schema import Schema

Task: TypeAlias = Literal["classification", "regression"]


class ResponseKind(Enum):
    NUMBER = "number"
    CLASSES = "classes"

    @classmethod
    def of(cls, schema: Schema) -> "ResponseKind":
        return cls.CLASSES if schema.n_classes else cls.NUMBER

    @property
    def task(self) -> Task:
        match self:
            case ResponseKind.NUMBER:
                return "regression"
            case ResponseKind.CLASSES:
                return "classification"
