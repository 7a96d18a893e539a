"""What turns the sum of a model's trees into its answers."""

from typing import Literal, TypeAlias

import numpy as np

from treewright._data.values import Floats

Link: TypeAlias = Literal["identity", "log", "logit", "softmax", "probit"]


def inverse(link: Link, scores: Floats) -> Floats:
    """From boosting's rows × outputs to each row's value, or to rows × classes of probabilities."""
    if link in ("identity", "log"):
        return scores[:, 0] if link == "identity" else np.exp(scores[:, 0].clip(-700, 700))
    if link == "logit":
        scores = np.column_stack([np.zeros(len(scores)), scores])
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
