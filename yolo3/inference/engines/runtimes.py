"""Loads an exported graph in the runtime that it was made for."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from numpy.typing import NDArray

from yolo3.models.exported import GraphFormat
from yolo3.models.keras.quiet import no_standard_error, quiet_import

Run = Callable[[NDArray[Any]], dict[str, NDArray[Any]]]  # from the input `image` to each output; thread-safe


def _onnx_runtime(path: Path, threads: int) -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda image: dict(zip(names, session.run(names, {"image": image}), strict=True))


def _litert(path: Path, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    with no_standard_error():  # it announces its delegate
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
        interpreter.allocate_tensors()
    runner, lock = interpreter.get_signature_runner(), Lock()

    def run(image: NDArray[Any]) -> dict[str, NDArray[Any]]:
        with lock:
            return runner(image=image)

    return run


def _tensorflow(path: Path, threads: int) -> Run:
    tf = quiet_import("tensorflow")
    from yolo3.inference.engines.savedmodel_safety import require_only_arithmetic

    require_only_arithmetic(path)
    with no_standard_error():  # it reports the GPUs that it did not find
        loaded = tf.saved_model.load(str(path.parent))

    def run(image: NDArray[Any]) -> dict[str, NDArray[Any]]:
        with tf.device("CPU"):
            outputs = loaded.signatures["serving_default"](image=tf.constant(image))
        return {name: values.numpy() for name, values in outputs.items()}

    return run


class Runtime(NamedTuple):
    name: str  # as an engine
    title: str
    module: str
    load: Callable[[Path, int], Run]

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None

    @property
    def how_to_install(self) -> str:
        return f"{self.title} is not installed; in the project's folder, run: pip install '.[deploy]'"


RUNTIMES: dict[GraphFormat, Runtime] = {
    "onnx": Runtime("onnxruntime", "ONNX Runtime", "onnxruntime", _onnx_runtime),
    "litert": Runtime("litert", "LiteRT", "ai_edge_litert", _litert),
    "savedmodel": Runtime("tensorflow", "TensorFlow", "tensorflow", _tensorflow),
}
