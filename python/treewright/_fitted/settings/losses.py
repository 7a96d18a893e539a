"""The losses that boosting can minimise."""

from typing import Literal, NamedTuple, TypeAlias

from treewright._data.response import ResponseKind
from treewright._fitted.link import Link

LossName: TypeAlias = Literal[
    "squared", "absolute", "quantile", "poisson", "logistic", "multinomial"
]


class Loss(NamedTuple):
    response: ResponseKind
    link: Link
    # What the curves measure.
    measure: str


LOSSES: dict[str, Loss] = {
    "squared": Loss(ResponseKind.NUMBER, "identity", "mean squared error"),
    "absolute": Loss(ResponseKind.NUMBER, "identity", "mean absolute error"),
    "quantile": Loss(ResponseKind.NUMBER, "identity", "mean pinball loss"),
    "poisson": Loss(ResponseKind.NUMBER, "log", "mean Poisson deviance"),
    "logistic": Loss(ResponseKind.CLASSES, "logit", "log loss"),
    "multinomial": Loss(ResponseKind.CLASSES, "softmax", "log loss"),
}
