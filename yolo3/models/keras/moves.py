"""Slices, pools and rearrangements from built-in Keras layers. Plain operators would not load again from `.h5`."""

from itertools import product

from yolo3.models.heads.detection import Detection
from yolo3.models.heads.head import Tensor
from yolo3.models.keras.keras_import import keras
from yolo3.models.layers.joining import Route
from yolo3.models.layers.layer import Shape
from yolo3.models.layers.spatial import Crop, MaxPool, Reorg, Reorg3d

kl = keras.layers


def route(sources: list[Tensor], route: Route, name: str) -> Tensor:
    parts = []
    for number, tensor in enumerate(sources):
        width = tensor.shape[-1] // route.groups
        parts.append(channels(tensor, route.group_id * width, width, f"part{number}_{name}"))
    return kl.Concatenate(name=name)(parts) if len(parts) > 1 else kl.Identity(name=name)(parts[0])


def channels(tensor: Tensor, start: int, count: int, name: str) -> Tensor:
    """`count` channels from `start`, with zeros where there are too few.

    The channels take the place of the rows and are cropped there.
    """
    surplus = tensor.shape[-1] - start - count
    if not start and not surplus:
        return tensor
    tensor = kl.Permute((3, 1, 2), name=f"turn_{name}")(tensor)
    if surplus >= 0:
        tensor = kl.Cropping2D(((start, surplus), (0, 0)), name=f"crop_{name}")(tensor)
    else:
        tensor = kl.ZeroPadding2D(((0, -surplus), (0, 0)), name=f"pad_{name}")(tensor)
    return kl.Permute((2, 3, 1), name=f"turn_back_{name}")(tensor)


def max_pool(tensor: Tensor, layer: MaxPool, name: str) -> Tensor:
    if layer.padding == layer.size - 1 and (layer.stride == 1 or layer.size <= 2):
        return kl.MaxPooling2D(layer.size, layer.stride, padding="same", name=name)(tensor)
    # Elsewhere Keras's windows start at other pixels than Darknet's: pool at every pixel, then pick Darknet's.
    before = (layer.size - 1) // 2 - layer.padding // 2
    margins = (before, layer.size - 1 - layer.padding - before)
    tensor = kl.MaxPooling2D(layer.size, 1, padding="same", name=f"dense_{name}")(tensor)
    tensor = kl.Cropping2D((margins, margins), name=f"crop_{name}")(tensor)
    return kl.MaxPooling2D(1, layer.stride, name=name)(tensor)


def crop(tensor: Tensor, layer: Crop, before: Shape, name: str) -> Tensor:
    top, left = layer.corner(before)
    margins = (top, before.height - layer.height - top), (left, before.width - layer.width - left)
    tensor = kl.Cropping2D(margins, name=name)(tensor)
    return kl.Rescaling(2.0, -1.0, name=f"adjust_{name}")(tensor) if layer.adjust else tensor


def patches(tensor: Tensor, size: int, stride: int, name: str) -> Tensor:
    """Each window's pixels, row by row, along the channels."""
    parts = []
    for row, column in product(range(size), repeat=2):
        margins, at = ((row, size - 1 - row), (column, size - 1 - column)), f"{row}_{column}_{name}"
        part = kl.Cropping2D(margins, name=f"shift_{at}")(tensor)
        parts.append(kl.MaxPooling2D(1, stride, name=f"step_{at}")(part) if stride > 1 else part)
    return kl.Concatenate(name=name)(parts) if size > 1 else parts[0]


def reorganise(tensor: Tensor, layer: Reorg3d, before: Shape, name: str) -> Tensor:
    step, after = layer.stride, layer.output_shape(before, ())
    if layer.reverse:
        tensor = kl.Reshape((before.height, before.width, step, step * after.channels), name=f"split_{name}")(tensor)
        tensor = kl.Permute((1, 3, 2, 4), name=f"turn_{name}")(tensor)
        return kl.Reshape((after.height, after.width, after.channels), name=name)(tensor)
    if not isinstance(layer, Reorg):
        return patches(tensor, step, step, name)
    depth, height, width = layer.view(before)
    tensor = kl.Permute((3, 1, 2), name=f"turn_{name}")(tensor)
    tensor = kl.Reshape((depth * height // step, step, width // step, step), name=f"split_{name}")(tensor)
    tensor = kl.Permute((2, 4, 1, 3), name=f"gather_{name}")(tensor)
    tensor = kl.Reshape(after[:3], name=f"join_{name}")(tensor)
    return kl.Permute((2, 3, 1), name=name)(tensor)


def as_cells(vector: Tensor, head: Detection, name: str) -> Tensor:
    parts = []
    for number, (start, stop) in enumerate(head.parts):
        part = channels(vector, start, stop - start, f"part{number}_{name}")
        parts.append(kl.Reshape((head.side, head.side, -1), name=f"cells{number}_{name}")(part))
    return kl.Concatenate(name=name)(parts)
