"""Appends ONNX nodes, and keeps track of how each tensor is laid out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Store = Callable[[NDArray[Any], str], onnx.TensorProto]
_EMBEDDED_SIZE = 1024


class OnnxBuilder:
    """Each method returns the name of its result. Asking for the same node again gives the first one.

    A tensor is either planes, (batch, channels, height, width), or a table, (pixels, channels), of one image.
    """

    def __init__(self, store: Store = numpy_helper.from_array, prefix: str = "") -> None:
        self._prefix = prefix  # keeps its names apart from those of another builder
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.tables: dict[str, str] = {}  # each with the name of its [height, width]
        self._store = store
        self._known: dict[str, str] = {}

    def node(self, kind: str, *inputs: str | int | list[Any], **attributes: Any) -> str:
        """Integers and lists of them become int64 constants. The result has the layout of the first input."""
        key = repr((kind, inputs, attributes))
        if key not in self._known:
            names = [given if isinstance(given, str) else self.constant(given, np.int64) for given in inputs]
            self._known[key] = name = f"{self._prefix}{kind.lower()}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
            if names[0] in self.tables and kind not in ("Reshape", "Shape"):
                self.tables[name] = self.tables[names[0]]
        return self._known[key]

    def best(self, values: str, count: str) -> tuple[str, str]:
        """The highest values of a vector, best first, and their positions."""
        name = self.node("TopK", values, count)
        self.nodes[-1].output.append(f"{name}_positions")
        return name, f"{name}_positions"

    def repeat(self, goes_on: str, state: str, kind: int, step: Callable[[OnnxBuilder, str], tuple[str, str]]) -> str:
        """A while loop over one tensor of this kind. `step` gives the next condition and the next state."""
        prefix = f"{self._prefix}loop_{len(self.nodes)}_"
        body, flag = OnnxBuilder(prefix=prefix), TensorProto.BOOL
        condition, result = step(body, f"{prefix}state")
        inputs: list[tuple[str, int, list[int] | None]] = [
            ("round", TensorProto.INT64, []),
            ("condition", flag, []),
            ("state", kind, None),
        ]
        graph = helper.make_graph(
            body.nodes,
            f"{prefix}body",
            [helper.make_tensor_value_info(prefix + name, each, shape) for name, each, shape in inputs],
            [
                helper.make_tensor_value_info(condition, flag, []),
                helper.make_tensor_value_info(result, kind, None),
            ],
            body.constants,
        )
        name = f"{prefix}result"
        self.nodes.append(helper.make_node("Loop", ["", goes_on, state], [name], name, body=graph))
        return name

    def cast(self, tensor: str, kind: int = TensorProto.FLOAT) -> str:
        return self.node("Cast", tensor, to=kind)

    def named(self, tensor: str, name: str) -> str:
        self.nodes.append(helper.make_node("Identity", [tensor], [name], name))
        return name

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        array: NDArray[Any] = np.asarray(values, dtype)
        key = repr(values) if dtype is np.int64 else None  # an engine starts faster on fewer nodes
        if key and key in self._known:
            return self._known[key]
        store: Store = self._store if array.size > _EMBEDDED_SIZE else numpy_helper.from_array
        self.constants.append(store(array, name := f"{self._prefix}constant_{len(self.constants)}"))
        if key:
            self._known[key] = name
        return name

    def as_planes(self, tensor: str) -> str:
        return (
            self.node("Transpose", self.channels_last(tensor), perm=[0, 3, 1, 2]) if tensor in self.tables else tensor
        )

    def as_table(self, tensor: str) -> str:
        if tensor in self.tables:
            return tensor
        table = self.node("Flatten", self.channels_last(tensor), axis=3)
        self.tables[table] = self.node("Shape", tensor, start=2)
        return table

    def channels_last(self, tensor: str) -> str:
        if tensor not in self.tables:
            return self.node("Transpose", tensor, perm=[0, 2, 3, 1])
        shape = self.node("Concat", [1], self.tables[tensor], self.node("Shape", tensor, start=1), axis=0)
        return self.node("Reshape", tensor, shape)
