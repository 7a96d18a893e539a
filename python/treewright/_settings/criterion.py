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
            usual = "squared_error" if schema.exposure is None else "poisson"
            options = ["squared_error", "poisson"]
            return _checks.choice("criterion for regression", criterion or usual, options)
        case ResponseKind.SURVIVAL:
            return _checks.choice("criterion for survival", criterion or "poisson", ["poisson"])


def check_counts(schema: Schema, least_response: float) -> None:
    if least_response < 0:
        raise ValueError(
            f"the Poisson criterion needs counts of 0 or more, but {schema.response.name!r} holds"
            f" {least_response:g}; pass criterion='squared_error'"
        )
