"""Any model as an ONNX model."""

import numpy as np
from onnx import ModelProto, helper

from treewright._export.onnx.answers import answers
from treewright._export.onnx.features import Features
from treewright._export.onnx.graph import OPSETS, Graph, declare, require_room
from treewright._export.onnx.inputs import OUTPUTS, inputs, texts
from treewright._fitted.record import Fitted

_IR_VERSION = 10
# A leaf has a weight, and the branch above it a threshold.
_LEAST_BYTES_PER_LEAF = 16


def to_onnx(model: Fitted) -> ModelProto:
    schema, (prediction, probabilities) = model.schema, OUTPUTS
    require_room(model.size * _LEAST_BYTES_PER_LEAF)
    sources = inputs(schema)
    declared = {each.name: declare(each.name, each.dtype, ["rows"]) for each in sources}
    exported = ModelProto(
        ir_version=_IR_VERSION,
        opset_import=[helper.make_opsetid(*each) for each in OPSETS.items()],
        producer_name="treewright",
    )
    graph = Graph(declared, into=exported.graph)
    found = answers(Features(graph, schema, sources), model)
    if found.probabilities is None:
        graph.add("Identity", [found.prediction], [prediction])
        outputs = [declare(prediction, np.float64, ["rows"])]
    else:
        labels = texts(schema.response) if schema.classes.dtype == object else schema.classes
        graph.add("Gather", [labels, found.prediction], [prediction])
        graph.add("Identity", [found.probabilities], [probabilities])
        outputs = [
            declare(prediction, labels.dtype, ["rows"]),
            declare(probabilities, np.float64, ["rows", schema.n_classes]),
        ]
    graph.finish(model.settings.learner, list(declared.values()), outputs)
    return exported
