"""What turns the sum of a model's trees into its answers."""

from typing import Literal, TypeAlias

Link: TypeAlias = Literal["identity", "log", "logit", "softmax", "probit"]
