"""The reference engine, and the one for GPUs. It runs on any Keras backend."""

from collections.abc import Sequence
from threading import Lock

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import Cells, likely_cells, likely_rows
from yolo3.inference.engines.batching import Batcher
from yolo3.io.images import Pixels
from yolo3.models.heads.head import Head, Tensor
from yolo3.models.keras import backends
from yolo3.models.keras.builder import build_model
from yolo3.models.keras.decoding import best_rows, flatten_head, take_rows
from yolo3.models.keras.keras_import import backend_name, keras
from yolo3.models.network import Network
from yolo3.models.weights import Floats

ops = keras.ops

GPU_BATCH = 32
_CELLS_FETCHED = 256  # for each head and image; an image with more likely cells is fetched whole
_GPU_SIDES = (0.6, 0.76)  # a letterbox's short side is padded to one of these shares of the input, or to all of it


class _Step(keras.Model):  # type: ignore[misc]
    """One compiled step from uint8 pixels to the raw outputs or, given the `network`, to just the most likely cells."""

    def __init__(self, model: keras.Model, network: Network | None = None) -> None:
        super().__init__(name="step")
        self.model, self.network = model, network
        self.built = True

    def call(self, pixels: Tensor) -> list[Tensor]:
        outputs = keras.tree.flatten(self.model(ops.cast(pixels, "float32") / 255))
        if not self.network:
            return outputs
        return [_most_likely(raw, head) for raw, head in zip(outputs, self.network.heads, strict=True)]


def _most_likely(raw: Tensor, head: Head) -> dict[str, Tensor]:
    """The fields of `Cells`, for each image."""
    images, rows, columns, _ = ops.shape(raw)
    predictions = flatten_head(raw, head)
    slots = ops.sort(best_rows(head.score_bound(predictions), _CELLS_FETCHED), axis=1)
    grid = ops.ones((images, 2), "int32") * ops.stack([ops.cast(rows, "int32"), ops.cast(columns, "int32")])
    return {"grid": grid, "slots": slots, "predictions": take_rows(predictions, slots)}


class KerasEngine:
    name = "keras"

    def __init__(self, network: Network, float32: bool, many_images: bool) -> None:
        on_gpu = backends.has_gpu()
        if on_gpu:
            backends.keep_compiled_graphs()
        if on_gpu and float32:
            backends.forbid_tf32()
        self.device = "GPU" if on_gpu else "CPU"
        self.precision = "mixed float16" if on_gpu and not float32 else "float32"
        # On a GPU, each new shape costs a compilation.
        self.short_sides: Sequence[float] | None = _GPU_SIDES if on_gpu else None
        batch = GPU_BATCH if on_gpu and many_images else 1
        self.parallel_images = 2 * batch - 1  # one batch runs while the next gathers

        with backends.mixed_precision(self.precision != "float32"):
            model = build_model(network.folded())
        self._heads = network.heads
        self._whole, self._likely = _Step(model), _Step(model, network)
        for step in (self._whole, self._likely):
            step.jit_compile = backend_name() == "jax" or (on_gpu and backend_name() == "tensorflow")
        self._batcher = Batcher(self._run_padded, batch, backends.is_out_of_memory)
        self._lock = Lock()

    def run(self, batch: Pixels) -> list[Floats]:
        with self._lock:
            return list(self._whole.predict_on_batch(batch))

    def cells(self, canvas: Pixels, lowest: float) -> list[Cells]:
        try:
            heads = self._batcher(canvas.shape, canvas)
        except Exception as error:
            if backends.is_out_of_memory(error):
                raise Yolo3Error(
                    "not even one image fits the GPU's memory; lower `size`, or give `engine='openvino'`"
                ) from error
            raise
        likely = []
        for cells, head in zip(heads, self._heads, strict=True):
            objectness = head.score_bound(cells.predictions)
            if len(objectness) == _CELLS_FETCHED and objectness.min() > lowest:  # there may be more than were fetched
                outputs = zip(self.run(canvas[None]), self._heads, strict=True)
                return [likely_cells(raw[0], each, lowest) for raw, each in outputs]
            rows = likely_rows(objectness, lowest)
            likely.append(Cells(cells.grid, cells.slots[rows], cells.predictions[rows]))
        return likely

    def _run_padded(self, canvases: list[Pixels], size: int) -> list[list[Cells]]:
        """Every batch is full size, so that one compilation serves a shape and no result depends on its batch-mates."""
        batch = np.zeros((size, *canvases[0].shape), np.uint8)
        np.stack(canvases, out=batch[: len(canvases)])
        with self._lock:
            heads = self._likely.predict_on_batch(batch)
        return [
            [Cells(tuple(head["grid"][i].tolist()), head["slots"][i], head["predictions"][i]) for head in heads]
            for i in range(len(canvases))
        ]
