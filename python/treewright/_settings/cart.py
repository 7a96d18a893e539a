"""The keywords of `cart`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from numpy.typing import NDArray

from treewright._checks import limit, optional_limit, real
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._settings.base import ForAnyResponse, optional, setting
from treewright._settings.criterion import criterion_for
from treewright._settings.single import BinaryTreeSettings, TreeStyle
from treewright._statistics.survival import expected_events

# Beyond this, one class's rows would vanish in the rounding of another's.
MAX_IMBALANCE = 1e12
_SHRINK_RANGE = 1e6


@dataclass(frozen=True, kw_only=True)
class CartSettings(BinaryTreeSettings, ForAnyResponse):
    learner = "cart"
    style = TreeStyle(listing="rpart", unusable="empty", reports_cp_table=True)

    criterion: str | None = setting(None)
    cp: float = setting(0.01, real, least=0)
    min_samples_split: int = setting(20, limit, least=1)
    min_samples_leaf: int = setting(7, limit, least=1)
    max_depth: int | None = setting(30, optional_limit)
    max_leaves: int | None = setting(None, optional_limit, least=1)
    min_impurity_decrease: float = setting(0, real, least=0)
    priors: Any = setting(None, only_for="classification")
    loss: Any = setting(None, only_for="classification")
    shrink: float | None = setting(
        None, optional(real), least=0, most=_SHRINK_RANGE, only_for="regression", in_older_files=1.0
    )

    @classmethod
    def restore(cls, saved: Mapping[str, Any], schema: Schema) -> Self:
        settings = super().restore(saved, schema)
        # Dividing the priors by their sum again could move their last bits.
        return replace(settings, priors=settings.priors and list(map(float, saved["priors"])))

    @property
    def loss_matrix(self) -> list[list[float]] | None:
        matrix: list[list[float]] | None = self.loss
        return matrix

    @property
    def grown_cp(self) -> float:
        return self.cp

    @property
    def rescales_weights(self) -> bool:
        return self.priors is not None

    def with_shrink_for(self, amounts: NDArray[Any]) -> Self:
        """By default the prior is worth one event or, for amounts, the least that is not zero."""
        if self.shrink is not None or not (amounts % 1).any():
            return self
        shrink = float(amounts[amounts > 0].min()) ** -0.5
        return replace(self, shrink=shrink if 1 / _SHRINK_RANGE <= shrink <= _SHRINK_RANGE else 0.0)

    def rows_for_engine(self, training: Training) -> Training:
        """A survival time becomes a count of 0 or 1; for squared error, a count becomes a rate."""
        response, exposure = training.response, training.exposure
        if (events := training.events) is not None:
            expected = expected_events(np.asarray(response, np.float64), events)
            return training._replace(response=events.astype(float), exposure=expected, events=None)
        if exposure is None or self.criterion == "poisson":
            return training
        weights = exposure if training.weights is None else exposure * training.weights
        return training._replace(response=response / exposure, weights=weights, exposure=None)

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        shrink = 1.0 if self.shrink is None else self.shrink
        if 0 < shrink < 1 / _SHRINK_RANGE:
            raise ValueError(f"shrink must be 0, for none, or at least 1e-6, not {shrink:g}")
        if not schema.n_classes and (self.priors is not None or self.loss is not None):
            raise ValueError("priors and loss are for classes; pass task='classification'")
        return {
            "criterion": criterion_for(schema, self.criterion),
            "shrink": shrink,
            "priors": None if self.priors is None else _check_priors(self.priors, schema),
            "loss": None if self.loss is None else _check_loss(self.loss, schema),
        }


def _check_priors(priors: Any, schema: Schema) -> list[float]:
    values = _as_array("priors", _by_class("priors", priors, schema), schema, 1)
    if not (values >= 1 / MAX_IMBALANCE).all() or abs(values.sum() - 1) > 1e-6:
        raise ValueError(f"priors must be positive and sum to 1, not {values.tolist()}")
    return [float(value) for value in values / values.sum()]


def _check_loss(loss: Any, schema: Schema) -> list[list[float]]:
    loss = loss.to_dict("index") if is_pandas_dataframe(loss) else loss
    rows = _by_class("loss", loss, schema)
    if isinstance(loss, Mapping):
        rows = [
            _by_class("loss", {truth: 0, **row} if isinstance(row, Mapping) else row, schema)
            for truth, row in zip(schema.response.levels, rows, strict=True)
        ]
    costs = _as_array("loss", rows, schema, 2)
    stakes = costs.sum(axis=1)
    in_range = (stakes >= 1 / MAX_IMBALANCE) & (stakes <= MAX_IMBALANCE)
    if (costs < 0).any() or costs.diagonal().any() or not in_range.all():
        raise ValueError(
            "loss must have zeros on its diagonal, no negative entry, and in each row a total from"
            " 1e-12 to 1e12"
        )
    return [[float(cost) for cost in row] for row in costs]


def _by_class(name: str, given: Any, schema: Schema) -> Any:
    given = given.to_dict() if is_pandas_series(given) else given
    if not isinstance(given, Mapping):
        return given
    labels = schema.response.levels
    if set(given) != set(labels):
        raise ValueError(f"{name} must have the keys {list(labels)}, not {list(given)}")
    return [given[label] for label in labels]


def _as_array(name: str, given: Any, schema: Schema, dimensions: int) -> Any:
    shape = (schema.n_classes,) * dimensions
    try:
        array = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"{name} must be {' × '.join(map(str, shape))} finite numbers, for the classes"
            f" {list(schema.response.levels)}"
        )
    return array
