"""The reference engine, and the one for GPUs. It runs on any Keras backend."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import takewhile
from threading import Lock
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import ROUNDING, Output, best_pairs, likely_cells
from yolo3.inference.engines import Engine
from yolo3.io.images import Pixels
from yolo3.layers import DecodeBoxes
from yolo3.models.heads.head import Tensor
from yolo3.models.keras import backends
from yolo3.models.keras.builder import build_model
from yolo3.models.keras.decoding import best_rows, take_rows
from yolo3.models.keras.keras_import import backend_name, keras
from yolo3.models.keras.weights import assign_weights
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles

log = logging.getLogger(__name__)
ops = keras.ops

GPU_BATCH = 32
_PAIRS_FETCHED = 1024  # of a box and a class, for each image; an image where more pass is fetched whole
GPU_SIDES = (0.76,)  # a letterbox's short side is padded to this share of the input, or to all of it


class _Step(keras.Model):  # type: ignore[misc]
    """One compiled step from uint8 pixels to the raw outputs or, with `decode`, to just the best pairs."""

    def __init__(self, model: keras.Model, decode: DecodeBoxes | None = None) -> None:
        super().__init__(name="step", dtype="float32")
        self.model, self.decode = model, decode
        self.built = True

    def call(self, pixels: Tensor) -> list[Tensor]:
        outputs = keras.tree.flatten(self.model(ops.cast(pixels, "float32") / 255))
        return _best_pairs(**self.decode(outputs)) if self.decode else outputs


def _best_pairs(boxes: Tensor, scores: Tensor, size: Tensor) -> list[Tensor]:
    """Boxes, scores and class ids, in the order of the predictions. The best pairs lie among the best boxes."""
    rows = ops.sort(best_rows(ops.max(scores, axis=-1), _PAIRS_FETCHED), axis=1)
    boxes, scores, classes = take_rows(boxes, rows), take_rows(scores, rows), scores.shape[-1]
    scores = ops.reshape(scores, (ops.shape(scores)[0], -1))
    pairs = ops.sort(best_rows(scores, _PAIRS_FETCHED), axis=1)
    return [take_rows(boxes, pairs // classes), take_rows(scores[..., None], pairs)[..., 0], pairs % classes]


class KerasEngine(Engine):
    name = "keras"

    def __init__(self, network: Network, float32: bool, many_images: bool, use_gpu: bool) -> None:
        self._on_gpu = use_gpu and backends.has_gpu()
        self._placed = nullcontext if self._on_gpu or not backends.has_gpu() else partial(keras.device, "cpu:0")
        if self._on_gpu:
            backends.keep_compiled_graphs()
            self.device, self.short_sides = "GPU", GPU_SIDES  # each shape costs a compilation and a batch's room
            self.batch_size = GPU_BATCH if many_images else 1
        if self._on_gpu and float32:
            backends.forbid_tf32()
        self.precision = "mixed float16" if self._on_gpu and not float32 else "float32"

        with self._placed(), backends.dtype_policy(self.precision.replace(" ", "_")):
            self._model = build_model(network.folded())
        self._network = network
        self._whole, self._decoding = _Step(self._model), _Step(self._model, DecodeBoxes(network))
        for step in (self._whole, self._decoding):
            step.jit_compile = backend_name() == "jax" or (self._on_gpu and backend_name() == "tensorflow")
        self._lock = Lock()

    def take_weights(self, network: Network) -> bool:
        with self._lock, self._placed():
            assign_weights(self._model, network.folded().weights)
            self._network = network
        return True

    def run(self, batch: Pixels) -> list[Floats]:
        return list(self._predict(self._whole, batch))

    def look(self, canvases: Sequence[Pixels], min_scores: Doubles) -> list[Output]:
        if not self._on_gpu:
            return [self._fetch_whole(canvas, min_scores) for canvas in canvases]
        outputs: list[Output] = []
        while len(outputs) < len(canvases):
            size, rest = self.batch_size, canvases[len(outputs) :]
            alike = list(takewhile(lambda canvas: canvas.shape == rest[0].shape, rest[:size]))  # noqa: B023
            try:
                outputs += self._look_at_batch(alike, size, min_scores)
            except Exception as error:
                if not backends.is_out_of_memory(error):
                    raise
                self._halve(size, error)
        return outputs

    def _halve(self, size: int, error: Exception) -> None:
        if size == 1:
            advice = "lower `size`, or give `engine='openvino'`"
            raise Yolo3Error(f"not even one image fits the GPU's memory; {advice}") from error
        if size == self.batch_size:  # or another thread has just done so
            self.batch_size = size // 2
            log.warning("The GPU ran out of memory; going on with batches of %d.", self.batch_size)

    def _look_at_batch(self, canvases: Sequence[Pixels], size: int, min_scores: Doubles) -> list[Output]:
        """Every batch is full size, so that one compilation serves a shape and no result depends on its batch-mates."""
        batch = np.zeros((size, *canvases[0].shape), np.uint8)
        np.stack(canvases, out=batch[: len(canvases)])
        outputs: list[Output] = []
        for canvas, boxes, scores, class_ids in zip(canvases, *self._predict(self._decoding, batch), strict=False):
            if len(scores) == _PAIRS_FETCHED and scores.min() > min_scores.min() - ROUNDING:
                outputs.append(self._fetch_whole(canvas, min_scores))
            else:
                outputs.append(best_pairs(boxes, scores, class_ids, self._network, min_scores))
        return outputs

    def _fetch_whole(self, canvas: Pixels, min_scores: Doubles) -> Output:
        return likely_cells([raw[0] for raw in self.run(canvas[None])], self._network.heads, canvas, min_scores)

    def _predict(self, step: _Step, batch: Pixels) -> Any:
        with self._lock, self._placed():
            try:
                return step.predict_on_batch(batch)
            except Exception:
                if backend_name() == "jax":  # Keras hands the weights' memory over to the step, which has now lost it
                    assign_weights(self._model, self._network.folded().weights)
                raise
