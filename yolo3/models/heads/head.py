"""What every head has.

A head's raw output is (rows, columns, channels). It holds `anchor_count` predictions for each cell, of `depth` values
each. A prediction's position in that order (row, then column, then anchor) is its slot.

The arithmetic takes an `ops` argument, so that NumPy, `keras.ops` and the ONNX builder all run the same lines.
"""

from collections.abc import Mapping, Sequence
from math import inf, log
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

from msgspec import structs

from yolo3.models.layers.layer import Activation, Layer, Positive, Shape
from yolo3.structures.boxes import Doubles
from yolo3.structures.detections import SCORE_DECIMALS

Tensor = Any  # of whichever library `ops` belongs to
BoxLoss = Literal["ciou", "paper"]
Resize = Literal["letterbox", "stretch"]
CellSize = tuple[float, float]  # width and height, in input pixels


class Ops(Protocol):
    """All that decoding needs, besides arithmetic operators and slices of the last axis."""

    def sigmoid(self, values: Tensor, /) -> Tensor: ...
    def softmax(self, values: Tensor, /) -> Tensor: ...
    def exp(self, values: Tensor, /) -> Tensor: ...
    def minimum(self, values: Tensor, limit: float, /) -> Tensor: ...
    def maximum(self, values: Tensor, limit: float, /) -> Tensor: ...
    def concatenate(self, parts: Sequence[Tensor], /, axis: int) -> Tensor: ...


class Priors(NamedTuple):
    """What each prediction is relative to. Each field ends in an (x, y) axis and broadcasts with the predictions."""

    cells: Tensor  # column and row
    cell_size: Tensor  # in input pixels
    anchors: Tensor


class Truth(NamedTuple):
    """For each prediction, the object that it is to find. Lengths are in input pixels."""

    centres: Tensor
    sizes: Tensor
    class_ids: Tensor
    iou: Tensor  # with the predicted box, without a gradient
    complete_iou: Tensor
    input_size: Tensor


class Terms(NamedTuple):
    """The parts of a loss."""

    box: Tensor
    objectness: Tensor
    classes: Tensor


def lowest_bound(min_score: float) -> float:
    """The `score_bound` that a prediction needs. Nearly all fall below it, and are rejected before any arithmetic."""
    floor = min(min_score, 1) - 10.0**-SCORE_DECIMALS  # rounding lifts a score by less than this
    return log(floor / (1 - floor)) if floor > 0 else -inf


def head_name(number: int) -> str:
    """Of a head's raw output, in Keras and in ONNX."""
    return f"head_{number}"


class Head(Layer, frozen=True):
    classes: Positive

    is_abstract = True
    # How pjreddie's Darknet fits an image to this head. One that only the forks have is stretched, as they do.
    usual_resize: ClassVar[Resize] = "stretch"
    # The head applies this activation in place of the convolution before it, so that its raw output stays logits.
    takes_over: ClassVar[Activation | None] = None
    # Whether the predictions of a cell compete for its object. If not, the anchors decide, and near misses are ignored.
    boxes_compete: ClassVar[bool] = False

    @property
    def depth(self) -> int:
        raise NotImplementedError

    @property
    def anchor_count(self) -> int:
        raise NotImplementedError

    @property
    def channels(self) -> int:
        return self.anchor_count * self.depth

    @property
    def input_channels(self) -> int:
        """Of the layer before it."""
        return self.channels

    @property
    def distance_exponent(self) -> float | None:
        """DIoU-NMS subtracts the centres' relative distance, raised to this power, from the IoU. None is plain NMS."""
        return None

    def own_anchors(self, cell_size: CellSize) -> Doubles:
        """(anchor_count, 2): what each prediction's size is relative to, in input pixels."""
        raise NotImplementedError

    def with_classes(self, classes: int) -> Self:
        return structs.replace(self, classes=classes)

    # Decoding. `predictions` is (..., depth).

    def side_by_side(self, ops: Ops, raw: Tensor) -> Tensor:
        """From (..., channels) to (..., anchor_count * depth): each cell's predictions, one after the other."""
        return raw

    def score_bound(self, predictions: Tensor) -> Tensor:
        """As a logit. No score of a prediction is above it."""
        raise NotImplementedError

    def scores(self, ops: Ops, predictions: Tensor) -> Tensor:
        """(..., classes)."""
        raise NotImplementedError

    def boxes(self, ops: Ops, predictions: Tensor, priors: Priors) -> Tensor:
        """(..., 4): left, top, right and bottom in input pixels."""
        in_cell, sizes = self._geometry(ops, predictions)
        centres, half_sizes = (in_cell + priors.cells) * priors.cell_size, sizes * priors.anchors * 0.5
        return ops.concatenate([centres - half_sizes, centres + half_sizes], axis=-1)

    def _geometry(self, ops: Ops, predictions: Tensor) -> tuple[Tensor, Tensor]:
        """The centre in fractions of its cell, and the size in multiples of its anchor."""
        raise NotImplementedError

    # Training. Here `ops` is `keras.ops`, and each loss has one value for each prediction.

    def slot(self, centre: tuple[float, float], anchor: int, grid: Shape) -> int:
        """The prediction that is to find an object, or the first of those that compete for it.

        `centre` is in fractions of the input, below 1.
        """
        column, row = int(centre[0] * grid.width), int(centre[1] * grid.height)
        return (row * grid.width + column) * self.anchor_count + (0 if self.boxes_compete else anchor)

    def background_loss(self, ops: Any, predictions: Tensor) -> Tensor:
        raise NotImplementedError

    def object_loss(self, ops: Any, predictions: Tensor, priors: Priors, truth: Truth, box_loss: BoxLoss) -> Terms:
        raise NotImplementedError

    def distillation_loss(self, ops: Any, predictions: Tensor, wanted: Tensor) -> Tensor:
        """How far they are from another model's: the objectness, and all values as far as that one sees an object."""
        raise NotImplementedError

    def initial_bias(self) -> Doubles:
        """For the layer before it."""
        raise NotImplementedError

    def inherited_inputs(self, old: Self, known: Mapping[int, int]) -> tuple[list[int], list[int]]:
        """The input channels that can keep their weights from a head with other classes: ours, then that head's.

        `known` pairs our class ids with that head's.
        """
        raise NotImplementedError
