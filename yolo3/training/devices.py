"""Spreads training over the GPUs, through the backend's own means."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from yolo3.network.keras_import import backend_name, keras


def one_operation_at_a_time() -> None:
    """On a CPU, operations that run side by side only push each other out of the cache."""
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")


def gpus() -> list[str]:
    from yolo3.inference.keras_engine import has_gpu

    if not has_gpu():
        return []
    if backend_name() == "tensorflow":
        return [device.name for device in import_module("tensorflow").config.list_logical_devices("GPU")]
    return list(keras.distribution.list_devices("gpu")) if backend_name() == "jax" else ["cuda"]


@contextmanager
def distributed(devices: list[str]) -> Iterator[None]:
    """Models that are built and fitted in this block share each batch among the devices."""
    if len(devices) < 2:
        yield
    elif backend_name() == "tensorflow":
        with import_module("tensorflow").distribute.MirroredStrategy(devices).scope():
            yield
    else:
        with keras.distribution.DataParallel(devices=devices).scope():
            yield


@contextmanager
def mixed_precision(enabled: bool) -> Iterator[None]:
    """For the layers that are built in this block. Keras scales the loss by itself."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16" if enabled else "float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
