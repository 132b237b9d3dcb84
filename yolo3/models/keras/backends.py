"""What differs between Keras's backends: finding a GPU, setting it up, and telling when it is full."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from yolo3.io.files import cache_folder
from yolo3.models.keras.keras_import import backend_name, keras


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
    if sys.platform == "win32" and backend_name() != "torch":  # the others have no CUDA build for Windows
        return "install a CUDA build of torch and set KERAS_BACKEND=torch, or work in WSL2"
    remedies = {"tensorflow": "in the project's folder, pip install '.[gpu]'", "jax": "pip install 'jax[cuda12]'"}
    return remedies.get(backend_name(), f"install a CUDA build of {backend_name()}")


def keep_compiled_graphs() -> None:
    """On disk, so that only the first run pays for compiling. TensorFlow is told the same before it is imported."""
    if backend_name() == "jax" and not import_module("jax").config.jax_compilation_cache_dir:
        import_module("jax").config.update("jax_compilation_cache_dir", str(cache_folder("xla")))


def forbid_tf32() -> None:
    """Recent GPUs round float32 products to ten bits unless told not to."""
    backend = import_module(backend_name())
    match backend_name():
        case "tensorflow":
            backend.config.experimental.enable_tensor_float_32_execution(False)
        case "jax":
            backend.config.update("jax_default_matmul_precision", "highest")
        case "torch":
            backend.backends.cudnn.allow_tf32 = False


def is_out_of_memory(error: Exception) -> bool:
    """Each backend has an exception of its own for it."""
    text = f"{type(error).__name__} {error}".lower().replace("_", "").replace(" ", "")
    return "resourceexhausted" in text or "outofmemory" in text


@contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """For the layers that are built in this block."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
