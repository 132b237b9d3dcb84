"""The reference engine, and the one for GPUs. It runs on any Keras backend."""

from importlib import import_module
from threading import Lock

import numpy as np

from yolo3.images import Pixels
from yolo3.network.description import Floats, Network
from yolo3.network.keras_import import backend_name
from yolo3.network.keras_model import build_model


def has_gpu() -> bool:
    backend = import_module(backend_name())
    match backend_name():
        case "tensorflow":
            return bool(backend.config.list_physical_devices("GPU"))
        case "jax":
            return backend.default_backend() == "gpu"
        case "torch":
            return backend.cuda.is_available()
    return False


def gpu_remedy() -> str:
    remedies = {"tensorflow": "pip install 'tensorflow[and-cuda]'", "jax": "pip install 'jax[cuda12]'"}
    return remedies.get(backend_name(), f"install a CUDA build of {backend_name()}")


def _forbid_tf32() -> None:
    """Recent GPUs round float32 products to ten bits unless told not to."""
    backend = import_module(backend_name())
    match backend_name():
        case "tensorflow":
            backend.config.experimental.enable_tensor_float_32_execution(False)
        case "jax":
            backend.config.update("jax_default_matmul_precision", "highest")
        case "torch":
            backend.backends.cudnn.allow_tf32 = False


class KerasEngine:
    name = "keras"
    precision = "float32"
    parallel_images = 1

    def __init__(self, network: Network) -> None:
        self.device = "GPU" if has_gpu() else "CPU"
        if has_gpu():
            _forbid_tf32()
        self._model = build_model(network)
        self._lock = Lock()

    def run(self, batch: Pixels) -> list[Floats]:
        scaled = batch.astype(np.float32) / 255
        with self._lock:
            outputs = self._model.predict_on_batch(scaled)
        return list(outputs) if isinstance(outputs, list | tuple) else [outputs]
