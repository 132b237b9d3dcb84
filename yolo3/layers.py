"""Keras layers that turn a model's raw outputs into the boxes that `detect` gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from yolo3.errors import Yolo3Error, require_fraction
from yolo3.models.exported import candidate_limit
from yolo3.models.heads.head import Tensor, lowest_bound
from yolo3.models.keras.decoding import best_rows, flatten_head, input_size, slot_priors, take_rows
from yolo3.models.keras.description import describe
from yolo3.models.keras.iou import iou, relative_distance, sizes
from yolo3.models.keras.keras_import import keras
from yolo3.models.metadata import decode_metadata, encode_metadata
from yolo3.models.network import Network

__all__ = ["DecodeBoxes", "NonMaxSuppression"]

ops = keras.ops


class _LayerOfAModel(keras.layers.Layer):  # type: ignore[misc]
    """Keeps the model's description, and not the model itself, whose weights Keras would count as this layer's."""

    def __init__(self, model: keras.Model | Network | None, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.network = None if model is None else replace(describe(model), trained_on=frozenset())
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": self.network and encode_metadata(self.network)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "model": config["model"] and decode_metadata(config["model"], cls.__name__)})


@keras.saving.register_keras_serializable("yolo3")
class DecodeBoxes(_LayerOfAModel):
    """Decodes a model's raw outputs: `DecodeBoxes(model)(model.output)`.

    It gives a dict. `boxes` is (images, n, 4): left, top, right and bottom in the input's pixels. `scores` is
    (images, n, classes), and `size` is (images, 2), the input's width and height.

    Args:
        model: From `load_model`. It supplies the anchors.
        min_score: Leave out most of the boxes that cannot reach this score. That is much faster, but n then depends on
            the images, which JAX and XLA cannot compile.
    """

    network: Network

    def __init__(self, model: keras.Model | Network, *, min_score: float | None = None, **kwargs: Any) -> None:
        super().__init__(describe(model), **kwargs)
        require_fraction("`min_score`", min_score or 0)
        self.min_score = None if min_score is None else float(min_score)

    def call(self, outputs: Sequence[Tensor]) -> dict[str, Tensor]:
        outputs, network = keras.tree.flatten(outputs), self.network
        if [raw.shape[-1] for raw in outputs] != [head.channels for head in network.heads]:
            raise Yolo3Error("DecodeBoxes needs the list of raw outputs of the model that it was made for")
        boxes, scores = [], []
        for raw, head, cell_size in zip(outputs, network.heads, network.cell_sizes, strict=True):
            predictions, slots = flatten_head(raw, head), None
            if self.min_score is not None:
                slots = _rows_above(head.score_bound(predictions), lowest_bound(self.min_score))
                predictions = take_rows(predictions, slots)
            boxes.append(head.boxes(ops, predictions, slot_priors(raw, head, cell_size, slots)))
            scores.append(head.scores(ops, predictions))
        size = ops.ones((ops.shape(outputs[0])[0], 2), "float32") * input_size(outputs[0], network.cell_sizes[0])
        return {"boxes": ops.concatenate(boxes, axis=1), "scores": ops.concatenate(scores, axis=1), "size": size}

    def compute_output_spec(self, outputs: Sequence[Tensor]) -> dict[str, Tensor]:
        images = keras.tree.flatten(outputs)[0].shape[0]
        shapes = {"boxes": (None, 4), "scores": (None, self.network.class_count), "size": (2,)}
        return {name: keras.KerasTensor((images, *shape)) for name, shape in shapes.items()}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "min_score": self.min_score}


@keras.saving.register_keras_serializable("yolo3")
class NonMaxSuppression(_LayerOfAModel):
    """Greedy NMS, class by class, on the output of `DecodeBoxes`. The boxes are then clipped to the input.

    It gives a dict of `boxes` (images, max_detections, 4), `scores` and `class_ids` (images, max_detections), and
    `count` (images,). Rows are best first, and those past `count` are zeros. It looks at the 4,096 best pairs of a box
    and a class, or at 16 for each of `max_detections` if that is more.

    Args:
        model: From `load_model`. It supplies the kind of NMS: YOLOv4 uses DIoU-NMS. Without it, plain IoU is used.
        score: The lowest score that is kept, for all classes or as a list with one for each.
        iou: A box that overlaps a better one of its class by more than this is dropped.
        max_detections: The most detections for one image.
        sparse: Look only at the pairs that pass `score`. That is faster, but JAX and XLA cannot compile it.
    """

    def __init__(
        self,
        model: keras.Model | Network | None = None,
        *,
        score: float | Sequence[float] = 0.3,
        iou: float = 0.45,
        max_detections: int = 300,
        sparse: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, **kwargs)
        self.score, self.iou, self.max_detections = np.asarray(score, float), float(iou), int(max_detections)
        self.sparse = bool(sparse)
        for value in self.score.flat:
            require_fraction("score", value)
        require_fraction("iou", iou)
        if max_detections < 1:
            raise Yolo3Error(f"`max_detections` is {max_detections}, but must be 1 or more")

    def call(self, decoded: Mapping[str, Tensor]) -> dict[str, Tensor]:
        boxes, scores, class_ids = self._candidates(decoded["boxes"], decoded["scores"])
        clipped = boxes
        if "size" in decoded:
            corner = ops.expand_dims(ops.concatenate([decoded["size"], decoded["size"]], axis=-1), 1)
            clipped = ops.minimum(ops.relu(boxes), corner)
        kept = self._survivors(boxes, class_ids, scores >= 0) & (ops.min(sizes(clipped), axis=-1) > 0)

        # The survivors move to the front, in order. The padding makes room where there are few candidates.
        padding = ((0, 0), (0, self.max_detections))
        rank = ops.cast(ops.cumsum(ops.cast(kept, "int32"), axis=1), "float32")
        rows = ops.top_k(ops.pad(ops.where(kept, 1 / rank, 0.0), padding), self.max_detections)[1]

        def front(values: Tensor) -> Tensor:
            return take_rows(ops.pad(values * ops.cast(kept[..., None], values.dtype), (*padding, (0, 0))), rows)

        return {
            "boxes": front(clipped),
            "scores": front(ops.relu(scores)[..., None])[..., 0],
            "class_ids": front(class_ids[..., None])[..., 0],
            "count": ops.sum(ops.cast(kept, "int32"), axis=1),
        }

    def _candidates(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The best pairs of a box and a class, best first. One that is below its threshold has the score -1."""
        images, count, classes = ops.shape(scores)
        passing = ops.where(scores >= ops.convert_to_tensor(self.score, "float32"), scores, -1.0)
        passing = ops.reshape(passing, (images, count * classes))
        limit = candidate_limit(self.max_detections)
        pairs = ops.cast(_rows_above(passing, -1.0, limit) if self.sparse else best_rows(passing, limit), "int32")
        return take_rows(boxes, pairs // classes), take_rows(passing[..., None], pairs)[..., 0], pairs % classes

    def _survivors(self, boxes: Tensor, class_ids: Tensor, waiting: Tensor) -> Tensor:
        """Each round keeps every image's best waiting box, and drops the boxes of its class that overlap it."""
        exponent = self.network.heads[-1].distance_exponent if self.network else None
        positions = ops.arange(ops.shape(boxes)[1], dtype="int32")

        def step(rounds: Tensor, waiting: Tensor, kept: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            first = ops.expand_dims(ops.cast(ops.argmax(ops.cast(waiting, "int32"), axis=1), "int32"), 1)
            is_best = ops.equal(positions, first) & waiting
            best_box, best_class = take_rows(boxes, first), take_rows(class_ids[..., None], first)[..., 0]
            overlap = iou(boxes, best_box)
            if exponent is not None:
                overlap -= relative_distance(boxes, best_box) ** exponent
            done = is_best | (ops.equal(class_ids, best_class) & (overlap > self.iou))
            shape = ops.shape(waiting)
            return rounds + 1, ops.reshape(waiting & ~done, shape), ops.reshape(kept | is_best, shape)

        def goes_on(rounds: Tensor, waiting: Tensor, kept: Tensor) -> Tensor:
            return (rounds < self.max_detections) & ops.any(waiting)

        return ops.while_loop(goes_on, step, (ops.zeros((), "int32"), waiting, ops.zeros_like(waiting)))[-1]

    def compute_output_spec(self, decoded: Mapping[str, Tensor]) -> dict[str, Tensor]:
        images = decoded["boxes"].shape[0]
        return {
            "boxes": keras.KerasTensor((images, self.max_detections, 4)),
            "scores": keras.KerasTensor((images, self.max_detections)),
            "class_ids": keras.KerasTensor((images, self.max_detections), "int32"),
            "count": keras.KerasTensor((images,), "int32"),
        }

    def get_config(self) -> dict[str, Any]:
        settings = {"score": self.score.tolist(), "iou": self.iou, "max_detections": self.max_detections}
        return {**super().get_config(), **settings, "sparse": self.sparse}


def _rows_above(values: Tensor, floor: float, limit: int = 2**31 - 1) -> Tensor:
    """The positions of each image's highest values: as many as any image has above `floor`, but at least one."""
    count = ops.max(ops.sum(ops.cast(values > floor, "int32"), axis=1))
    return ops.top_k(values, ops.minimum(ops.maximum(count, 1), limit))[1]
