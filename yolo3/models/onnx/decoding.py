"""Box decoding as ONNX nodes, for programs that run an exported model without this package."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from onnx import TensorProto

from yolo3.models.heads.head import Head, Priors
from yolo3.models.onnx.builder import OnnxBuilder

_LAST_AXIS = 4  # of (batch, rows, columns, anchors, depth); OpenCV needs it spelled out


@dataclass(frozen=True)
class _Tensor:
    """A value in the graph, with the operators that a head uses."""

    graph: OnnxBuilder
    name: str
    depth: int = 0  # the length of the last axis, where it is to be sliced

    def apply(self, kind: str, *others: Any, **attributes: Any) -> "_Tensor":
        names = [each.name if isinstance(each, _Tensor) else self.graph.constant(each) for each in others]
        return _Tensor(self.graph, self.graph.node(kind, self.name, *names, **attributes))

    def __add__(self, other: Any) -> "_Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "_Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "_Tensor":
        return self.apply("Mul", other)

    def __getitem__(self, index: tuple[EllipsisType, slice]) -> "_Tensor":
        start, stop, _ = index[1].indices(self.depth)
        return _Tensor(self.graph, self.graph.node("Slice", self.name, [start], [stop], [_LAST_AXIS]))


class _Ops:
    def sigmoid(self, values: _Tensor) -> _Tensor:
        return values.apply("Sigmoid")

    def softmax(self, values: _Tensor) -> _Tensor:
        return values.apply("Softmax", axis=_LAST_AXIS)

    def exp(self, values: _Tensor) -> _Tensor:
        return values.apply("Exp")

    def minimum(self, values: _Tensor, limit: float) -> _Tensor:
        return values.apply("Min", limit)

    def maximum(self, values: _Tensor, limit: float) -> _Tensor:
        return values.apply("Max", limit)

    def concatenate(self, parts: Sequence[_Tensor], axis: int) -> _Tensor:
        return parts[0].apply("Concat", *parts[1:], axis=axis % (_LAST_AXIS + 1))


def decode_head(graph: OnnxBuilder, raw: str, head: Head, cell_size: tuple[float, float]) -> tuple[str, str]:
    """(batch, boxes, 4) corners in input pixels, and (batch, boxes, classes) scores."""
    node = graph.node
    cell = _Tensor(graph, node("Reshape", raw, [0, 0, 0, 1, head.channels]), head.channels)
    spread = head.side_by_side(_Ops(), cell).name
    predictions = _Tensor(graph, node("Reshape", spread, [0, 0, 0, head.anchor_count, head.depth]), head.depth)

    def positions(axis: int) -> _Tensor:
        """0, 1, 2 and so on along the rows or the columns."""
        steps = node("Cast", node("Range", 0, node("Gather", node("Shape", raw), axis), 1), to=TensorProto.FLOAT)
        return _Tensor(graph, node("Reshape", steps, [-1, *[1] * (_LAST_AXIS - axis)]))

    rows, columns = positions(1), positions(2)
    cells = columns * (1, 0) + rows * (0, 1)
    boxes = head.boxes(_Ops(), predictions, Priors(cells, cell_size, head.own_anchors(cell_size)))
    scores = head.scores(_Ops(), predictions)
    return node("Reshape", boxes.name, [0, -1, 4]), node("Reshape", scores.name, [0, -1, head.classes])
