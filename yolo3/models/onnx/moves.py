"""Slices and rearrangements as ONNX nodes."""

from collections.abc import Sequence
from itertools import product

from yolo3.models.heads.detection import Detection
from yolo3.models.layers.joining import Route
from yolo3.models.layers.layer import Shape
from yolo3.models.layers.spatial import Crop, Reorg, Reorg3d
from yolo3.models.onnx.builder import OnnxBuilder

_TO_THE_END = 2**31 - 1


def channels(graph: OnnxBuilder, tensor: str, available: int, start: int, count: int) -> str:
    """`count` channels from `start`, with zeros where there are too few."""
    if count == available:
        return tensor
    tensor = graph.as_planes(tensor)
    if count > available:
        return graph.node("Pad", tensor, [0, 0, 0, 0, 0, count - available, 0, 0])
    return graph.node("Slice", tensor, [start], [start + count], [1])


def route(graph: OnnxBuilder, sources: Sequence[tuple[str, int]], layer: Route) -> str:
    """Each source comes with its number of channels."""
    parts = []
    for tensor, available in sources:
        share = available // layer.groups
        parts.append(channels(graph, tensor, available, layer.group_id * share, share))
    return graph.node("Concat", *map(graph.as_planes, parts), axis=1) if parts[1:] else parts[0]


def crop(graph: OnnxBuilder, planes: str, layer: Crop, before: Shape) -> str:
    top, left = layer.corner(before)
    planes = graph.node("Slice", planes, [top, left], [top + layer.height, left + layer.width], [2, 3])
    return (
        graph.node("Sub", graph.node("Mul", planes, graph.constant(2)), graph.constant(1)) if layer.adjust else planes
    )


def patches(graph: OnnxBuilder, planes: str, size: int, stride: int) -> str:
    """Each window's pixels, row by row, along the channels."""
    parts = []
    for starts in product(range(size), repeat=2):
        stops = [start + 1 - size or _TO_THE_END for start in starts]
        parts.append(graph.node("Slice", planes, list(starts), stops, [2, 3], [stride, stride]))
    return graph.node("Concat", *parts, axis=1)


def reorganise(graph: OnnxBuilder, planes: str, layer: Reorg3d, before: Shape) -> str:
    if layer.reverse:
        return graph.node("DepthToSpace", planes, blocksize=layer.stride)
    if not isinstance(layer, Reorg):  # OpenVINO cannot load a SpaceToDepth of unknown size
        return patches(graph, planes, layer.stride, layer.stride)
    moved = graph.node("SpaceToDepth", graph.node("Reshape", planes, [0, *layer.view(before)]), blocksize=layer.stride)
    return graph.node("Reshape", moved, [0, *layer.output_shape(before, ())[:3]])


def as_cells(graph: OnnxBuilder, vector: str, head: Detection) -> str:
    """Channels last."""
    parts = [channels(graph, vector, head.input_channels, start, stop - start) for start, stop in head.parts]
    return graph.node("Concat", *(graph.node("Reshape", part, [0, head.side, head.side, -1]) for part in parts), axis=3)
