"""The CPU engine."""

import mmap
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from platform import machine
from queue import LifoQueue
from threading import Lock
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import Output, likely_cells
from yolo3.inference.engines import Engine
from yolo3.inference.engines.graph_cache import load_graph
from yolo3.io.images import Pixels
from yolo3.models.exported import exported
from yolo3.models.heads.head import head_name
from yolo3.models.network import Network
from yolo3.models.onnx.onnx_file import NETWORK_INPUT
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles

_CORES_FOR_AN_IMAGE = 4  # more threads than this spend their time waiting for each other
_CONVERTER = "openvino.tools.ovc"
# The binding sets up its tables of types on first use, and lets go of the GIL while it holds their C++ guard.
# A second thread that enters then deadlocks with the first.
_BINDING = Lock()
if hasattr(os, "register_at_fork"):  # or a fork could inherit it while it is held
    os.register_at_fork(before=_BINDING.acquire, after_in_parent=_BINDING.release, after_in_child=_BINDING.release)


def import_openvino() -> Any:
    """OpenVINO without its model converter, which sends a usage event as it is imported."""
    if "openvino" in sys.modules:
        return sys.modules["openvino"]
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # the import fails, which OpenVINO allows for
    try:
        return import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]


def has_bfloat16() -> bool:
    """Whether the processor computes in it. On Arm, OpenVINO prefers float16, whose accuracy has not been measured."""
    ov = import_openvino()
    return ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16


def _source(node: Any) -> Any:
    """The node that computes this one's input."""
    source = node.input_value(0).get_node()
    return _source(source) if source.get_type_name() == "Identity" else source


class OpenVinoEngine(Engine):
    name = "openvino"

    def __init__(self, network: Network, float32: bool, many_images: bool) -> None:
        ov = import_openvino()
        core = ov.Core()
        ready_made = exported(network)
        bfloat16 = not float32 and has_bfloat16()
        self.precision = "bfloat16" if bfloat16 else "float32"
        if ready_made and ready_made.recipe.precision == "int8":
            if float32:
                raise Yolo3Error(f"{ready_made.path}: is an int8 model, which cannot run with `precision='float32'`")
            self.precision, bfloat16 = "int8", False
        # bfloat16 has too few digits for Winograd's sums, and on Arm OpenVINO brings its own.
        winograd = not bfloat16 and not ready_made and machine().lower() in ("x86_64", "amd64")
        available = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        cores = min(int(os.environ.get("YOLO3_THREADS") or available), available)
        settings: dict[str, Any] = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "ENABLE_CPU_PINNING": False,  # reading and writing share the cores
        }
        if cores < available:
            settings["INFERENCE_NUM_THREADS"] = cores
        if many_images:
            settings["NUM_STREAMS"] = max(min(cores, 2), cores // _CORES_FOR_AN_IMAGE)

        def compile_graph(graph: Any) -> Any:
            if "boxes" in graph.outputs[0].names:  # decoding is shared with the other engines, so stop at the heads
                heads = graph.add_outputs([head_name(number) for number in range(len(network.heads))])
                graph = ov.Model([output.get_node() for output in heads], graph.get_parameters())
            for node in graph.get_ops() if ready_made else ():
                if node.get_output_size() and NETWORK_INPUT in node.output(0).names:  # our canvases need no padding
                    node.output(0).replace(graph.input(0))
            last = [_source(result) for result in graph.get_results()]
            # In an int8 graph, turning the outputs to channels last takes as long as a large convolution.
            self._is_planar = self.precision == "int8" and all(node.get_type_name() == "Transpose" for node in last)
            if self._is_planar:
                graph = ov.Model([node.input_value(0) for node in last], graph.get_parameters())
            steps = ov.preprocess.PrePostProcessor(graph)
            steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
            steps.input().model().set_layout(ov.Layout("NCHW"))
            steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
            return core.compile_model(steps.build(), "CPU", settings)

        # Winograd's many nodes take long to compile too, but that only shows when there is one image.
        keep_compiled = self.precision == "int8" or (winograd and not many_images)
        processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        try:
            self._graph = load_graph(ov, network, winograd)
            self._weights = ov.Tensor(np.frombuffer(self._graph.weights, np.uint8), shared_memory=True)
            with self._graph.compiled_folder(f"{processor} {settings}") if keep_compiled else nullcontext("") as folder:
                settings["CACHE_DIR"] = folder
                model = compile_graph(core.read_model(self._graph.xml, self._weights))
        except RuntimeError as error:
            raise Yolo3Error(
                f"{network.name}: OpenVINO cannot load it: {str(error).strip().splitlines()[-1]}"
            ) from error
        self._heads = network.heads
        self.parallel_images = model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: LifoQueue[Any] = LifoQueue()
        for _ in range(self.parallel_images):
            self._idle.put(model.create_infer_request())
        if winograd and isinstance(self._graph.weights, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            # The compiled cache and the first run each bring their own copy of the weights, so the file's can go.
            if many_images and network.takes_any_size:
                self.run(np.zeros((1, 2 * network.stride, 2 * network.stride, network.channels), np.uint8))
            self._graph.weights.madvise(mmap.MADV_DONTNEED)

    def run(self, batch: Pixels) -> list[Floats]:
        images = []
        for canvas in batch:
            with self._outputs(canvas) as outputs:
                images.append([raw.copy() for raw in outputs])
        return [np.stack(head) for head in zip(*images, strict=True)]

    def look(self, canvases: Sequence[Pixels], min_scores: Doubles) -> list[Output]:
        likely: list[Output] = []
        for canvas in canvases:
            with self._outputs(canvas) as outputs:
                likely.append(likely_cells(outputs, self._heads, canvas, min_scores))
        return likely

    @contextmanager
    def _outputs(self, canvas: Pixels) -> Iterator[list[Floats]]:
        """Views of the request's own memory, which are good until the block ends."""
        request = self._idle.get()
        try:
            with _BINDING:
                request.start_async(canvas[None], share_inputs=True)
            request.wait()
            with _BINDING:
                outputs = [tensor.data[0] for tensor in request.output_tensors]
            yield [each.transpose(1, 2, 0) for each in outputs] if self._is_planar else outputs
        finally:
            self._idle.put(request)
