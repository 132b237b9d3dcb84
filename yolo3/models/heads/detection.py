"""`[detection]`: the head of YOLOv1 (Redmon et al., 2016)."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from msgspec import Meta

from yolo3.models.darknet.section import Section
from yolo3.models.heads.head import BoxLoss, CellSize, Head, Ops, Priors, Tensor, Terms, Truth
from yolo3.models.layers.layer import Positive, Shape
from yolo3.structures.boxes import Doubles

_BOX_WEIGHT, _BACKGROUND_WEIGHT = 5.0, 0.5

# The values of one prediction.
_CENTRE, _SIZE, _CONFIDENCE, _CLASSES = slice(0, 2), slice(2, 4), slice(4, 5), slice(5, None)


class Detection(Head, frozen=True):
    """It reads one vector: every cell's classes, then every cell's confidences, then every cell's boxes.

    Its raw output has the same three parts in each cell. A cell's boxes share its classes, and nothing is a logit.
    """

    side: Positive = 7
    num: Annotated[int, Meta(ge=1, le=64)] = 2  # boxes in a cell
    sqrt: bool = True  # whether it predicts the square roots of the sizes
    softmax: bool = False

    needs_fixed_size = True
    boxes_compete = True
    training_keys = ("rescore", "forced", "object_scale", "noobject_scale", "class_scale", "coord_scale")
    neutral_values: ClassVar = {"coords": "4", "reorg": "0"}

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        return cls(
            classes=section.take("classes", int, 1),
            side=section.take("side", int, 7),
            num=section.take("num", int, 1),
            sqrt=bool(section.take("sqrt", int, 0)),
            softmax=bool(section.take("softmax", int, 0)),
        )

    def cfg_keys(self, index: int) -> dict[str, Any]:
        counts = {"classes": self.classes, "coords": 4, "side": self.side, "num": self.num}
        return {**counts, "softmax": int(self.softmax), "sqrt": int(self.sqrt)}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        if before[:3] != (self.input_channels, 1, 1):
            raise ValueError(
                f"with classes={self.classes}, side={self.side} and num={self.num} needs a [connected] layer with"
                f" output={self.input_channels} before it, but gets {before}"
            )
        return Shape(self.channels, self.side, self.side, stride=0)

    @property
    def depth(self) -> int:
        return _CLASSES.start + self.classes

    @property
    def anchor_count(self) -> int:
        return self.num

    @property
    def channels(self) -> int:
        return self.classes + _CLASSES.start * self.num

    @property
    def input_channels(self) -> int:
        return self.side**2 * self.channels

    @property
    def parts(self) -> list[tuple[int, int]]:
        """Where the classes, the confidences and the boxes start and stop in its input."""
        first, second = self.side**2 * self.classes, self.side**2 * (self.classes + self.num)
        return [(0, first), (first, second), (second, self.input_channels)]

    def own_anchors(self, cell_size: CellSize) -> Doubles:
        """It has no anchors: sizes are fractions of the input."""
        return np.tile(np.multiply(cell_size, float(self.side)), (self.num, 1))

    # Decoding

    def side_by_side(self, ops: Ops, raw: Tensor) -> Tensor:
        values = []
        for number in range(self.num):
            confidence, box = self.classes + number, self.classes + self.num + 4 * number
            values += [raw[..., box : box + 4], raw[..., confidence : confidence + 1], raw[..., : self.classes]]
        return ops.concatenate(values, axis=-1)

    def score_bound(self, predictions: Tensor) -> Tensor:
        """There is none, since a class's share can be above 1."""
        return predictions[..., _CONFIDENCE.start] + inf

    def scores(self, ops: Ops, predictions: Tensor) -> Tensor:
        product = predictions[..., _CONFIDENCE] * self._class_shares(ops, predictions)
        return ops.maximum(ops.minimum(product, 1.0), 0.0)

    def _class_shares(self, ops: Ops, predictions: Tensor) -> Tensor:
        return ops.softmax(predictions[..., _CLASSES]) if self.softmax else predictions[..., _CLASSES]

    def _geometry(self, ops: Ops, predictions: Tensor) -> tuple[Tensor, Tensor]:
        size = predictions[..., _SIZE]
        return predictions[..., _CENTRE], size * size if self.sqrt else ops.maximum(size, 0.0)

    # Training: the paper's squared errors

    def background_loss(self, ops: Any, predictions: Tensor) -> Tensor:
        return _BACKGROUND_WEIGHT * ops.square(predictions[..., _CONFIDENCE.start])

    def object_loss(self, ops: Any, predictions: Tensor, priors: Priors, truth: Truth, box_loss: BoxLoss) -> Terms:
        def squared_error(values: Tensor, targets: Tensor) -> Tensor:
            return ops.sum(ops.square(values - targets), axis=-1)

        in_cell, sizes = truth.centres / priors.cell_size - priors.cells, truth.sizes / priors.anchors
        box = squared_error(predictions[..., _CENTRE], in_cell)
        box += squared_error(predictions[..., _SIZE], ops.sqrt(sizes) if self.sqrt else sizes)
        true_classes = ops.one_hot(truth.class_ids, self.classes, dtype="float32")
        return Terms(
            box=_BOX_WEIGHT * box,
            objectness=ops.square(predictions[..., _CONFIDENCE.start] - truth.iou),
            classes=squared_error(self._class_shares(ops, predictions), true_classes),
        )

    def distillation_loss(self, ops: Any, predictions: Tensor, wanted: Tensor) -> Tensor:
        errors, confidence = ops.square(predictions - wanted), ops.clip(wanted[..., _CONFIDENCE.start], 0, 1)
        return errors[..., _CONFIDENCE.start] + confidence * ops.sum(errors, axis=-1)

    def initial_bias(self) -> Doubles:
        """Equal classes, no confidence, and centred boxes of several sizes, so that each wins some of the objects."""
        sizes = np.linspace(0, 0.5, self.num + 2)[1:-1] ** (0.5 if self.sqrt else 1)
        boxes = [value for size in sizes for value in (0.5, 0.5, size, size)]
        parts = [1 / self.classes] * self.classes, [0.0] * self.num, boxes
        return np.concatenate([np.tile(part, self.side**2) for part in parts])

    def inherited_inputs(self, old: Self, known: Mapping[int, int]) -> tuple[list[int], list[int]]:
        return self._inputs_of(list(known)), old._inputs_of(list(known.values()))

    def _inputs_of(self, class_ids: Sequence[int]) -> list[int]:
        """Those of these classes, and of every confidence and box."""
        classes = [cell * self.classes + class_id for cell in range(self.side**2) for class_id in class_ids]
        return [*classes, *range(self.side**2 * self.classes, self.input_channels)]
