"""Notices when a detector's Keras model has been trained, because the engine runs a copy of the weights."""

from collections.abc import Callable
from threading import Lock
from typing import Any

from yolo3.models.keras.description import all_layers
from yolo3.models.loading import load_network
from yolo3.models.network import Network


class ModelWatch:
    """Reading every weight for each image would be slow, so it reads a few of each layer, and the optimiser's steps."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._watched = [layer.weights[-1] for layer in all_layers(model) if layer.weights]
        self._lock, self._state = Lock(), self._read_state()

    def if_changed(self, use: Callable[[Network], None]) -> None:
        with self._lock:
            if (state := self._read_state()) != self._state:
                use(load_network(self.model))
                self._state = state

    def _read_state(self) -> tuple[int, bytes]:
        from yolo3.models.keras.keras_import import keras

        ops, optimiser = keras.ops, getattr(self.model, "optimizer", None)
        steps = int(optimiser.iterations.numpy()) if optimiser else 0
        samples = [each.value[(0,) * (each.ndim - 1)] for each in self._watched]
        return steps, b"".join(ops.convert_to_numpy(sample).tobytes() for sample in samples)
