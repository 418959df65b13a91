"""A stored ResNet-18 as a hand-built ONNX graph, which is faster than an export of it."""
