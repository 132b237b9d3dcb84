"""IoU and its variants in `keras.ops`. Boxes are (..., 4) corners, and the two sides broadcast."""

from math import pi

from yolo3.models.heads.head import Tensor
from yolo3.models.keras.keras_import import keras

ops = keras.ops
_TINY = 1e-7


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def iou(a: Tensor, b: Tensor) -> Tensor:
    # Side by side, because broadcasting over a last axis of two is slow.
    left_a, top_a, right_a, bottom_a = ops.unstack(a, axis=-1)
    left_b, top_b, right_b, bottom_b = ops.unstack(b, axis=-1)
    width = ops.relu(ops.minimum(right_a, right_b) - ops.maximum(left_a, left_b))
    height = ops.relu(ops.minimum(bottom_a, bottom_b) - ops.maximum(top_a, top_b))
    area_a, area_b = (right_a - left_a) * (bottom_a - top_a), (right_b - left_b) * (bottom_b - top_b)
    return width * height / (area_a + area_b - width * height + _TINY)


def relative_distance(a: Tensor, b: Tensor) -> Tensor:
    """The squared distance between the centres, over the squared diagonal of the box around both."""
    diagonal = ops.maximum(a[..., 2:], b[..., 2:]) - ops.minimum(a[..., :2], b[..., :2])
    return ops.sum(ops.square(centres(a) - centres(b)), axis=-1) / (ops.sum(ops.square(diagonal), axis=-1) + _TINY)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020): the IoU, less a term for the centres' distance and one for the aspect ratios."""
    overlap = iou(a, b)
    aspect = 4 / pi**2 * ops.square(_angle(a) - _angle(b))
    aspect_weight = ops.stop_gradient(aspect / (1 - overlap + aspect + _TINY))
    return overlap - relative_distance(a, b) - aspect_weight * aspect


def _angle(boxes: Tensor) -> Tensor:
    width, height = ops.unstack(sizes(boxes), axis=-1)
    return ops.arctan(width / (height + 1e-3))
