"""The reference engine, and the one for GPUs. It runs on any Keras backend."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import Cells, likely_cells, likely_rows
from yolo3.inference.engines.batching import Batcher
from yolo3.io.images import Pixels
from yolo3.models.keras import backends
from yolo3.models.keras.builder import Tensor, build_model
from yolo3.models.keras.keras_import import backend_name, keras
from yolo3.models.network import Floats, Network

ops = keras.ops

GPU_BATCH = 32
_CELLS_FETCHED = 256  # for each head and image; an image with more likely cells is fetched whole
_GPU_SIDES = (0.6, 0.76)  # a letterbox's short side is padded to one of these shares of the input, or to all of it


class _Step(keras.Model):  # type: ignore[misc]
    """One compiled step from uint8 pixels to the heads, or to just their most likely cells."""

    def __init__(self, model: keras.Model, depth: int | None) -> None:
        super().__init__(name="step")
        self.model, self.depth = model, depth
        self.built = True

    def call(self, pixels: Tensor) -> list[Tensor]:
        heads = keras.tree.flatten(self.model(ops.cast(pixels, "float32") / 255))
        if not self.depth:
            return [ops.cast(raw, "float32") for raw in heads]
        outputs = []
        for raw in heads:
            images, rows, columns, channels = ops.shape(raw)
            count = rows * columns * (channels // self.depth)
            cells = ops.reshape(raw, (images, count, self.depth))
            fetched = min(_CELLS_FETCHED, count) if isinstance(count, int) else ops.minimum(_CELLS_FETCHED, count)
            places = ops.sort(ops.top_k(ops.cast(cells[..., 4], "float32"), fetched, sorted=False)[1], axis=1)
            flat = places + ops.expand_dims(ops.arange(images, dtype=places.dtype) * count, 1)
            grid = ops.ones((images, 2), "int32") * ops.stack([ops.cast(rows, "int32"), ops.cast(columns, "int32")])
            outputs += [grid, places, ops.take(ops.reshape(cells, (-1, self.depth)), flat, axis=0)]
        return outputs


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
        self.short_sides: Sequence[float] | None = (
            _GPU_SIDES if on_gpu else None
        )  # each new shape costs a compilation there
        batch = GPU_BATCH if on_gpu and many_images else 1
        self.parallel_images = 2 * batch - 1  # one batch runs while the next gathers

        with backends.mixed_precision(self.precision != "float32"):
            model = build_model(network.folded())
        self._heads = network.heads
        self._whole, self._likely = _Step(model, None), _Step(model, 5 + network.class_count)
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
        if any(len(each.places) == _CELLS_FETCHED and each.values[:, 4].min() > lowest for each in heads):
            return [
                likely_cells(raw[0], head, lowest)
                for raw, head in zip(self.run(canvas[None]), self._heads, strict=True)
            ]
        kept = [likely_rows(each.values, lowest) for each in heads]
        return [Cells(each.grid, each.places[rows], each.values[rows]) for each, rows in zip(heads, kept, strict=True)]

    def _run_padded(self, canvases: list[Pixels], size: int) -> list[list[Cells]]:
        """Every batch is full size, so that one compilation serves a shape and no result depends on its batch-mates."""
        batch = np.zeros((size, *canvases[0].shape), np.uint8)
        np.stack(canvases, out=batch[: len(canvases)])
        with self._lock:
            outputs: list[Any] = self._likely.predict_on_batch(batch)
        heads = list(zip(outputs[::3], outputs[1::3], outputs[2::3], strict=True))
        return [
            [Cells(tuple(grid[i].tolist()), places[i], values[i].astype(np.float32)) for grid, places, values in heads]
            for i in range(len(canvases))
        ]
