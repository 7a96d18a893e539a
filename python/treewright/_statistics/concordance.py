"""Harrell's concordance, in n log n time."""

import numpy as np
from numpy.typing import ArrayLike

from treewright import _core


def concordance(
    times: ArrayLike, events: ArrayLike, risks: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The fraction of comparable pairs in which the earlier event has the higher risk; NaN if none.

    Rows whose risk is NaN are left out.
    """
    return _core.concordance(
        np.ascontiguousarray(times, float),
        np.ascontiguousarray(events, bool),
        np.ascontiguousarray(risks, float),
        None if weights is None else np.ascontiguousarray(weights, float),
    )
