"""What any model can be handed to other systems as."""

from typing import TYPE_CHECKING, Any, Literal, overload

from numpy.typing import NDArray

from treewright import _checks
from treewright._export.onnx.inputs import feed
from treewright._export.sql import probabilities_to_sql, to_sql
from treewright._fitted.record import Facade, FittedT

if TYPE_CHECKING:
    from onnx import ModelProto


class Exportable(Facade[FittedT]):
    def to_onnx(self) -> "ModelProto":
        """An ONNX model that gives the same answers. `onnx_inputs` feeds it a table."""
        _checks.extra("onnx", "onnx")
        from treewright._export.onnx.model import to_onnx

        return to_onnx(self._fitted)

    def onnx_inputs(self, data: Any) -> dict[str, NDArray[Any]]:
        """A table as the arrays that the model from `to_onnx` reads, by input name."""
        return feed(self._fitted.schema, data)

    @overload
    def to_sql(self, *, dialect: str = ..., output: Literal["prediction"] = ...) -> str: ...
    @overload
    def to_sql(self, *, dialect: str = ..., output: Literal["probability"]) -> dict[Any, str]: ...
    def to_sql(
        self, *, dialect: str = "duckdb", output: str = "prediction"
    ) -> str | dict[Any, str]:
        """A SQL expression that gives `predict`'s answer for a row of a table.

        Args:
            dialect: "duckdb", "sqlite" or "postgres".
            output: "probability" gives a mapping from each class to an expression instead.
        """
        if _checks.choice("output", output, ("prediction", "probability")) == "prediction":
            return to_sql(self._fitted, dialect)
        return probabilities_to_sql(self._fitted, dialect)
