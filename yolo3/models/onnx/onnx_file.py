"""Our ONNX files: raw heads or decoded boxes, in float32 or int8, with the network's description inside."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yolo3.errors import Yolo3Error
from yolo3.io.files import atomic_path
from yolo3.models.hashing import file_sha256, remembered
from yolo3.models.metadata import METADATA_KEY, decode_metadata, encode_metadata
from yolo3.models.network import Network
from yolo3.models.weights import StoredWeights


@dataclass
class OnnxWeights(StoredWeights):
    """Weights that exist only inside a finished graph."""

    quantized: bool


def save_onnx(model: Any, network: Network, path: Path) -> None:
    model.producer_name = "yolo3"
    model.metadata_props.add(
        key=METADATA_KEY, value=encode_metadata(replace(network, stated_weights_id=network.weights_id()))
    )
    model.metadata_props.add(key="names", value=json.dumps(dict(enumerate(network.class_names))))  # as viewers expect
    with atomic_path(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


def read_onnx(path: Path) -> Network:
    # Importing onnx takes as long as all the rest of a start.
    text, quantized = json.loads(remembered(f"onnx {file_sha256(path)}", lambda: json.dumps(_inspect(path)).encode()))
    return replace(decode_metadata(text, path), weights=OnnxWeights(path.absolute(), None, quantized))


def _inspect(path: Path) -> tuple[str, bool]:
    """The file's metadata, and whether it is in int8."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise Yolo3Error(f"{path}: is not an ONNX model, or is cut short") from error
    text = next((entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), None)
    tensors = [*model.graph.initializer, *(each.t for node in model.graph.node for each in node.attribute)]
    if not isinstance(text, str) or any(tensor.external_data for tensor in tensors):
        raise Yolo3Error(f"{path}: was not written by yolo3's export or quantize, so its outputs are unknown")
    return text, any(node.op_type == "DequantizeLinear" for node in model.graph.node)
