"""Fitting an image to the network, as ONNX nodes. It follows `inference.letterbox`. Each pair is (height, width)."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from yolo3.models.network import Network
from yolo3.models.onnx.builder import OnnxBuilder
from yolo3.models.preprocessing import GREY, LUMA


class Fitted(NamedTuple):
    planes: str  # the network's input
    original: str
    resized: str
    offset: str


def pad_to_stride(graph: OnnxBuilder, planes: str, stride: int) -> str:
    """With grey at the right and the bottom, so that no pixel moves."""
    margins = graph.node("Mod", graph.node("Neg", graph.node("Shape", planes, start=2)), stride)
    return graph.node("Pad", planes, graph.node("Concat", [0] * 6, margins, axis=0), graph.constant(GREY / 255))


def fit_image(graph: OnnxBuilder, image: str, network: Network, resizes: bool) -> Fitted:
    """From uint8 (1, height, width, 3). Without `resizes`, the image has the network's size."""
    node, planes = graph.node, graph.node("Transpose", image, perm=[0, 3, 1, 2])
    original = resized = canvas = graph.constant(network.size, np.int64)
    if resizes:
        original = node("Shape", image, start=1, end=3)
        if network.resize == "letterbox":
            resized = _letterboxed_size(graph, original, network.size)
        if network.resize == "letterbox" and network.takes_any_size:
            canvas = node("Add", resized, node("Mod", node("Neg", resized), network.stride))
    planes = _shrink(graph, planes, resized) if resizes else graph.cast(planes)
    if network.channels == 1:
        planes = node("Round", node("ReduceSum", node("Mul", planes, graph.constant(np.reshape(LUMA, (3, 1, 1)))), [1]))
    margins = node("Sub", canvas, resized)
    offset = node("Div", margins, 2)
    if canvas != resized:
        pads = node("Concat", [0, 0], offset, [0, 0], node("Sub", margins, offset), axis=0)
        planes = node("Pad", planes, pads, graph.constant(GREY))
    return Fitted(node("Mul", planes, graph.constant(1 / 255)), original, resized, offset)


def _letterboxed_size(graph: OnnxBuilder, original: str, size: tuple[int, int]) -> str:
    sides = graph.cast(original, TensorProto.DOUBLE)
    scale = graph.node("ReduceMin", graph.node("Div", graph.constant(size, np.float64), sides))
    return graph.node("Max", graph.cast(graph.node("Round", graph.node("Mul", sides, scale)), TensorProto.INT64), 1)


def _shrink(graph: OnnxBuilder, planes: str, size: str) -> str:
    """From uint8 to float32. Beyond a factor of two it halves the image first, so that no pixel is skipped."""

    def resize(within: OnnxBuilder, tensor: str, sides: str) -> str:
        return within.node(
            "Resize", within.cast(tensor), "", "", within.node("Concat", [1, 3], sides, axis=0), mode="linear"
        )

    def is_over_twice(within: OnnxBuilder, tensor: str) -> str:
        surplus = within.node("Sub", within.node("Shape", tensor, start=2), within.node("Mul", size, 2))
        return within.node("Greater", within.node("ReduceMin", surplus, keepdims=0), 0)

    def halve(body: OnnxBuilder, tensor: str) -> tuple[str, str]:
        half = resize(body, tensor, body.node("Div", body.node("Shape", tensor, start=2), 2))
        return is_over_twice(body, half), body.cast(body.node("Add", half, body.constant(0.5)), TensorProto.UINT8)

    halved = graph.repeat(is_over_twice(graph, planes), planes, TensorProto.UINT8, halve)
    return graph.node("Round", resize(graph, halved, size))
