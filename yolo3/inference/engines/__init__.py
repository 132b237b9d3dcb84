"""What an engine is, and which one to run."""

import logging
import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, require_choice
from yolo3.inference.decoding import Output
from yolo3.inference.letterbox import Placement, prepare
from yolo3.io.images import LoadedImage, Pixels
from yolo3.models.exported import exported
from yolo3.models.keras.gpus import gpu_models
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles

log = logging.getLogger(__name__)

EngineName = Literal["auto", "keras", "openvino"]
Precision = Literal["auto", "float32"]

_keras_process: int | None = None  # that first ran Keras


class ForkedError(Yolo3Error):
    """Keras's backends cannot start again in a fork, as OpenVINO can."""


class EngineSettings(NamedTuple):
    name: EngineName = "auto"
    precision: Precision = "auto"
    many_images: bool = False
    use_gpu: bool = True


class Engine:
    """Its methods may be called from several threads."""

    name: str
    precision: str
    device = "CPU"
    parallel_images = 1  # how many threads it can keep busy
    batch_size = 1  # how many canvases of one shape it wants at once
    short_sides: Sequence[float] | None = None  # see `letterbox.place`

    def prepare(self, image: LoadedImage, network: Network) -> tuple[Pixels, Placement]:
        return prepare(image, network, self.short_sides)

    def look(self, canvases: Sequence[Pixels], min_scores: Doubles) -> list[Output]:
        """For each canvas, at least all that reaches its class's minimum."""
        raise NotImplementedError

    def run(self, batch: Pixels) -> list[Floats]:
        """From (images, height, width, channels) to each head's (images, rows, columns, outputs)."""
        raise NotImplementedError

    def take_weights(self, network: Network) -> bool:
        """Goes on with other weights for the same layers, if it can."""
        return False


def start_engine(network: Network, settings: EngineSettings) -> Engine:
    name, precision, many_images, use_gpu = settings
    require_choice("engine", name, EngineName)
    require_choice("precision", precision, Precision)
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
    if name == "keras":
        return _start_keras(network, settings)
    if name == "auto" and not graph and use_gpu and gpu_models() and (engine := _try_the_gpu(network, settings)):
        return engine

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


def _start_keras(network: Network, settings: EngineSettings) -> Engine:
    _refuse_keras_in_a_fork()
    from yolo3.inference.engines.keras_engine import KerasEngine

    return KerasEngine(network, settings.precision == "float32", settings.many_images, settings.use_gpu)


def _try_the_gpu(network: Network, settings: EngineSettings) -> Engine | None:
    """A backend may see a GPU that it has no code for, which shows only when the graph runs."""
    _refuse_keras_in_a_fork()
    from yolo3.models.keras.backends import gpu_remedy, has_gpu

    if not has_gpu():
        log.warning("There is a GPU, but Keras cannot use it, so this runs on the CPU. To fix that: %s", gpu_remedy())
        return None
    try:
        engine = _start_keras(network, settings)
        canvas, _ = engine.prepare(LoadedImage.of(np.zeros((3, 4, 3), np.uint8)), network)  # the usual shape
        engine.look([canvas], np.ones(network.class_count))
    except Exception as error:  # each backend has exceptions of its own
        reason = " ".join(str(error).split())[-200:]
        log.warning("The GPU cannot run the model, so this runs on the CPU. %s: %s", type(error).__name__, reason)
        return None
    return engine
