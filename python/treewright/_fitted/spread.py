"""How far new responses lie from a boosted model's answers, row by row."""

import base64
from typing import NamedTuple

import numpy as np

from treewright import _core
from treewright._data.schema import Coded, Schema
from treewright._data.values import Floats
from treewright._data.variable import Variable


class Spread(NamedTuple):
    """A row's quantile is its answer, plus its own scale times a quantile of the scaled errors."""

    # A small booster that gives the scale: the Base64 of its payload, and that payload's format.
    scale_model: str
    version: int
    # The predictors that it reads, before the answer itself.
    columns: list[int]
    levels: Floats
    quantiles: Floats
    # Whether no training response was below zero, and so no quantile is.
    is_positive: bool

    def scale_engine(self, schema: Schema) -> _core.Booster:
        """It also checks the rest, which may come from a file."""
        is_valid = (
            max(self.columns, default=0) < len(schema.predictors)
            and 0 < len(self.levels) == len(self.quantiles)
            and (np.diff([self.levels, self.quantiles]) >= 0).all()
        )
        payload = np.frombuffer(base64.b64decode(self.scale_model, validate=True), np.uint8)
        engine = is_valid and _core.Booster.load(
            payload, self.version, scale_schema(schema, self.columns)
        )
        if not engine or engine.link != "log":
            raise ValueError("the spread is not described properly")
        return engine

    def around(self, answers: Floats, scales: Floats, levels: list[float]) -> Floats:
        """Rows × levels."""
        found = answers[:, None] + np.outer(scales, np.interp(levels, self.levels, self.quantiles))
        return np.maximum(found, 0) if self.is_positive else found


def scale_schema(schema: Schema, columns: list[int]) -> Schema:
    answer = Variable("answer", None, "number")
    return Schema((*(schema.predictors[at] for at in columns), answer), answer, False, None)


def scale_table(table: Coded, columns: list[int], answers: Floats) -> Coded:
    levels = [*(table.levels[at] for at in columns), None]
    return Coded([*(table.columns[at] for at in columns), answers], levels, table.n_rows)
