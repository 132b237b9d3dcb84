"""Winograd's 3x3 convolution (Lavin and Gray, 2016) as ONNX matrix products.

A tile of 4x4 outputs takes 36 multiplications for each pair of channels instead of 144. The price is a kernel of
36 values instead of 9.
"""

import numpy as np
from numpy.typing import NDArray

from yolo3.network.description import Floats
from yolo3.network.layers import Convolutional, Shape
from yolo3.network.onnx_builder import OnnxBuilder

_POINTS = (0, 1, -1, 0.5, -2)  # small, reciprocal points keep the rounding error near a direct convolution's
_MIN_CHANNELS = 64  # below this the transforms cost more than they save
# Finer grids overflow the processor's cache. Coarser ones have larger kernels and fewer tiles to share them.
_TILE_AT_STRIDE: dict[float, int] = {8: 4, 16: 2}


def winograd_tile(layer: Convolutional, before: Shape) -> int | None:
    """The tile size for this convolution, or None where the direct one is as fast."""
    plain = (layer.size, layer.stride, layer.padding, layer.groups) == (3, 1, 1, 1)
    return _TILE_AT_STRIDE.get(before.stride) if plain and before.channels >= _MIN_CHANNELS else None


def _transforms(tile: int) -> tuple[NDArray[np.float64], ...]:
    """The matrices for a flattened input tile, kernel and output tile."""

    def evaluation(terms: int) -> NDArray[np.float64]:  # of a polynomial, at the points and at infinity
        return np.vstack([np.vander(_POINTS[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluation(tile + 2)).T, evaluation(3), evaluation(tile).T
    return tuple(np.kron(matrix, matrix) for matrix in matrices)


def winograd_convolution(graph: OnnxBuilder, tensor: str, kernel: Floats, tile: int) -> str:
    """Convolve a table of pixels. No bias is added."""
    node = graph.node
    filters, channels = kernel.shape[:2]
    span = tile + 2
    to_input, to_kernel, to_output = _transforms(tile)
    # Stored as (place in the tile, filters, channels), which OpenVINO multiplies by without making a copy.
    stored_kernel = graph.constant((to_kernel @ kernel.reshape(-1, 9).T).reshape(-1, filters, channels))

    height, width = (node("Gather", graph.tables[tensor], axis) for axis in (0, 1))
    rows, columns = (node("Div", node("Add", side, tile - 1), tile) for side in (height, width))

    def positions(stop: str | int, axes: list[int]) -> str:
        return node("Unsqueeze", node("Range", 0, stop, 1), axes)

    # Where each pixel of each tile lies in the flattened, padded image: (span, span, rows, columns).
    y = node("Add", node("Mul", positions(rows, [0, 1, 3]), tile), positions(span, [1, 2, 3]))
    x = node("Add", node("Mul", positions(columns, [0, 1, 2]), tile), positions(span, [0, 2, 3]))
    pixels_of_tiles = node("Add", node("Mul", y, node("Add", width, 1 + tile)), x)
    # Where each output pixel lies in the flattened (tile, tile, rows, columns) result: (height, width).
    y, x = positions(height, [1]), positions(width, [0])
    place = node("Add", node("Mul", node("Mod", y, tile), tile), node("Mod", x, tile))
    tile_row = node("Add", node("Mul", place, rows), node("Div", y, tile))
    tiles_of_pixels = node("Add", node("Mul", tile_row, columns), node("Div", x, tile))

    padded = node("Pad", graph.channels_last(tensor), [0, 1, 1, 0, 0, tile, tile, 0])
    tiles = node("Gather", node("Reshape", padded, [-1, channels]), pixels_of_tiles)
    tiles = node("MatMul", graph.constant(to_input), node("Reshape", tiles, [span**2, -1]))
    tiles = node(
        "MatMul", node("Reshape", tiles, [span**2, -1, channels]), node("Transpose", stored_kernel, perm=[0, 2, 1])
    )
    tiles = node("MatMul", graph.constant(to_output), node("Reshape", tiles, [span**2, -1]))
    result = node("Gather", node("Reshape", tiles, [-1, filters]), node("Reshape", tiles_of_pixels, [-1]))
    graph.tables[result] = graph.tables[tensor]
    return result
