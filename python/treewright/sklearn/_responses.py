"""`y`, its classes and its weights, by scikit-learn's rules."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from narwhals.dependencies import is_pandas_series
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from treewright._data.columns import read_column
from treewright._data.reading import as_frame
from treewright._data.values import Floats, Labels, Level, as_level

ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None


def response_array(y: Any, name: str) -> NDArray[Any]:
    values: NDArray[Any] = column_or_1d(y, warn=True, input_name=name)
    if np.ma.is_masked(y) or read_column(values, name).missing().any():
        raise ValueError(f"Input {name} contains NaN, or another missing value; drop those rows")
    assert_all_finite(values, input_name=name)
    return values


def classes_in(y: NDArray[Any]) -> NDArray[Any]:
    """In `y`'s own type, and sorted: by their text if they cannot be compared, as in an `Enum`."""
    classes = y[np.unique(_labels(y).codes, return_index=True)[1]]
    if y.dtype != object:
        check_classification_targets(y)
    elif isinstance(classes[0], numbers.Real):
        check_classification_targets(y.astype(np.float64))
    try:
        return np.sort(classes)
    except TypeError:
        return classes


def levels_of(classes: NDArray[Any]) -> list[Level]:
    """What a model calls each class."""
    labels = _labels(classes)
    return [labels.levels[code] for code in labels.codes]


def categorical(y: Any) -> Any:
    """`y` as a column that pairs with `X` by position, if it declares its classes; else `None`."""
    if (frame := as_frame(y)) is not None:
        y = frame.get_column(frame.columns[0]).to_native()
    y = y.array if is_pandas_series(y) else y
    values = read_column(y, "y")
    return y if isinstance(values, Labels) and values.declared else None


def row_weights(weights: Any, name: str, n_rows: int) -> Floats | None:
    if weights is None:
        return None
    checked: Floats = check_array(weights, dtype=np.float64, ensure_2d=False, input_name=name)
    if checked.shape != (n_rows,):
        raise ValueError(f"{name} must have one number for each of the {n_rows} rows")
    return checked


def weights_by_level(class_weight: Any, y: Any, weights: Floats | None) -> dict[Level, float]:
    """scikit-learn's own function would take the classes "1" and 1970-01-01 for integers."""
    labels = _labels(y)
    totals = np.bincount(labels.codes, weights, len(labels.levels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        even = totals.sum() / max(1, np.count_nonzero(totals))
        pairs = zip(labels.levels, totals, strict=True)
        return {level: even / total for level, total in pairs if total}
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be 'balanced' or map classes to weights, not {class_weight!r}"
        )
    given = {as_level(label): weight for label, weight in class_weight.items()}
    for level, weight in given.items():
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < np.inf:
            raise ValueError(f"class_weight[{level!r}] must be a finite number, 0 or more")
    # A fold may lack a class, but a stray key beside a class without one looks like a slip.
    unknown = given.keys() - set(labels.levels)
    if unknown and (left_out := set(labels.levels) - given.keys()):
        raise ValueError(
            f"class_weight has {min(unknown, key=str)!r}, which is no class of y, and lacks"
            f" {min(left_out, key=str)!r}, which is one"
        )
    return given


def reweighted(weights: Floats | None, y: Any, by_level: dict[Level, float]) -> Floats:
    labels = _labels(y)
    factors: Floats = np.array([by_level.get(level, 1) for level in labels.levels], np.float64)
    return factors[labels.codes] * (1 if weights is None else weights)


def _labels(y: Any) -> Labels:
    return read_column(y, "y").as_labels()
