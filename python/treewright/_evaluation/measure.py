"""The one figure by which models are ranked on quiz rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from treewright._data.values import Floats
from treewright._evaluation.trial import rows_to_score
from treewright._fitted.record import Fitted


class Measure(NamedTuple):
    name: str
    # From the coded answers and truths to each row's loss. An unseen class is -1.
    losses: Callable[[Floats, Any], Any]

    def score(self, model: Fitted, data: Any) -> float:
        table, response, _ = rows_to_score(model, data, None)
        answers = model.engine.predict(table, model.threads())
        return float(np.mean(self.losses(answers, model.schema.code_response(response))))


def plain_measure(model: Fitted) -> Measure:
    if model.task == "classification":
        return Measure("misclassification rate", np.not_equal)
    return Measure("mean squared error", lambda answers, truth: (answers - truth) ** 2)


def own_measure(model: Fitted) -> Measure:
    """The model's loss, if that aims at other answers than the mean or the likeliest class."""
    match model.settings.saved():
        case {"loss": "absolute"}:
            return Measure("mean absolute error", lambda answers, truth: abs(answers - truth))
        case {"loss": "quantile", "quantile": level}:
            return Measure(
                "mean pinball loss",
                lambda answers, truth: (truth - answers) * (level - (truth < answers)),
            )
        case {"loss": [*rows]}:
            # The last row is for an unseen class, which is the worst of mistakes.
            matrix = np.array([*rows, np.full(len(rows), np.max(rows))])
            return Measure("mean loss", lambda answers, truth: matrix[truth, answers.astype(int)])
    return plain_measure(model)
