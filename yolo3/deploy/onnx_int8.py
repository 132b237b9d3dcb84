"""int8 ONNX graphs, calibrated on the user's images with NNCF."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.inference.engines.openvino_engine import import_openvino
from yolo3.io.images import Pixels
from yolo3.models.weights import Floats


def quantize_onnx(model: Any, canvases: Sequence[Pixels]) -> Any:
    os.environ.update(NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")  # each of the two would report its use
    import_openvino()
    try:
        import nncf
        import onnxruntime  # noqa: F401 (NNCF needs it, but does not say so)
    except ImportError as error:
        raise Yolo3Error("quantize needs NNCF; in the project's folder, run: pip install '.[int8]'") from error

    def as_input(canvas: Pixels) -> dict[str, Floats]:
        return {"image": np.asarray(canvas.transpose(2, 0, 1)[None] / 255, np.float32)}

    logging.getLogger("nncf").setLevel(logging.ERROR)  # its own set_log_level also changes handlers that it did not add
    with redirect_stdout(sys.stderr):  # its progress bars
        model = nncf.quantize(
            model,
            nncf.Dataset(canvases, as_input),
            preset=nncf.QuantizationPreset.MIXED,  # leaky activations are far from symmetric
            subset_size=len(canvases),
            # Without VNNI, a processor's 16-bit sums overflow unless the weights keep to seven bits.
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
    _make_activations_unsigned(model)
    return model


def _make_activations_unsigned(model: Any) -> None:
    """The same numbers, shifted by 128. With AVX2, OpenVINO gets signed ones with a zero point wrong."""
    from onnx import TensorProto, numpy_helper

    zero_points = {node.input[2] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for tensor in model.graph.initializer:
        if tensor.name in zero_points and tensor.data_type == TensorProto.INT8:
            shifted = np.asarray(numpy_helper.to_array(tensor).astype(int) + 128, np.uint8)
            tensor.CopyFrom(numpy_helper.from_array(shifted, tensor.name))
    del model.graph.value_info[:]  # it records the old types
