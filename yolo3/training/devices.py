"""Where training runs, and in which precision. Several GPUs share each batch through the backend's own means."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.engines import Precision
from yolo3.inference.engines.openvino_engine import has_bfloat16
from yolo3.models.keras.backends import dtype_policy, has_gpu
from yolo3.models.keras.builder import build_model
from yolo3.models.keras.keras_import import backend_name, keras
from yolo3.models.keras.weights import keras_name
from yolo3.models.network import Network


class Devices:
    """All the GPUs, or else the CPU. Models are made, compiled and fitted inside its `scope()`."""

    def __init__(self, precision: Precision = "auto") -> None:
        self._gpus = gpus()
        self.count, self.scope = max(1, len(self._gpus)), _distribution(self._gpus)
        self._is_tensorflow_cpu = not self._gpus and backend_name() == "tensorflow"
        self._policy = "float32"
        if precision == "auto" and self._gpus:
            self._policy = "mixed_float16"
        elif precision == "auto" and self._is_tensorflow_cpu and _has_bfloat16_kernels():
            self._policy = "mixed_bfloat16"
        if self._is_tensorflow_cpu:
            _tune_tensorflow()

    def __str__(self) -> str:
        where = counted(self.count, "GPU") if self._gpus else "the CPU"
        return f"{where} in {self._policy.replace('_', ' ')}"

    def build(self, network: Network) -> keras.Model:
        with self.scope(), dtype_policy(self._policy):
            model = build_model(network)
        names = {layer.name for layer in model.layers}
        if unread := [number for number, layer, _ in network.weighted_layers if keras_name(number, layer) not in names]:
            raise Yolo3Error(f"{network.name}: layer {unread[0]} leads to no head, so it cannot be trained; remove it")
        if self._is_tensorflow_cpu:
            from yolo3.training.fused import fuse

            fuse(model)
        return model

    def compile(self, model: keras.Model, make_optimiser: Callable[[], Any], loss: Any) -> None:
        with self.scope():
            optimiser = make_optimiser()
            model.compile(LossScaler(optimiser) if self._policy == "mixed_float16" else optimiser, loss)
            model.optimizer.build(model.trainable_variables)


def _has_bfloat16_kernels() -> bool:
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" and has_bfloat16()


def _tune_tensorflow() -> None:
    # Operations that run side by side are slower, because they compete for the processor's cache.
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    # This pass fails on a leaky activation's gradient, and prints an error.
    import_module("tensorflow").config.optimizer.set_experimental_options({"remapping": False})


def gpus() -> list[str]:
    if not has_gpu():
        return []
    if backend_name() == "tensorflow":
        return [device.name for device in import_module("tensorflow").config.list_logical_devices("GPU")]
    return list(keras.distribution.list_devices("gpu")) if backend_name() == "jax" else ["cuda"]


def _distribution(devices: list[str]) -> Callable[[], AbstractContextManager[object]]:
    """A scope in which models are built and fitted to share each batch among the devices."""
    if len(devices) < 2:
        return nullcontext
    if backend_name() == "tensorflow":
        return import_module("tensorflow").distribute.MirroredStrategy(devices).scope
    return keras.distribution.DataParallel(devices=devices).scope


def undistributed[T](function: Callable[[], T]) -> T:
    """Calls `function` outside any such scope. Scopes belong to a thread, and cannot be left halfway."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


class LossScaler(keras.optimizers.LossScaleOptimizer):  # type: ignore[misc]
    """On TensorFlow, Keras checks only the first device's gradients, and misses an overflow on another."""

    def check_finite(self, grads: Any) -> Any:
        finite = super().check_finite(grads)
        if backend_name() != "tensorflow":
            return finite
        replicas = import_module("tensorflow").distribute.get_replica_context()
        return replicas.all_reduce("SUM", 1 - keras.ops.cast(finite, "float32")) < 1
