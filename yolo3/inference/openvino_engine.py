"""The CPU engine."""

import sys
from importlib import import_module
from pathlib import Path
from platform import machine
from queue import LifoQueue
from typing import Any

import numpy as np

from yolo3.images import Pixels
from yolo3.inference.onnx_cache import load_graph
from yolo3.network.description import Floats, Network

_CORES_FOR_AN_IMAGE = 4  # more threads than this spend their time waiting for each other
_CONVERTER = "openvino.tools.ovc"


def import_openvino() -> Any:
    """OpenVINO without its model converter, which sends a usage event as it is imported."""
    if "openvino" in sys.modules:
        return sys.modules["openvino"]
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # the import fails, which OpenVINO allows for
    try:
        return import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]


class OpenVinoEngine:
    name = "openvino"
    device = "CPU"

    def __init__(self, network: Network, float32: bool, many_images: bool) -> None:
        ov = import_openvino()
        core = ov.Core()
        # On Arm the default would be float16, whose cost in accuracy has not been measured.
        bfloat16 = not float32 and core.get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16
        self.precision = "bfloat16" if bfloat16 else "float32"
        # bfloat16 has too few digits for Winograd's sums, and on Arm OpenVINO brings its own.
        winograd = not bfloat16 and machine().lower() in ("x86_64", "amd64")
        settings: dict[str, Any] = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "ENABLE_CPU_PINNING": False,  # reading and writing share the cores
        }
        if many_images:
            cores = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
            settings["NUM_STREAMS"] = max(min(cores, 2), cores // _CORES_FOR_AN_IMAGE)

        def compile_graph(path: Path) -> Any:
            steps = ov.preprocess.PrePostProcessor(core.read_model(path))
            steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
            steps.input().model().set_layout(ov.Layout("NCHW"))
            steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
            return core.compile_model(steps.build(), "CPU", settings)

        model = load_graph(network, winograd, compile_graph)
        self.parallel_images: int = model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: LifoQueue[Any] = LifoQueue()
        for _ in range(self.parallel_images):
            self._idle.put(model.create_infer_request())

    def run(self, batch: Pixels) -> list[Floats]:
        if len(batch) > 1:
            return [np.concatenate(head) for head in zip(*(self.run(image[None]) for image in batch), strict=True)]
        request = self._idle.get()
        try:
            request.start_async(batch, share_inputs=True)
            request.wait()
            return [tensor.data.copy() for tensor in request.output_tensors]
        finally:
            self._idle.put(request)
