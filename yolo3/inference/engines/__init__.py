"""What an engine is, and which one to run."""

import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from typing import Literal, Protocol, get_args

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import Cells
from yolo3.io.images import Pixels
from yolo3.models.exported import exported
from yolo3.models.network import Network
from yolo3.models.weights import Floats

log = logging.getLogger(__name__)

EngineName = Literal["auto", "keras", "openvino"]
Precision = Literal["auto", "float32"]

_keras_process: int | None = None  # that first ran Keras


class ForkedError(Yolo3Error):
    """Keras's backends cannot start again in a fork, as OpenVINO can."""


class Engine(Protocol):
    name: str
    device: str
    precision: str
    parallel_images: int  # how many threads `run` can keep busy
    short_sides: Sequence[float] | None  # see `letterbox.place`

    def run(self, batch: Pixels) -> list[Floats]:
        """From (images, height, width, channels) to each head's (images, rows, columns, outputs). Thread-safe."""

    def cells(self, canvas: Pixels, lowest: float) -> list[Cells]:
        """One image's predictions whose objectness logit may be above `lowest`, for each head. Thread-safe."""


def start_engine(network: Network, name: EngineName, precision: Precision, many_images: bool) -> Engine:
    for option, value, choices in (("engine", name, EngineName), ("precision", precision, Precision)):
        if value not in get_args(choices):
            raise Yolo3Error(f"{option} is {value!r}, but must be one of {', '.join(get_args(choices))}")
    graph = exported(network)
    if graph and not graph.runs_on_openvino:
        from yolo3.inference.engines.graph_engine import GraphEngine

        if name != "auto":
            raise Yolo3Error(f"{network.name}: runs only in the runtime that it was exported for; leave out `engine`")
        if precision == "float32" != graph.recipe.precision:
            raise Yolo3Error(
                f"{network.name}: is in {graph.recipe.precision}, so it cannot run with `precision='float32'`"
            )
        if graph.format == "savedmodel":
            _refuse_keras_in_a_fork()
        return GraphEngine(network, graph)
    if name == "keras" or (name == "auto" and not graph):
        has_gpu = _gpu_is_present()
        if has_gpu or name == "keras":
            _refuse_keras_in_a_fork()
        on_gpu = has_gpu and _keras_can_use_gpu()
        if on_gpu or name == "keras":
            from yolo3.inference.engines.keras_engine import KerasEngine

            return KerasEngine(network, precision == "float32", many_images)

    from yolo3.inference.engines.openvino_engine import OpenVinoEngine

    return OpenVinoEngine(network, precision == "float32", many_images)


def _refuse_keras_in_a_fork() -> None:
    global _keras_process
    _keras_process = _keras_process or os.getpid()
    if _keras_process != os.getpid():
        raise ForkedError(
            "this process was forked after the keras engine started, so that engine would hang here; start the workers"
            ' with multiprocessing.get_context("spawn"), or give `engine="openvino"`'
        )


def _gpu_is_present() -> bool:
    """Asks the driver, because asking TensorFlow would cost every CPU user seconds."""
    tool = shutil.which("nvidia-smi")
    if not tool or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        return subprocess.run([tool, "-L"], capture_output=True, timeout=20).stdout.startswith(b"GPU")
    except (OSError, subprocess.TimeoutExpired):
        return False


def _keras_can_use_gpu() -> bool:
    from yolo3.models.keras.backends import gpu_remedy, has_gpu

    if not has_gpu():
        log.warning("There is a GPU, but Keras cannot use it, so this runs on the CPU. To fix that: %s", gpu_remedy())
    return has_gpu()
