"""Spreads training over the GPUs, through the backend's own means."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any, TypeVar

from yolo3.models.keras.backends import has_gpu
from yolo3.models.keras.keras_import import backend_name, keras

T = TypeVar("T")


def tune_for_the_cpu() -> None:
    # Operations that run side by side are slower, because they compete for the processor's cache.
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    if backend_name() == "tensorflow":  # this pass fails on a leaky activation's gradient, and prints an error
        import_module("tensorflow").config.optimizer.set_experimental_options({"remapping": False})


def gpus() -> list[str]:
    if not has_gpu():
        return []
    if backend_name() == "tensorflow":
        return [device.name for device in import_module("tensorflow").config.list_logical_devices("GPU")]
    return list(keras.distribution.list_devices("gpu")) if backend_name() == "jax" else ["cuda"]


def distribution(devices: list[str]) -> Callable[[], AbstractContextManager[object]]:
    """A scope in which models are built and fitted to share each batch among the devices."""
    if len(devices) < 2:
        return nullcontext
    if backend_name() == "tensorflow":
        return import_module("tensorflow").distribute.MirroredStrategy(devices).scope
    return keras.distribution.DataParallel(devices=devices).scope


def undistributed(function: Callable[[], T]) -> T:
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
