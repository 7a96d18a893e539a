"""The record of a forest."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.schema import Coded
from treewright._data.values import Floats
from treewright._fitted.record import Fitted
from treewright._settings.forest import BaggingSettings


class Error(NamedTuple):
    # The field of a `Trial`.
    metric: str
    words: str


_ERRORS = {
    "squared_error": Error("mse", "mean squared error"),
    "poisson": Error("poisson_deviance", "mean Poisson deviance"),
    "logrank": Error("concordance", "1 − concordance"),
}
_TOGETHER = {"groups": "on new groups", "copies": "with copies kept together"}


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedForest(Fitted[_core.Forest, BaggingSettings]):
    family = "Forest"
    engine_type = _core.Forest

    # The rising positions of the table's rows that the fit left out.
    unused_rows: list[int] | None = None
    # A key of `_TOGETHER`, if bags took some rows only together.
    left_out_together: str | None = None

    @property
    def oob_error(self) -> float:
        return float(self.engine.oob_curve[-1])

    @property
    def error(self) -> Error:
        """What `oob_error` measures."""
        if self.schema.n_classes:
            return Error("error_rate", "error rate")
        return _ERRORS[self.settings.criterion or "squared_error"]

    @property
    def left_out(self) -> str:
        """What `oob_error` is the error on, in words; empty if that is plain new rows."""
        return _TOGETHER.get(self.left_out_together or "", "")

    def oob_prediction(self) -> NDArray[Any]:
        # In format 2, the rest are of the further pieces of rows whose weights are counts.
        predictions = self.engine.oob_prediction[: self.n_rows]
        if not len(predictions):
            raise ValueError(
                "a forest grown on a Dask frame keeps no answer for each row; see oob_error"
            )
        unused = np.array(self.unused_rows or [], np.intp)
        predictions = np.insert(predictions, unused - np.arange(len(unused)), np.nan)
        is_absent = np.isnan(predictions)
        if self.schema.n_classes and is_absent.any():
            labels = self.answers(np.nan_to_num(predictions)).astype(object)
            labels[is_absent] = None
            return labels
        return self.answers(predictions)

    def oob_confusion(self) -> NDArray[Any]:
        return confusion_matrix(self.engine.oob_confusion, self.schema.n_classes)

    def predict_quantiles(
        self, data: Any, levels: list[float], n_jobs: int | None, member: str
    ) -> Floats:
        self.require_spread(member)
        return self.engine.predict_quantiles(self.code(data), levels, self.threads(n_jobs))

    def predict_survival(self, table: Coded, times: Floats, threads: int) -> Floats:
        return self.engine.predict_survival(table, times.tolist(), threads)

    def importance(self, kind: str = "impurity") -> dict[str, float]:
        is_impurity = _checks.choice("kind", kind, ("impurity", "permutation")) == "impurity"
        return self.ranked(
            self.engine.gains() if is_impurity else self.engine.permutation_importance()
        )

    def check_loaded(self) -> None:
        _checks.whole("min_samples_leaf", self.settings.min_samples_leaf, 1)
        if self.left_out_together is not None:
            _checks.choice("left_out_together", self.left_out_together, list(_TOGETHER))
        previous, n_used = -1, len(self.engine.oob_prediction[: self.n_rows])
        if not n_used and "n_shares" not in self.settings.saved():
            raise ValueError("only a forest grown on shards lacks out-of-bag answers")
        for before, row in enumerate(self.unused_rows or []):
            previous = _checks.whole("an unused row", row, previous + 1, n_used + before)


def confusion_matrix(cells: list[tuple[int, int, float]], n_classes: int) -> NDArray[Any]:
    """Integers, unless weights make fractions of them."""
    are_whole = all(weight.is_integer() and weight < 2**53 for *_, weight in cells)
    counts = np.zeros((n_classes, n_classes), np.int64 if are_whole else np.float64)
    for predicted, truth, weight in cells:
        counts[predicted, truth] = weight
    return counts
