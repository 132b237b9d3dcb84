"""`[yolo]`: the head of YOLOv3 and YOLOv4, and with `new_coords=1` that of Scaled-YOLOv4 and YOLOv7."""

from collections.abc import Mapping, Sequence
from math import log
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from msgspec import Meta, structs

from yolo3.models.anchors import Anchors, format_anchors, parse_anchors, shape_iou
from yolo3.models.darknet.section import Section, comma_separated
from yolo3.models.heads.head import BoxLoss, CellSize, Head, Ops, Priors, Resize, Tensor, Terms, Truth
from yolo3.models.layers.layer import Count, Shape
from yolo3.structures.boxes import Doubles

NmsKind = Literal["default", "greedynms", "diounms"]

MAX_LOG_SIZE = 12.0  # far past any image, yet areas and their squares stay finite in float32
CIOU_WEIGHT = 3.0
_GREEDYNMS_EXPONENT = 0.6
_MISSING_ANCHOR = 0.5
_OBJECTNESS_PRIOR = 0.002


class Yolo(Head, frozen=True):
    """A prediction is its box, its objectness and its classes, all before their activations."""

    anchors: Anchors  # those of every head
    mask: Annotated[tuple[Count, ...], Meta(min_length=1)]  # which of them are this head's
    scale_x_y: Annotated[float, Meta(gt=0, le=100)] = 1.0
    nms_kind: NmsKind = "default"
    beta_nms: Annotated[float, Meta(ge=0, le=100)] = 0.6

    usual_resize: ClassVar[Resize] = "letterbox"
    training_keys: ClassVar[tuple[str, ...]] = ("beta1",)  # a slip in one of Darknet's own cfgs
    box_depth: ClassVar[int] = 4

    @classmethod
    def from_cfg(cls, section: Section) -> Yolo:
        anchors = _take_anchors(section)
        count = min(section.take("num", int, len(anchors)), len(anchors) + 1)  # one too many is enough to be refused
        head_type = ScaledYolo if cls is Yolo and section.take("new_coords", int, 0) else cls
        return head_type(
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
        return self.box_depth + 1 + self.classes

    @property
    def anchor_count(self) -> int:
        return len(self.mask)

    @property
    def mask_text(self) -> str:
        return ",".join(map(str, self.mask))

    @property
    def distance_exponent(self) -> float | None:
        return {"default": None, "greedynms": _GREEDYNMS_EXPONENT, "diounms": self.beta_nms}[self.nms_kind]

    def anchor_unit(self, cell_size: CellSize) -> CellSize:
        """The input pixels in which `anchors` are counted."""
        return 1, 1

    def own_anchors(self, cell_size: CellSize) -> Doubles:
        return np.array([self.anchors[index] for index in self.mask], np.float64) * self.anchor_unit(cell_size)

    def classes_for(self, channels: int) -> int | None:
        """The number of classes at which the head would have this many channels, if there is one."""
        depth, rest = divmod(channels, self.anchor_count)
        classes = self.classes + depth - self.depth
        return classes if classes > 0 and not rest else None

    def locate(self, slot: int, grid: Shape) -> tuple[int, int, int]:
        """A slot's row and column, and its anchor's position among those of every head."""
        cell, anchor = divmod(slot, self.anchor_count)
        return *divmod(cell, grid.width), self.mask[anchor]

    # Decoding

    def score_bound(self, predictions: Tensor) -> Tensor:
        return predictions[..., self.box_depth]

    def scores(self, ops: Ops, predictions: Tensor) -> Tensor:
        objectness = ops.sigmoid(predictions[..., self.box_depth : self.box_depth + 1])
        return objectness * self._class_shares(ops, predictions[..., self.box_depth + 1 :])

    def _class_shares(self, ops: Ops, logits: Tensor) -> Tensor:
        return ops.sigmoid(logits)

    def _box_values(self, ops: Ops, predictions: Tensor) -> tuple[Tensor, Tensor]:
        """Those of the centre, and those of the size."""
        return predictions[..., 0:2], predictions[..., 2:4]

    def _geometry(self, ops: Ops, predictions: Tensor) -> tuple[Tensor, Tensor]:
        centre, size = self._box_values(ops, predictions)
        return ops.sigmoid(centre) * self.scale_x_y - (self.scale_x_y - 1) / 2, self._size(ops, size)

    def _size(self, ops: Ops, values: Tensor) -> Tensor:
        return ops.exp(ops.minimum(values, MAX_LOG_SIZE))

    # Training

    def background_loss(self, ops: Any, predictions: Tensor) -> Tensor:
        return ops.softplus(predictions[..., self.box_depth])

    def object_loss(self, ops: Any, predictions: Tensor, priors: Priors, truth: Truth, box_loss: BoxLoss) -> Terms:
        if box_loss == "ciou":
            box = CIOU_WEIGHT * (1 - truth.complete_iou)
        else:
            small_box_weight = 2 - ops.prod(truth.sizes / truth.input_size, axis=-1)
            box = small_box_weight * self._offset_loss(ops, predictions, priors, truth)
        true_classes = ops.one_hot(truth.class_ids, self.classes, dtype="float32")
        classes = self._class_loss(ops, predictions[..., self.box_depth + 1 :], true_classes)
        return Terms(box, ops.softplus(-predictions[..., self.box_depth]), classes)

    def _class_loss(self, ops: Any, logits: Tensor, truth: Tensor) -> Tensor:
        return ops.sum(_cross_entropy(ops, truth, logits), axis=-1)

    def _offset_loss(self, ops: Any, predictions: Tensor, priors: Priors, truth: Truth) -> Tensor:
        """The YOLOv3 paper's box loss: cross-entropy on the centre, and half the squared error on the log size."""
        centre, size = self._box_values(ops, predictions)
        in_cell = (truth.centres / priors.cell_size - priors.cells + (self.scale_x_y - 1) / 2) / self.scale_x_y
        size_errors = ops.square(ops.log(truth.sizes / priors.anchors) - self._log_size(ops, size)) / 2
        return ops.sum(_cross_entropy(ops, in_cell, centre) + size_errors, axis=-1)

    def _log_size(self, ops: Any, values: Tensor) -> Tensor:
        return values

    def distillation_loss(self, ops: Any, predictions: Tensor, wanted: Tensor) -> Tensor:
        shares = ops.sigmoid(wanted)
        losses = _cross_entropy(ops, shares, predictions)
        return losses[..., self.box_depth] + shares[..., self.box_depth] * ops.sum(losses, axis=-1)

    def initial_bias(self) -> Doubles:
        """Predicts the anchors, few objects and equal classes, so that the background does not swamp early training."""
        bias = np.zeros((self.anchor_count, self.depth))
        bias[:, self.box_depth] = np.log(_OBJECTNESS_PRIOR)
        bias[:, self.box_depth + 1 :] = -np.log(max(self.classes - 1, 0.1))
        return bias.ravel()

    def inherited_inputs(self, old: Self, known: Mapping[int, int]) -> tuple[list[int], list[int]]:
        """Each anchor takes the box, objectness and known classes of the old anchor that is most like it."""
        partners = shape_iou(self.own_anchors((1, 1)), old.own_anchors((1, 1))).argmax(axis=1).tolist()
        return self._channels_of(range(self.anchor_count), list(known)), old._channels_of(partners, [*known.values()])

    def _channels_of(self, anchors: Sequence[int], class_ids: Sequence[int]) -> list[int]:
        first_class = self.box_depth + 1
        values = [*range(first_class), *(first_class + class_id for class_id in class_ids)]
        return [anchor * self.depth + value for anchor in anchors for value in values]


class ScaledYolo(Yolo, frozen=True):
    """A box is up to four times its anchor, with no exponential."""

    usual_resize = "stretch"
    takes_over = "logistic"

    @classmethod
    def kind(cls) -> str:
        return Yolo.kind()

    def cfg_keys(self, index: int) -> dict[str, Any]:
        return super().cfg_keys(index) | {"new_coords": 1}

    def _size(self, ops: Ops, values: Tensor) -> Tensor:
        root = ops.sigmoid(values) * 2
        return root * root

    def _log_size(self, ops: Any, values: Tensor) -> Tensor:
        return 2 * (log(2) - ops.softplus(-values))


def with_each_anchor_once(heads: Sequence[Yolo]) -> Sequence[Yolo]:
    """The official tiny weights skip one anchor and use another twice. New training uses each once."""
    used = [index for head in heads for index in head.mask]
    if len(set(used)) == len(used) or len(used) != len(heads[0].anchors):
        return heads
    changed, end = [], len(used)
    for head in heads:  # the first head has the largest anchors
        changed.append(structs.replace(head, mask=tuple(range(end - head.anchor_count, end))))
        end -= head.anchor_count
    return changed


def _take_anchors(section: Section) -> Anchors:
    """One of Darknet's own cfgs lacks a comma. Weights were trained with what Darknet made of that, so it is kept."""
    (line, text), (_, count) = (section.options.get(key, (0, "")) for key in ("anchors", "num"))
    numbers = len([part for part in text.split(",") if part])
    if numbers % 2 and str((numbers + 1) // 2) == count:
        section.options["anchors"] = line, f"{text},{_MISSING_ANCHOR}"
        section.warning = (
            f"has {numbers} numbers for {count} anchors; is a comma missing? As in Darknet, spaces separate nothing"
            f" and the last height is {_MISSING_ANCHOR}"
        )
    return section.take("anchors", parse_anchors)


def _cross_entropy(ops: Any, truth: Tensor, logits: Tensor) -> Tensor:
    return ops.softplus(logits) - truth * logits
