"""What any model can be handed to other systems as."""

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from treewright import _checks
from treewright._export.onnx.inputs import feed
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
