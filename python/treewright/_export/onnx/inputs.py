"""An exported model's inputs: one vector for each column, of doubles or of strings."""

from collections.abc import Container
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright._data.schema import Schema
from treewright._data.values import Level
from treewright._data.variable import Variable

OUTPUTS = ("prediction", "probabilities")


class Input(NamedTuple):
    name: str
    # How the column is read.
    variable: Variable
    # What stands for each level; `None` if the column is fed as the numbers that it holds.
    keys: NDArray[Any] | None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64) if self.keys is None else self.keys.dtype


def inputs(schema: Schema) -> list[Input]:
    """One for each predictor. `x` and `log(x)` share a name, and so an input."""
    found, named = [], dict[Variable, Input]()
    taken = {"", *OUTPUTS}
    columns = set(schema.columns)
    for variable in schema.predictors:
        plain = variable if variable.has_levels else _as_fed(variable)
        if plain not in named:
            name = variable.column
            while name in taken or (name != variable.column and name in columns):
                name += "_"
            taken.add(name)
            named[plain] = Input(name, plain, _keys(variable) if variable.has_levels else None)
        found.append(named[plain])
    return found


def feed(schema: Schema, data: Any) -> dict[str, NDArray[Any]]:
    source, arrays = schema.source(data), {}
    for predictor, (name, variable, keys) in zip(schema.predictors, inputs(schema), strict=True):
        values = source.read(variable.column)
        if keys is None:
            # Refuses what `predict` does, such as the logarithm of a negative number.
            predictor.code(values)
            arrays[name] = np.ascontiguousarray(variable.code(values))
        else:
            gap = _unused(set(keys)) if keys.dtype == object else np.nan
            arrays[name] = np.array([*keys, gap], keys.dtype)[variable.level_codes(values)]
    return arrays


def texts(variable: Variable) -> NDArray[Any]:
    found = [str(level) for level in variable.levels]
    if len(set(found)) < len(found):
        raise ValueError(
            f"column {variable.column!r} has a number and a text that read alike, and ONNX holds"
            " one type in a column; convert it and fit again"
        )
    return np.array(found, object)


def _as_fed(variable: Variable) -> Variable:
    """A column of whole days is fed as any other column of times is."""
    plain = variable.untransformed
    return replace(plain, kind="datetime") if plain.kind == "date" else plain


def _keys(variable: Variable) -> NDArray[Any]:
    if all(map(_is_double, variable.levels)) and variable.levels:
        return np.array(variable.levels, np.float64)
    return texts(variable)


def _is_double(level: Level) -> bool:
    return isinstance(level, float) or (isinstance(level, int) and abs(level) <= 2**53)


def _unused(levels: Container[str]) -> str:
    """ONNX has no missing string, but a level never seen counts as missing."""
    text = ""
    while text in levels:
        text += "?"
    return text
