"""The operators and functions that a head uses, as ONNX nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from yolo3.models.onnx.builder import OnnxBuilder

LAST_AXIS = 4  # of (batch, rows, columns, anchors, depth); OpenCV needs it spelled out


@dataclass(frozen=True)
class Value:
    """A value in the graph, with the operators that a head uses."""

    graph: OnnxBuilder
    name: str
    depth: int = 0  # the length of the last axis, where it is to be sliced

    def apply(self, kind: str, *others: Any, **attributes: Any) -> Value:
        names = [each.name if isinstance(each, Value) else self.graph.constant(each) for each in others]
        return Value(self.graph, self.graph.node(kind, self.name, *names, **attributes))

    def __add__(self, other: Any) -> Value:
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> Value:
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> Value:
        return self.apply("Mul", other)

    def __getitem__(self, index: tuple[EllipsisType, slice | int]) -> Value:
        """A single position keeps its axis."""
        start, stop, _ = index[1].indices(self.depth) if isinstance(index[1], slice) else (index[1], index[1] + 1, 1)
        return Value(self.graph, self.graph.node("Slice", self.name, [start], [stop], [LAST_AXIS]))


class OnnxOps:
    def sigmoid(self, values: Value) -> Value:
        return values.apply("Sigmoid")

    def softmax(self, values: Value) -> Value:
        return values.apply("Softmax", axis=LAST_AXIS)

    def exp(self, values: Value) -> Value:
        return values.apply("Exp")

    def minimum(self, values: Value, limit: float) -> Value:
        return values.apply("Min", limit)

    def maximum(self, values: Value, limit: float) -> Value:
        return values.apply("Max", limit)

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0].apply("Concat", *parts[1:], axis=axis % (LAST_AXIS + 1))
