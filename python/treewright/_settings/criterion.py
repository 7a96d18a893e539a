"""The measures of impurity that `cart` and forests take."""

from treewright import _checks
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema

# The first of each is its default.
_CRITERIA = {
    ResponseKind.CLASSES: ("gini", "entropy", "gain_ratio", "misclass"),
    ResponseKind.NUMBER: ("squared_error", "poisson"),
    ResponseKind.RATES: ("poisson", "squared_error"),
    ResponseKind.SURVIVAL: ("poisson",),
}


def criterion_for(schema: Schema, criterion: str | None) -> str:
    options = _CRITERIA[schema.kind]
    name = "criterion" if schema.n_classes else f"criterion for {schema.kind.task}"
    return _checks.choice(name, criterion or options[0], options)


def check_counts(schema: Schema, least_response: float) -> None:
    if least_response < 0:
        raise ValueError(
            f"the Poisson criterion needs counts of 0 or more, but {schema.response.name!r} holds"
            f" {least_response:g}; pass criterion='squared_error'"
        )
