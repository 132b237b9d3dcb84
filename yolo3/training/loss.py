"""The YOLOv3 loss, in `keras.ops` so that it runs on every backend."""

from collections.abc import Callable
from math import pi
from typing import Literal

from yolo3.models.keras.builder import Tensor
from yolo3.models.keras.keras_import import keras
from yolo3.training.targets import CLASS, KIND, SLOT, Kind, Slots

BoxLoss = Literal["ciou", "paper"]

IGNORE_IOU = 0.5
CIOU_WEIGHT = 3.0
MAX_LOG_SIZE = 8.0  # bounds exp
OBJECTS_AT_ONCE = 8  # the rows of targets must be a multiple of this
_TINY = 1e-7

ops = keras.ops


def yolo_loss(slots: Slots, box_loss: BoxLoss = "ciou") -> Callable[[Tensor, Tensor], Tensor]:
    """A function of the targets and the (images, slots, 5 + classes) predictions that gives each image's loss."""
    slot_geometry = slots.geometry()

    def loss(targets: Tensor, predictions: Tensor) -> Tensor:
        geometry = ops.convert_to_tensor(slot_geometry)
        ignored = _ignored(targets, ops.stop_gradient(_boxes(predictions[..., :4], geometry)))
        as_background = ops.where(ignored, 0.0, ops.softplus(predictions[..., 4]))

        has_slot = targets[..., SLOT] >= 0
        positive = ops.logical_and(has_slot, ops.equal(targets[..., KIND], float(Kind.POSITIVE)))
        slot = ops.cast(ops.maximum(targets[..., SLOT], 0), "int32")
        images, count, depth = ops.shape(predictions)
        flat = slot + ops.expand_dims(ops.arange(images, dtype="int32") * count, 1)
        own, own_geometry = (
            ops.take(ops.reshape(predictions, (-1, depth)), flat, axis=0),
            ops.take(geometry, slot, axis=0),
        )
        not_background = ops.where(has_slot, ops.take(ops.reshape(as_background, (-1,)), flat), 0.0)

        classes = ops.one_hot(ops.cast(targets[..., CLASS], "int32"), depth - 5, dtype="float32")
        if box_loss == "ciou":
            boxes = CIOU_WEIGHT * (1 - _complete_iou(_boxes(own[..., :4], own_geometry), targets[..., :4]))
        else:
            boxes = _paper_box_loss(own[..., :4], own_geometry, targets[..., :4], slots.width * slots.height)
        as_object = boxes + ops.softplus(-own[..., 4]) + ops.sum(_cross_entropy(classes, own[..., 5:]), axis=-1)
        return ops.sum(as_background, axis=1) + ops.sum(ops.where(positive, as_object, 0.0) - not_background, axis=1)

    return loss


def _cross_entropy(truth: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - truth * logits


def _boxes(offsets: Tensor, geometry: Tensor) -> Tensor:
    cell, cell_size, anchor, scale = geometry[..., :2], geometry[..., 2:4], geometry[..., 4:6], geometry[..., 6:]
    centre = (cell + scale * ops.sigmoid(offsets[..., :2]) - (scale - 1) / 2) * cell_size
    half = anchor * ops.exp(ops.minimum(offsets[..., 2:], MAX_LOG_SIZE)) / 2
    return ops.concatenate([centre - half, centre + half], axis=-1)


def _iou(a: list[Tensor], b: list[Tensor]) -> Tensor:
    """Each is left, top, right and bottom."""
    width, height = (ops.relu(ops.minimum(a[i + 2], b[i + 2]) - ops.maximum(a[i], b[i])) for i in (0, 1))
    area_a, area_b = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (area_a + area_b - width * height + _TINY)


def _ignored(targets: Tensor, boxes: Tensor) -> Tensor:
    """(images, slots): the predictions that overlap an object well, or whose centre lies in a crowd.

    The loop takes a few objects at a time and stops at the last real one, so padding costs nothing.
    """
    predicted = [ops.expand_dims(side, 1) for side in ops.unstack(boxes, axis=-1)]
    x, y = (predicted[0] + predicted[2]) / 2, (predicted[1] + predicted[3]) / 2
    objects = ops.max(ops.sum(ops.cast(targets[..., KIND] > 0, "int32"), axis=1))

    def step(start: Tensor, ignored: Tensor) -> tuple[Tensor, Tensor]:
        some = ops.take(targets, start + ops.arange(OBJECTS_AT_ONCE, dtype="int32"), axis=1)
        left, top, right, bottom, *_, kind = (ops.expand_dims(column, 2) for column in ops.unstack(some, axis=-1))
        right_of_crowd = ops.where(ops.equal(kind, float(Kind.CROWD)), right, left)
        in_crowd = (x > left) & (x < right_of_crowd) & (y > top) & (y < bottom)
        near = ops.any((_iou(predicted, [left, top, right, bottom]) > IGNORE_IOU) | in_crowd, axis=1)
        return start + OBJECTS_AT_ONCE, ops.reshape(ignored | near, ops.shape(ignored))

    start = ops.zeros((), "int32"), ops.zeros_like(boxes[..., 0], "bool")
    return ops.while_loop(lambda first, _: first < objects, step, start)[1]


def _complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020): IoU less a term for the centres' distance and one for the aspect ratios."""
    iou = _iou(ops.unstack(a, axis=-1), ops.unstack(b, axis=-1))
    between = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    diagonal = ops.maximum(a[..., 2:], b[..., 2:]) - ops.minimum(a[..., :2], b[..., :2])
    distance = ops.sum(ops.square(between), axis=-1) / (ops.sum(ops.square(diagonal), axis=-1) + _TINY)
    angle_a, angle_b = (ops.arctan((box[..., 2] - box[..., 0]) / (box[..., 3] - box[..., 1] + 1e-3)) for box in (a, b))
    aspect = 4 / pi**2 * ops.square(angle_a - angle_b)
    return iou - distance - aspect * ops.stop_gradient(aspect / (1 - iou + aspect + _TINY))


def _paper_box_loss(offsets: Tensor, geometry: Tensor, truth: Tensor, canvas_area: int) -> Tensor:
    """Cross-entropy on the centre and half the squared error on the log size, with more weight on small boxes."""
    cell, cell_size, anchor, scale = geometry[..., :2], geometry[..., 2:4], geometry[..., 4:6], geometry[..., 6:]
    size = ops.maximum(truth[..., 2:] - truth[..., :2], _TINY)
    within = ((truth[..., :2] + truth[..., 2:]) / 2 / cell_size - cell + (scale - 1) / 2) / scale
    errors = _cross_entropy(within, offsets[..., :2]) + ops.square(ops.log(size / anchor) - offsets[..., 2:]) / 2
    return (2 - size[..., 0] * size[..., 1] / canvas_area) * ops.sum(errors, axis=-1)
