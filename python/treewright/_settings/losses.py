"""The losses that boosting can minimise."""

from typing import NamedTuple

from treewright._data.response import ResponseKind
from treewright._settings.link import Link

# What a model says of a loss that was a function, which it does not keep.
CUSTOM = "custom"


class Loss(NamedTuple):
    response: ResponseKind
    link: Link
    # What the curves measure.
    measure: str
    # The keyword that holds its parameter.
    parameter: str | None = None
    # Whether the mean of a numeric response minimises it.
    is_of_mean: bool = False


LOSSES: dict[str, Loss] = {
    "squared": Loss(ResponseKind.NUMBER, "identity", "mean squared error", is_of_mean=True),
    "absolute": Loss(ResponseKind.NUMBER, "identity", "mean absolute error"),
    "huber": Loss(ResponseKind.NUMBER, "identity", "mean Huber loss", "delta"),
    "quantile": Loss(ResponseKind.NUMBER, "identity", "mean pinball loss", "quantile"),
    "poisson": Loss(ResponseKind.NUMBER, "log", "mean Poisson deviance", is_of_mean=True),
    "gamma": Loss(ResponseKind.NUMBER, "log", "mean gamma deviance", is_of_mean=True),
    "tweedie": Loss(ResponseKind.NUMBER, "log", "mean Tweedie deviance", "power", is_of_mean=True),
    "logistic": Loss(ResponseKind.CLASSES, "logit", "log loss"),
    "multinomial": Loss(ResponseKind.CLASSES, "softmax", "log loss"),
    "cox": Loss(ResponseKind.SURVIVAL, "log", "change in the mean Cox deviance"),
    CUSTOM: Loss(ResponseKind.NUMBER, "identity", "change in the mean loss"),
}
