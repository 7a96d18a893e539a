"""The measures of impurity that `cart` and forests take."""

from treewright import _checks
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio", "misclass")


def criterion_for(schema: Schema, criterion: str | None) -> str:
    match ResponseKind.of(schema):
        case ResponseKind.CLASSES:
            return _checks.choice("criterion", criterion or "gini", CLASS_CRITERIA)
        case ResponseKind.NUMBER:
            return _checks.choice(
                "criterion for regression", criterion or "squared_error", ["squared_error"]
            )
        case ResponseKind.SURVIVAL:
            return _checks.choice("criterion for survival", criterion or "poisson", ["poisson"])
