"""`YoloLoss`, in `keras.ops` so that it runs on every backend."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

from yolo3.errors import Yolo3Error
from yolo3.models.heads.head import BoxLoss, Tensor, Truth
from yolo3.models.keras.decoding import flatten_head, input_size, slot_priors, take_rows
from yolo3.models.keras.description import describe
from yolo3.models.keras.iou import centres, complete_iou, iou, relative_distance, sizes
from yolo3.models.keras.keras_import import keras
from yolo3.models.metadata import decode_metadata, encode_metadata
from yolo3.models.network import Network
from yolo3.training.plan import require_box_loss
from yolo3.training.targets import OBJECTS_AT_ONCE, Kind, Targets

TERMS = ("box", "objectness", "class")
IGNORE_IOU = 0.5
_SMALLEST_SIZE = 1e-7  # padding has no size, and its logarithm must stay finite

ops = keras.ops


@keras.saving.register_keras_serializable("yolo3")
class YoloLoss(keras.losses.Loss):  # type: ignore[misc]
    """The loss of the model's heads, for the targets of `Batches`: `model.compile(optimizer, loss=YoloLoss(model))`.

    The model then also logs `box_loss`, `objectness_loss` and `class_loss`, which add up to `loss`. It saves itself
    without this loss, so that plain Keras can open the file; compile it again to go on training.

    Args:
        model: From `load_model`.
        box_loss: "ciou" is 3 × (1 - CIoU). "paper" is cross-entropy on the centre and squared error on the log size.
            YOLOv1 always has the loss of its own paper.
    """

    def __init__(self, model: keras.Model | Network, box_loss: BoxLoss = "ciou", **kwargs: Any) -> None:
        super().__init__(**{"name": "yolo_loss", "dtype": "float32", **kwargs})
        require_box_loss(box_loss)
        self.box_loss = box_loss
        self._network = replace(describe(model), trained_on=frozenset())
        self._model: Callable[[], Any] = lambda: None
        if not isinstance(model, Network):
            self._model = weakref.ref(model)  # Keras's load_weights would follow a plain reference in circles
            _prepare(model)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if keras.tree.is_nested(y_true):  # from a custom training loop
            return sum(self.terms(y_true, y_pred).values())
        terms, model = self._terms(y_true, y_pred), self._model()
        if model is not None and self in keras.tree.flatten(model.loss):
            for metric, term in zip(_term_metrics(model), terms, strict=True):
                metric.update_state(term * len(self._network.heads))  # a mean over the heads' calls, made a sum
        return sum(terms)

    def terms(self, y_true: Any, y_pred: Any) -> dict[str, Tensor]:
        """Each image's "box", "objectness" and "class" loss, from a batch's targets and the model's outputs."""
        pairs = zip(keras.tree.flatten(y_true), keras.tree.flatten(y_pred), strict=True)
        heads = [self._terms(ops.convert_to_tensor(packed), ops.convert_to_tensor(raw)) for packed, raw in pairs]
        return {name: sum(values) for name, values in zip(TERMS, zip(*heads, strict=True), strict=True)}

    def _terms(self, packed: Tensor, raw: Tensor) -> tuple[Tensor, ...]:
        """One head's `TERMS`, each with a value for each image."""
        heads = self._network.heads
        number = Targets.head_of(packed)
        if len(packed.shape) != 3 or number not in range(len(heads)) or raw.shape[-1] != heads[number].channels:
            raise Yolo3Error("YoloLoss needs the raw outputs of the model that it was made for, and yolo3.Batches")
        head, cell_size = heads[number], self._network.cell_sizes[number]
        targets, predictions = Targets.unpack(ops, packed), flatten_head(raw, head)

        boxes = ops.stop_gradient(head.boxes(ops, predictions, slot_priors(raw, head, cell_size)))
        slots, has_slot = ops.maximum(targets.slots, 0), targets.slots >= 0
        is_positive = ops.equal(targets.kinds, Kind.POSITIVE.value)
        excusing = targets  # the objects near which a prediction is not background
        if head.boxes_compete:
            slots = _best_of_the_cell(boxes, slots, targets.boxes, head.anchor_count)
            excusing = targets._replace(boxes=ops.where(is_positive[..., None], 0.0, targets.boxes))

        # Every prediction is background, unless it is ignored or belongs to an object.
        as_background = ops.where(_ignored(excusing, boxes), 0.0, head.background_loss(ops, predictions))
        not_background = ops.where(has_slot, take_rows(as_background[..., None], slots)[..., 0], 0.0)
        background = ops.sum(as_background, axis=1) - ops.sum(not_background, axis=1)

        # Each object's own prediction: (images, objects, depth).
        own, priors = take_rows(predictions, slots), slot_priors(raw, head, cell_size, slots)
        own_boxes = head.boxes(ops, own, priors)
        truth = Truth(
            centres=centres(targets.boxes),
            sizes=ops.maximum(sizes(targets.boxes), _SMALLEST_SIZE),
            class_ids=targets.class_ids,
            iou=ops.stop_gradient(iou(own_boxes, targets.boxes)),
            complete_iou=complete_iou(own_boxes, targets.boxes),
            input_size=input_size(raw, cell_size),
        )
        terms = head.object_loss(ops, own, priors, truth, self.box_loss)
        box, objectness, classes = (ops.sum(ops.where(has_slot & is_positive, term, 0.0), axis=1) for term in terms)
        return box, background + objectness, classes

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": encode_metadata(self._network), "box_loss": self.box_loss}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "model": decode_metadata(config["model"], cls.__name__)})


def _prepare(model: keras.Model) -> None:
    if not _term_metrics(model):
        model.loss_terms = [keras.metrics.Mean(name=f"{term}_loss") for term in TERMS]
        model.get_compile_config = partial(_compile_config, model)


def _term_metrics(model: keras.Model) -> list[Any]:
    return getattr(model, "loss_terms", [])


def _compile_config(model: keras.Model) -> dict[str, Any]:
    """Takes the place of the model's `get_compile_config`. Plain Keras refuses a file that names an unknown loss."""
    config = keras.Model.get_compile_config(model)
    if any(isinstance(loss, YoloLoss) for loss in keras.tree.flatten(model.loss)):
        config["loss"] = None
    return config


def _best_of_the_cell(boxes: Tensor, first_slots: Tensor, objects: Tensor, count: int) -> Tensor:
    """For each object, the one of `count` slots whose box overlaps it most, or if none does, lies nearest."""
    fits = []
    for offset in range(count):
        candidates = take_rows(boxes, first_slots + offset)
        overlap = iou(candidates, objects)
        fits.append(ops.where(overlap > 0, overlap, -relative_distance(candidates, objects)))
    return first_slots + ops.cast(ops.argmax(ops.stack(fits, axis=-1), axis=-1), "int32")


def _ignored(targets: Targets, boxes: Tensor) -> Tensor:
    """(images, slots): the predictions that overlap an object well, or whose centre lies in a crowd.

    The loop takes a few objects at a time and stops after the last real one, so that padding costs nothing.
    """
    boxes = ops.expand_dims(boxes, 1)  # (images, 1, slots, 4)
    x, y = ops.unstack(centres(boxes), axis=-1)
    most_objects = ops.max(ops.sum(ops.cast(targets.kinds > Kind.PADDING.value, "int32"), axis=1))

    def step(start: Tensor, ignored: Tensor) -> tuple[Tensor, Tensor]:
        rows = start + ops.arange(OBJECTS_AT_ONCE, dtype="int32")
        objects = ops.expand_dims(ops.take(targets.boxes, rows, axis=1), 2)  # (images, objects, 1, 4)
        is_crowd = ops.expand_dims(ops.equal(ops.take(targets.kinds, rows, axis=1), Kind.CROWD.value), 2)
        left, top, right, bottom = ops.unstack(objects, axis=-1)
        in_crowd = is_crowd & (x > left) & (x < right) & (y > top) & (y < bottom)
        near = ops.any((iou(boxes, objects) > IGNORE_IOU) | in_crowd, axis=1)
        return start + OBJECTS_AT_ONCE, ops.reshape(ignored | near, ops.shape(ignored))

    start = ops.zeros((), "int32"), ops.zeros_like(x[:, 0], "bool")
    return ops.while_loop(lambda first, _: first < most_objects, step, start)[1]
