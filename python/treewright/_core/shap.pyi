from treewright._core import Engine
from treewright._data.schema import Coded
from treewright._data.values import Floats

__all__ = ["explain"]

def explain(
    model: Engine, table: Coded, first_output: int, values: Floats, threads: int
) -> list[float]:
    """Fills rows × predictors × outputs, from `first_output` on, and returns each output's base."""
