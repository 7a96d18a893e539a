"""`X` by scikit-learn's rules, without the conversions that would lose its types or its names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from treewright._data.reading import Source, as_frame
from treewright._data.rows import named
from treewright._data.storage import is_sparse


def training_table(estimator: Any, X: Any) -> Any:
    """Also records the number and the names of the columns."""
    if _is_read_by_name(X):
        names = Source(X).names
        estimator.n_features_in_, estimator.feature_names_in_ = len(names), np.array(names, object)
        return X
    return validate_data(estimator, _frame_or_matrix(estimator, X), skip_check_array=True)


def later_table(estimator: Any, X: Any, names: list[str]) -> Any:
    """scikit-learn checks a frame's names, and then takes its columns for `names` by position."""
    if _is_read_by_name(X):
        return X
    X = _frame_or_matrix(estimator, X, names)
    frame = as_frame(validate_data(estimator, X, reset=False, skip_check_array=True), names)
    if frame is None or frame.columns == names:
        return X
    return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()


def _is_read_by_name(X: Any) -> bool:
    """Whether it has names that scikit-learn does not see."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and named(X[0]) is not None
    if isinstance(X, np.ndarray):
        return X.dtype.names is not None
    # A sparse matrix may be a dict of its entries.
    return isinstance(X, Mapping) and not is_sparse(X)


def _frame_or_matrix(estimator: Any, X: Any, names: list[str] | None = None) -> Any:
    if (frame := as_frame(X, names)) is not None:
        return frame.to_native()
    # numpy would turn the numbers in a list of mixed rows into text.
    dtype = object if isinstance(X, list | tuple) else None
    matrix = check_array(
        X,
        accept_sparse=["csr", "csc"],
        dtype=dtype,
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    return X if np.ma.isMaskedArray(X) else matrix
