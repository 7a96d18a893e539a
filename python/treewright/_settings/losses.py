"""The losses that boosting can minimise."""

from typing import NamedTuple

from treewright._data.response import Task
from treewright._settings.link import Link

# What a model says of a loss that was a function, which it does not keep.
CUSTOM = "custom"


class Loss(NamedTuple):
    task: Task
    link: Link
    # What the curves measure.
    measure: str
    # The keyword that holds its parameter.
    parameter: str | None = None
    # Whether the mean of a numeric response minimises it.
    is_of_mean: bool = False


LOSSES: dict[str, Loss] = {
    "squared": Loss("regression", "identity", "mean squared error", is_of_mean=True),
    "absolute": Loss("regression", "identity", "mean absolute error"),
    "huber": Loss("regression", "identity", "mean Huber loss", "delta"),
    "quantile": Loss("regression", "identity", "mean pinball loss", "quantile"),
    "poisson": Loss("regression", "log", "mean Poisson deviance", is_of_mean=True),
    "gamma": Loss("regression", "log", "mean gamma deviance", is_of_mean=True),
    "tweedie": Loss("regression", "log", "mean Tweedie deviance", "power", is_of_mean=True),
    "logistic": Loss("classification", "logit", "log loss"),
    "multinomial": Loss("classification", "softmax", "log loss"),
    "cox": Loss("survival", "log", "change in the mean Cox deviance"),
    CUSTOM: Loss("regression", "identity", "change in the mean loss"),
}
