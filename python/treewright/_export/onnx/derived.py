"""Derived columns, by the same arithmetic as the engine's."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from treewright._data.derived import OPERAND_RANGE, Derived
from treewright._data.schema import Schema
from treewright._export.onnx.calendar import calendar
from treewright._export.onnx.graph import Graph

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


def derived_columns(graph: Graph, schema: Schema, coded: Sequence[str]) -> list[str]:
    """From a vector of numbers or level codes for each predictor, with NaN for what is missing."""

    @cache
    def is_operand(at: int) -> str:
        size, (least, most) = graph("Abs", coded[at]), OPERAND_RANGE
        is_tiny = graph("And", graph("Greater", size, 0.0), graph("Less", size, least))
        return graph("And", graph("LessOrEqual", size, most), graph("Not", is_tiny))

    def operand(at: int, otherwise: float) -> str:
        return graph("Where", is_operand(at), coded[at], float(otherwise))

    def column(derived: Derived) -> str:
        formula, inputs = derived.formula, derived.inputs
        match derived.kind:
            case "calendar":
                return calendar(
                    graph, coded[inputs[0]], schema.predictors[inputs[0]], formula["part"]
                )
            case "lookup":
                return _looked_up(graph, derived, [coded[at] for at in inputs])
            case "linear":
                terms = zip(inputs, formula["stand_ins"], formula["weights"], strict=True)
                return graph.add_in_order(
                    graph("Mul", operand(at, y), float(w)) for at, y, w in terms
                )
        first, second = (operand(at, np.nan) for at in inputs)
        if formula["operator"] == "/":
            second = graph("Where", graph("Greater", graph("Abs", second), 0.0), second, np.nan)
        return graph(_OPERATORS[formula["operator"]], first, second)

    return list(map(column, schema.derived))


def _looked_up(graph: Graph, derived: Derived, codes: list[str]) -> str:
    key, fallback = codes[0], float(derived.formula["fallback"])
    for code, count in zip(codes[1:], derived.formula["levels"][1:], strict=True):
        key = graph("Add", graph("Mul", key, float(count)), code)
    # The operator needs at least one key, and no row has a negative one.
    return graph(
        "LabelEncoder",
        key,
        keys_tensor=np.r_[-1.0, derived.unpacked("keys")],
        values_tensor=np.r_[fallback, derived.unpacked("values")],
        default_tensor=np.array([fallback]),
    )
