"""The `[yolo]` head, and what its outputs mean.

A head's raw output is (rows, columns, channels). That is one prediction of `depth` values for each cell and anchor.
A prediction's position in that order (row, then column, then anchor) is its slot.

The arithmetic takes an `ops` argument, so that NumPy, `keras.ops` and the ONNX builder all run the same lines.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self, get_args

import numpy as np
from msgspec import Meta, structs

from yolo3.models.anchors import Anchors, format_anchors, parse_anchors
from yolo3.models.darknet.section import Section, comma_separated
from yolo3.models.layers.layer import Count, Layer, Positive, Shape
from yolo3.structures.boxes import Doubles

Tensor = Any  # of whichever library `ops` belongs to
NmsKind = Literal["default", "greedynms", "diounms"]

MAX_LOG_SIZE = 12.0  # far past any image, yet areas and their squares stay finite in float32
_GREEDYNMS_EXPONENT = 0.6
_OBJECTNESS_PRIOR = 0.002

# The values of one prediction.
_CENTRE, _LOG_SIZE, _OBJECTNESS, _CLASSES = slice(0, 2), slice(2, 4), slice(4, 5), slice(5, None)


class Ops(Protocol):
    """All that decoding needs, besides arithmetic operators and slices of the last axis."""

    def sigmoid(self, values: Tensor, /) -> Tensor: ...
    def exp(self, values: Tensor, /) -> Tensor: ...
    def minimum(self, values: Tensor, limit: float, /) -> Tensor: ...
    def concatenate(self, parts: Sequence[Tensor], /, axis: int) -> Tensor: ...


class Priors(NamedTuple):
    """What each prediction is relative to. Each field ends in an (x, y) axis and broadcasts with the predictions."""

    cells: Tensor  # column and row
    cell_size: Tensor  # in input pixels
    anchors: Tensor


def head_name(number: int) -> str:
    """Of a head's raw output, in Keras and in ONNX."""
    return f"head_{number}"


class Yolo(Layer, frozen=True):
    classes: Positive
    anchors: Anchors  # those of every head
    mask: Annotated[tuple[Count, ...], Meta(min_length=1)]  # which of them are this head's
    scale_x_y: Annotated[float, Meta(gt=0, le=100)] = 1.0
    nms_kind: NmsKind = "default"
    beta_nms: Annotated[float, Meta(ge=0, le=100)] = 0.6

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        anchors = section.take("anchors", parse_anchors)
        count = min(section.take("num", int, len(anchors)), len(anchors) + 1)  # one too many is enough to be refused
        return cls(
            classes=section.take("classes", int, 20),
            anchors=anchors,
            mask=section.take("mask", comma_separated(int), tuple(range(count))),
            scale_x_y=section.take("scale_x_y", float, 1.0),
            nms_kind=section.choice("nms_kind", get_args(NmsKind), "default"),
            beta_nms=section.take("beta_nms", float, 0.6),
        )

    def cfg_keys(self, index: int) -> dict[str, Any]:
        nms = {} if self.nms_kind == "default" else {"nms_kind": self.nms_kind, "beta_nms": self.beta_nms}
        return {
            "mask": self.mask_text,
            "anchors": format_anchors(self.anchors),
            "classes": self.classes,
            "num": len(self.anchors),
            "scale_x_y": None if self.scale_x_y == 1 else self.scale_x_y,
            **nms,
        }

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        if max(self.mask) >= len(self.anchors):
            raise ValueError(f"mask names anchor {max(self.mask)}, but there are only {len(self.anchors)}")
        if before.channels != self.channels:
            raise ValueError(
                f"classes={self.classes} needs filters={self.channels} in the layer before, which has {before.channels}"
            )
        return before

    @property
    def depth(self) -> int:
        return _CLASSES.start + self.classes

    @property
    def anchor_count(self) -> int:
        return len(self.mask)

    @property
    def channels(self) -> int:
        return self.anchor_count * self.depth

    @property
    def own_anchors(self) -> Doubles:
        return np.array([self.anchors[index] for index in self.mask], np.float64)

    @property
    def mask_text(self) -> str:
        return ",".join(map(str, self.mask))

    @property
    def distance_exponent(self) -> float | None:
        """DIoU-NMS subtracts the centres' relative distance, raised to this power, from the IoU. None is plain NMS."""
        return {"default": None, "greedynms": _GREEDYNMS_EXPONENT, "diounms": self.beta_nms}[self.nms_kind]

    def with_classes(self, classes: int) -> Self:
        return structs.replace(self, classes=classes)

    def classes_for(self, channels: int) -> int | None:
        """The number of classes at which the head would have this many channels, if there is one."""
        depth, rest = divmod(channels, self.anchor_count)
        return depth - _CLASSES.start if depth > _CLASSES.start and not rest else None

    # Decoding. `predictions` is (..., depth).

    def objectness(self, predictions: Tensor) -> Tensor:
        """As a logit. No score of a prediction is above its objectness."""
        return predictions[..., _OBJECTNESS.start]

    def scores(self, ops: Ops, predictions: Tensor) -> Tensor:
        """(..., classes)."""
        return ops.sigmoid(predictions[..., _OBJECTNESS]) * ops.sigmoid(predictions[..., _CLASSES])

    def boxes(self, ops: Ops, predictions: Tensor, priors: Priors) -> Tensor:
        """(..., 4): left, top, right and bottom in input pixels."""
        in_cell = ops.sigmoid(predictions[..., _CENTRE]) * self.scale_x_y - (self.scale_x_y - 1) / 2
        centres = (in_cell + priors.cells) * priors.cell_size
        half_sizes = ops.exp(ops.minimum(predictions[..., _LOG_SIZE], MAX_LOG_SIZE)) * priors.anchors * 0.5
        return ops.concatenate([centres - half_sizes, centres + half_sizes], axis=-1)

    # Training. Here `ops` is `keras.ops`, and each loss has one value for each prediction.

    def slot(self, centre: tuple[float, float], anchor: int, grid: Shape) -> int:
        """The prediction that is to find an object. `centre` is in fractions of the input, below 1."""
        column, row = int(centre[0] * grid.width), int(centre[1] * grid.height)
        return (row * grid.width + column) * self.anchor_count + anchor

    def locate(self, slot: int, grid: Shape) -> tuple[int, int, int]:
        """A slot's row and column, and its anchor's position among those of every head."""
        cell, anchor = divmod(slot, self.anchor_count)
        return *divmod(cell, grid.width), self.mask[anchor]

    def objectness_loss(self, ops: Any, predictions: Tensor, is_object: bool) -> Tensor:
        logits = self.objectness(predictions)
        return ops.softplus(-logits if is_object else logits)

    def class_loss(self, ops: Any, predictions: Tensor, class_ids: Tensor) -> Tensor:
        truth = ops.one_hot(class_ids, self.classes, dtype="float32")
        return ops.sum(_cross_entropy(ops, truth, predictions[..., _CLASSES]), axis=-1)

    def offset_loss(self, ops: Any, predictions: Tensor, priors: Priors, centres: Tensor, sizes: Tensor) -> Tensor:
        """The YOLOv3 paper's box loss: cross-entropy on the centre, and half the squared error on the log size."""
        in_cell = (centres / priors.cell_size - priors.cells + (self.scale_x_y - 1) / 2) / self.scale_x_y
        centre_errors = _cross_entropy(ops, in_cell, predictions[..., _CENTRE])
        size_errors = ops.square(ops.log(sizes / priors.anchors) - predictions[..., _LOG_SIZE]) / 2
        return ops.sum(centre_errors + size_errors, axis=-1)

    def initial_bias(self) -> Doubles:
        """Predicts the anchors, few objects and equal classes, so that the background does not swamp early training."""
        bias = np.zeros((self.anchor_count, self.depth))
        bias[:, _OBJECTNESS] = np.log(_OBJECTNESS_PRIOR)
        bias[:, _CLASSES] = -np.log(max(self.classes - 1, 0.1))
        return bias.ravel()

    def channels_of(self, anchor: int, class_ids: Sequence[int]) -> list[int]:
        """The channels of one anchor's box and objectness, and of these classes."""
        values = [*range(_CLASSES.start), *(_CLASSES.start + class_id for class_id in class_ids)]
        return [anchor * self.depth + value for value in values]


def with_each_anchor_once(heads: Sequence[Yolo]) -> Sequence[Yolo]:
    """The official tiny weights skip one anchor and use another twice. New training uses each once."""
    used = [index for head in heads for index in head.mask]
    if len(used) != len(heads[0].anchors) or len(set(used)) == len(used):
        return heads
    changed, end = [], len(used)
    for head in heads:  # the first head has the largest anchors
        changed.append(structs.replace(head, mask=tuple(range(end - head.anchor_count, end))))
        end -= head.anchor_count
    return changed


def _cross_entropy(ops: Any, truth: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - truth * logits
