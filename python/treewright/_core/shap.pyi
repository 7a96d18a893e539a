import numpy as np
from numpy.typing import NDArray

from treewright._core import Coded, Engine

__all__ = ["explain"]

def explain(
    model: Engine, table: Coded, first_output: int, values: NDArray[np.float64], threads: int
) -> list[float]:
    """Fills rows × predictors × outputs, from `first_output` on, and returns each output's base."""
