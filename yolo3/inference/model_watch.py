"""Notices when a detector's Keras model has been trained, because the engine runs a copy of the weights."""

from collections.abc import Callable
from threading import Lock
from typing import Any

from yolo3.models.keras.description import all_layers, describe
from yolo3.models.loading import load_network
from yolo3.models.network import Network


class ModelWatch:
    """Reading every weight for each image would be slow, so it watches the heads' biases and the optimiser's steps."""

    def __init__(self, model: Any) -> None:
        from yolo3.models.keras.builder import conv_name

        network, layers = describe(model), {layer.name: layer for layer in all_layers(model)}
        before_heads = [
            max((index for index in network.convolution_indices if index <= output), default=-1)
            for output in network.output_indices
        ]
        self.model = model
        self._watched = [layers[name].weights[-1] for name in map(conv_name, before_heads) if name in layers]
        self._lock, self._state = Lock(), self._read_state()

    def if_changed(self, use: Callable[[Network], None]) -> None:
        with self._lock:
            if (state := self._read_state()) != self._state:
                use(load_network(self.model))
                self._state = state

    def _read_state(self) -> tuple[object, ...]:
        optimiser = getattr(self.model, "optimizer", None)
        steps = int(optimiser.iterations.numpy()) if optimiser else 0
        return steps, *(variable.numpy().tobytes() for variable in self._watched)
