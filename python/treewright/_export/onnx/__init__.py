"""Models as ONNX graphs. Only `inputs` can be imported without the onnx package."""
