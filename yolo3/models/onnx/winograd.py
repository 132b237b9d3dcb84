"""`winograd_convolution`: the convolutions of one image as ONNX matrix products, for speed on x86-64.

With Winograd's method (Lavin and Gray, 2016), a tile of 4x4 outputs takes 36 multiplications for each pair of channels
instead of 144, at the price of a kernel of 36 values instead of 9. A tile of 1 saves nothing, but its kernel is packed
once, where OpenVINO's own convolution packs another copy for nearly every width of a small grid.
"""

import numpy as np
from numpy.typing import NDArray

from yolo3.models.layers.layer import Shape
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.onnx.builder import OnnxBuilder
from yolo3.models.weights import Floats

_POINTS = (0, 1, -1, 0.5, -2)  # small, reciprocal points keep the rounding error near a direct convolution's
_MIN_CHANNELS = 64  # below this the transforms cost more than they save
# Finer grids overflow the processor's cache. Coarser ones have larger kernels and fewer tiles to share them.
_TILE_AT_STRIDE: dict[float, int] = {8: 4, 16: 2, 32: 1}


def winograd_convolution(
    graph: OnnxBuilder, tensor: str, layer: Convolutional, before: Shape, kernel: Floats, bias: Floats
) -> str | None:
    """Appends a faster form of this convolution, or returns None where the engine's own is as good."""
    if tile := _tile_for(layer, before):
        product = _tiled_convolution(graph, graph.as_table(tensor), kernel, tile, layer.stride)
    elif tensor in graph.tables and (layer.size, layer.stride, layer.padding, layer.groups) == (1, 1, 0, 1):
        # Staying with the table of pixels saves two transposes.
        product = graph.node("Gemm", tensor, graph.constant(kernel[:, :, 0, 0]), transB=1)
    else:
        return None
    return graph.node("Add", product, graph.constant(bias))


def _tile_for(layer: Convolutional, before: Shape) -> int | None:
    if (layer.size, layer.padding, layer.groups) != (3, 1, 1) or before.channels < _MIN_CHANNELS:
        return None
    tile = _TILE_AT_STRIDE.get(before.stride * layer.stride)
    return tile if layer.stride == 1 or tile == 1 else None


def _transforms(tile: int) -> tuple[NDArray[np.float64], ...]:
    """The matrices for a flattened input tile, kernel and output tile."""

    def evaluation(terms: int) -> NDArray[np.float64]:  # of a polynomial, at the points and at infinity
        return np.vstack([np.vander(_POINTS[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluation(tile + 2)).T, evaluation(3), evaluation(tile).T
    return tuple(np.asarray(np.kron(matrix, matrix), np.float64) for matrix in matrices)


def _tiled_convolution(graph: OnnxBuilder, tensor: str, kernel: Floats, tile: int, stride: int) -> str:
    """Convolve a table of pixels. No bias is added."""
    node = graph.node
    filters, channels = kernel.shape[:2]
    span, step = tile + 2, tile * stride
    height, width = (node("Gather", graph.tables[tensor], axis) for axis in (0, 1))
    rows, columns = (node("Div", node("Add", side, step - 1), step) for side in (height, width))

    def positions(stop: str | int, axes: list[int]) -> str:
        return node("Unsqueeze", node("Range", 0, stop, 1), axes)

    def inside(place: str, side: str) -> str:
        return node("And", node("GreaterOrEqual", place, 0), node("Less", place, side))

    # The row of each pixel of each tile: (span, span, rows, columns). The padding is one more row, of zeros.
    y = node("Add", node("Mul", positions(rows, [0, 1, 3]), step), node("Sub", positions(span, [1, 2, 3]), 1))
    x = node("Add", node("Mul", positions(columns, [0, 1, 2]), step), node("Sub", positions(span, [0, 2, 3]), 1))
    in_image = node("And", inside(y, height), inside(x, width))
    pixels_of_tiles = node("Where", in_image, node("Add", node("Mul", y, width), x), node("Mul", height, width))
    padded = node("Pad", tensor, [0, 0, 1, 0])

    if tile == 1:
        patches = node("Gather", padded, node("Transpose", pixels_of_tiles, perm=[2, 3, 0, 1]))
        flat_kernel = graph.constant(kernel.transpose(0, 2, 3, 1).reshape(filters, -1))
        result = node("Gemm", node("Reshape", patches, [-1, 9 * channels]), flat_kernel, transB=1)
        graph.tables[result] = node("Div", node("Add", graph.tables[tensor], step - 1), step)
        return result

    to_input, to_kernel, to_output = _transforms(tile)
    transformed = (to_kernel @ kernel.reshape(-1, 9).T).reshape(-1, filters, channels)
    stored = node("Transpose", graph.constant(transformed), perm=[0, 2, 1])  # as OpenVINO wants it, saving a copy
    tiles = node("Reshape", node("Gather", padded, pixels_of_tiles), [span**2, -1])
    tiles = node("MatMul", graph.constant(to_input), tiles)
    tiles = node("MatMul", node("Reshape", tiles, [span**2, -1, channels]), stored)
    tiles = node("MatMul", graph.constant(to_output), node("Reshape", tiles, [span**2, -1]))

    # Where each output pixel lies in the flattened (tile, tile, rows, columns) result: (height, width).
    y, x = positions(height, [1]), positions(width, [0])
    place = node("Add", node("Mul", node("Mod", y, tile), tile), node("Mod", x, tile))
    tile_row = node("Add", node("Mul", place, rows), node("Div", y, tile))
    tiles_of_pixels = node("Add", node("Mul", tile_row, columns), node("Div", x, tile))
    result = node("Gather", node("Reshape", tiles, [-1, filters]), node("Reshape", tiles_of_pixels, [-1]))
    graph.tables[result] = graph.tables[tensor]
    return result
