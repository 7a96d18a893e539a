"""How many predictors an ensemble draws at a split."""

import math
import numbers
import reprlib
from typing import TypeAlias

from treewright._checks import real, whole

# A count, a share or "sqrt". As in scikit-learn, 1 is one predictor and 1.0 is all of them.
MaxFeatures: TypeAlias = int | float | str


def check_max_features(name: str, value: object) -> MaxFeatures:
    if isinstance(value, str) and value == "sqrt":
        return "sqrt"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        problem = ValueError if isinstance(value, str) else TypeError
        raise problem(f'{name} must be a count, a share or "sqrt", not {reprlib.repr(value)}')
    if isinstance(value, numbers.Integral):
        return whole(name, value, 1)
    return real(f"{name}, as a share,", value, above=0, most=1)


def count_features(value: MaxFeatures, n_predictors: int) -> int:
    """The count that a checked value stands for: rounded down, but at least one."""
    if isinstance(value, str):
        return max(1, math.isqrt(n_predictors))
    if isinstance(value, float):
        # 0.29 * 100 falls just short of 29.
        return max(1, math.floor(round(value * n_predictors, 9)))
    return whole("max_features", value, 1, n_predictors)
