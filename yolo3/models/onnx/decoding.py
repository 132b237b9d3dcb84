"""Box decoding as ONNX nodes, for programs that run an exported model without this package."""

import numpy as np

from yolo3.models.layers import Yolo
from yolo3.models.onnx.builder import OnnxBuilder


def decode_head(graph: OnnxBuilder, raw: str, head: Yolo, stride: float) -> tuple[str, str]:
    """(batch, boxes, 4) corners in input pixels, and (batch, boxes, classes) scores."""
    node, number = graph.node, graph.constant
    cells = node("Reshape", raw, [0, 0, 0, len(head.mask), 5 + head.classes])

    def part(start: int, stop: int) -> str:
        return node("Slice", cells, [start], [stop], [4])

    def along(axis: int, unit: list[int]) -> str:
        """Each cell's position on one axis, as that component of an (x, y) pair."""
        size = node("Gather", node("Shape", raw), axis)
        steps = node("Cast", node("Range", 0, size, 1), to=1)
        return node("Mul", node("Reshape", steps, [-1, *[1] * (4 - axis)]), number(unit))

    within = node(
        "Add", node("Mul", node("Sigmoid", part(0, 2)), number(head.scale_x_y)), number((1 - head.scale_x_y) / 2)
    )
    centres = node("Mul", node("Add", node("Add", within, along(2, [1, 0])), along(1, [0, 1])), number(stride))
    halves = node("Mul", node("Exp", part(2, 4)), number(np.array([head.anchors[index] for index in head.mask]) / 2))
    corners = node("Concat", node("Sub", centres, halves), node("Add", centres, halves), axis=4)
    scores = node("Mul", node("Sigmoid", part(4, 5)), node("Sigmoid", part(5, 5 + head.classes)))
    return node("Reshape", corners, [0, -1, 4]), node("Reshape", scores, [0, -1, head.classes])
