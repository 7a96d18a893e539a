"""Estimators of survival, which are called as scikit-survival's are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treewright._data.columns import read_column
from treewright._data.outcome import in_days, survival_fields
from treewright._data.values import Floats
from treewright._evaluation.measure import measure_for
from treewright._evaluation.rows import answers_of, rows_to_score
from treewright._fitted.record import record_of
from treewright._statistics.survival import Steps
from treewright.sklearn._base import Estimator


@dataclass(frozen=True, eq=False)
class StepFunction:
    """Takes each value of `y` from its time in `x` on, and is `start` before the first."""

    x: Floats
    y: Floats
    start: float

    @property
    def domain(self) -> tuple[float, float]:
        return 0.0, float(self.x[-1])

    def __call__(self, x: ArrayLike) -> Any:
        return Steps(self.x, self.y, self.start).at(np.asarray(x, float))


class Survival(Estimator):
    """`y` is a structured array, with a boolean event and then a time."""

    _task = "survival"
    # The distinct times in `y`, at which the curves are given.
    unique_times_: Floats

    def predict(self, X: Any) -> Floats:
        """A risk for each row, higher for an earlier event."""
        rows = self._new_rows(X)
        return np.asarray(self.model_.predict(rows, n_jobs=self.n_jobs))

    def predict_survival_function(self, X: Any, return_array: bool = False) -> NDArray[Any]:
        """A `StepFunction` for each row or, with `return_array`, rows × `unique_times_`."""
        chances = self._chances(X)
        return chances if return_array else self._functions(chances, 1.0)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False
    ) -> NDArray[Any]:
        """Minus the logarithm of `predict_survival_function`.

        Where that falls to zero it rises by one, as Nelson and Aalen's estimate does when all who
        are left have the event, and so it stays finite.
        """
        chances = self._chances(X)
        hazards = np.abs(np.log(chances, out=np.zeros_like(chances), where=chances > 0))
        hazards = np.where(chances > 0, hazards, hazards.max(axis=1, keepdims=True) + 1)
        return hazards if return_array else self._functions(hazards, 0.0)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance."""
        rows, model = self._new_rows(X), record_of(self.model_)
        truth = self._checked(y, "y")
        table, observed = rows_to_score(model.schema, rows, truth, sample_weight)
        answers = answers_of(model, table, model.threads(self.n_jobs))
        return measure_for(model, "concordance").value(observed, answers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _checked(self, y: Any, name: str) -> NDArray[Any]:
        if (fields := survival_fields(y)) is None:
            raise ValueError(
                f"{name} must be a structured array with a boolean event and then a time, such as"
                " np.rec.fromarrays([event == 1, time], names='event, time')"
            )
        if read_column(y[fields[0]], name).missing().any():
            raise ValueError(
                f"Input {name} contains NaN, or another missing value; drop those rows"
            )
        return np.asarray(y)

    def _finish(self, y: Any) -> None:
        time = record_of(self.model_).schema.response
        self.unique_times_ = np.unique(in_days(time, read_column(y[time.column], "y")))

    def _chances(self, X: Any) -> Floats:
        rows, times = self._new_rows(X), self.unique_times_
        chances: Floats = self.model_.predict_survival(rows, times, n_jobs=self.n_jobs)
        return chances

    def _functions(self, values: Floats, start: float) -> NDArray[Any]:
        return np.array([StepFunction(self.unique_times_, row, start) for row in values], object)
