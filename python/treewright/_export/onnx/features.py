"""The matrix that the trees read: numbers and level codes, with NaN for what is missing."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treewright._data.schema import Schema
from treewright._data.values import Floats
from treewright._export.edges import untransformed
from treewright._export.onnx.calendar import calendar
from treewright._export.onnx.derived import derived_columns
from treewright._export.onnx.graph import Graph
from treewright._export.onnx.inputs import Input


class Features:
    def __init__(self, graph: Graph, schema: Schema, inputs: list[Input]) -> None:
        self.graph, self.schema = graph, schema
        columns = [
            calendar(graph, source.name, source.variable, str(variable.transform))
            if variable.time_kind
            else self._coded(source)
            for variable, source in zip(schema.predictors, inputs, strict=True)
        ]
        columns += derived_columns(graph, schema, columns)
        # Rows × features. A predictor under `log` or `sqrt` is as it came; its edges are moved.
        self.matrix = graph("Concat", *map(graph.as_column, columns), axis=1)
        # A vector of one entry.
        self.n_rows = graph("Shape", self.matrix, end=1)
        self._transformed = [
            (index, variable)
            for index, variable in enumerate(schema.predictors)
            if variable.transform is not None
        ]

    def edges(self, columns: NDArray[np.int64], edges: ArrayLike) -> Floats:
        """The edges of tests on these columns, as they apply to `matrix`."""
        moved = np.array(edges, np.float64)
        for index, variable in self._transformed:
            moved[columns == index] = untransformed(variable, moved[columns == index])
        return moved

    def _coded(self, source: Input) -> str:
        if source.keys is None:
            return source.name
        if not len(source.keys):
            return self.graph.full(self.graph("Shape", source.name), np.nan)
        graph, n_levels = self.graph, len(source.keys)

        def encoded(values: str, otherwise: float) -> str:
            return graph(
                "LabelEncoder",
                values,
                keys_tensor=source.keys,
                values_tensor=np.arange(n_levels, dtype=np.float64),
                default_tensor=np.array([otherwise]),
            )

        if not source.variable.holds_codes:
            return encoded(source.name, np.nan)
        is_negative = graph("Less", source.name, 0.0)
        whole = graph("Where", is_negative, graph("Ceil", source.name), graph("Floor", source.name))
        return graph("Where", graph("IsNaN", source.name), np.nan, encoded(whole, n_levels - 1.0))
