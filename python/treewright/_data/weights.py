"""The weights of the rows on which a fitted model is judged or read."""

from typing import Any

from treewright._data.reading import Source
from treewright._data.schema import Schema
from treewright._data.training import read_weights
from treewright._data.values import Floats


def weights_to_judge_by(schema: Schema, source: Source, weights: Any) -> Floats | None:
    """`None` stands for the fit's column of weights, if the table has it, and `False` for none."""
    column = schema.weights_column
    if weights is None and column is not None and column in source:
        weights = column
    return None if weights is False else read_weights(source, weights)
