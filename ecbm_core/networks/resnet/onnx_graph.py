"""An ONNX graph, written step by step."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ecbm_core.schema import Array


class Graph:
    """Each method adds a step or a constant, and returns the name of its output."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, array: Array, kind: type = np.float32) -> str:
        name = f"constant {len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype(kind, copy=False), name))
        return name

    def step(self, kind: str, *inputs: str, **options: Any) -> str:
        output = f"{kind} {len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **options))
        return output

    def reshape(self, x: str, *shape: int) -> str:
        return self.step("Reshape", x, self.constant(np.array(shape), np.int64))

    def split(self, x: str, count: int) -> list[str]:
        """Into equal parts, along the first axis."""
        outputs = [f"Split {len(self.nodes)}, part {part}" for part in range(count)]
        self.nodes.append(helper.make_node("Split", [x], outputs, axis=0))
        return outputs
