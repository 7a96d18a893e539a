"""An ONNX graph under construction. A value is known by its name; an array is a constant."""

import functools
import itertools
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import (
    AttributeProto,
    GraphProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

OPSETS = {"": 20, "ai.onnx.ml": 5}
_ML_OPERATORS = ("TreeEnsemble", "LabelEncoder")
# Protobuf's limit on a message.
MAX_BYTES = 2**31 - 1

Operand: TypeAlias = str | NDArray[Any] | float | list[int]


class Graph:
    def __init__(
        self, taken: Collection[str], outer: "Graph | None" = None, into: GraphProto | None = None
    ) -> None:
        """No value is given a name in `taken`. The body of a loop has an `outer` graph.

        Protobuf copies a message that is put into another, so a large graph is built `into` place.
        """
        numbered = (f"v{number}" for number in itertools.count())
        self.names: Iterator[str] = (
            outer.names if outer else (name for name in numbered if name not in taken)
        )
        self._proto = GraphProto() if into is None else into
        self._n_bytes = 0

    def new_name(self) -> str:
        return next(self.names)

    def constant(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        name = self.new_name()
        require_room(self._n_bytes + np.asarray(value).nbytes)
        tensor = self._proto.initializer.add()
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(value), name))
        self._count(tensor)
        return name

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.add(operator, operands, [self.new_name()], **attributes)[0]

    def add(
        self, operator: str, operands: Sequence[Operand], outputs: list[str], **attributes: Any
    ) -> list[str]:
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        inputs = [self.constant(operand) for operand in operands]
        node = self._proto.node.add(op_type=operator, input=inputs, output=outputs, domain=domain)
        for name, value in attributes.items():
            if isinstance(value, array):
                node.attribute.add(name=name, type=AttributeProto.INTS).ints.extend(value)
            elif isinstance(value, np.ndarray):
                tensor = node.attribute.add(name=name, type=AttributeProto.TENSOR).t
                tensor.CopyFrom(numpy_helper.from_array(value))
            elif value is not None:
                node.attribute.append(helper.make_attribute(name, value))
        self._count(node)
        return outputs

    def _count(self, part: NodeProto | TensorProto | ValueInfoProto) -> None:
        """Each part follows a tag and its length, which take up to six bytes."""
        self._n_bytes += part.ByteSize() + 6
        require_room(self._n_bytes)

    def add_in_order(self, terms: Iterable[str]) -> str:
        """onnxruntime works out a node's newest operand first. With every term older than every
        partial sum, it adds each term as it comes instead of holding them all."""
        return functools.reduce(lambda total, term: self("Add", total, term), list(terms))

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def as_column(self, vector: Operand) -> str:
        return self("Unsqueeze", vector, [1])

    def flat(self, matrix: str) -> str:
        return self("Reshape", matrix, [-1])

    def full(self, shape: Operand, value: float) -> str:
        return self("ConstantOfShape", shape, value=np.array([value]))

    def finish(
        self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]
    ) -> GraphProto:
        self._proto.name = name
        for each in (*inputs, *outputs):
            self._count(each)
        self._proto.input.extend(inputs)
        self._proto.output.extend(outputs)
        return self._proto


def require_room(n_bytes: int) -> None:
    """For a graph of this size, and the model's few other fields."""
    if n_bytes + 100 > MAX_BYTES:
        raise ValueError(
            "the model is too large for ONNX, whose files cannot pass 2 GB; fit fewer or smaller"
            " trees, or use save"
        )


def declare(name: str, dtype: Any, shape: Sequence[int | str | None]) -> ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )
