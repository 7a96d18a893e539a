"""The record of a forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._fitted.record import Fitted
from treewright._fitted.settings.forest import BaggingSettings


class FittedForest(Fitted[_core.Forest, BaggingSettings]):
    family = "Forest"
    engine_type = _core.Forest

    @property
    def oob_error(self) -> float:
        return float(self.engine.oob_curve[-1])

    def oob_prediction(self) -> NDArray[Any]:
        predictions = self.engine.oob_prediction
        if not len(predictions):
            raise ValueError(
                "a forest grown on a Dask frame keeps no answer for each row; see oob_error"
            )
        unused = np.array(self.facts.get("unused_rows", []), np.intp)
        predictions = np.insert(predictions, unused - np.arange(len(unused)), np.nan)
        is_absent = np.isnan(predictions)
        if self.schema.n_classes and is_absent.any():
            labels = self.answers(np.nan_to_num(predictions)).astype(object)
            labels[is_absent] = None
            return labels
        return self.answers(predictions)

    def oob_confusion(self) -> NDArray[np.int64]:
        counts = np.zeros((self.schema.n_classes,) * 2, np.int64)
        for predicted, truth, count in self.engine.oob_confusion:
            counts[predicted, truth] = count
        return counts

    def importance(self, kind: str = "impurity") -> dict[str, float]:
        is_impurity = _checks.choice("kind", kind, ("impurity", "permutation")) == "impurity"
        return self.ranked(
            self.engine.gains() if is_impurity else self.engine.permutation_importance()
        )

    def check_loaded(self) -> None:
        previous, n_used = -1, len(self.engine.oob_prediction)
        if not n_used and "n_shares" not in self.settings.saved():
            raise ValueError("only a forest grown on shards lacks out-of-bag answers")
        for before, row in enumerate(self.facts.get("unused_rows", [])):
            previous = _checks.whole("an unused row", row, previous + 1, n_used + before)
