"""Our ONNX files, with the network's description inside."""

import json
from pathlib import Path
from typing import Any

import msgspec

from yolo3.errors import Yolo3Error
from yolo3.models.exported import RECIPE_KEY, Recipe, from_records, records
from yolo3.models.hashing import file_sha256, remembered
from yolo3.models.network import Network

NETWORK_INPUT = "network_input"  # in a graph that pads or resizes its image first


def encode_onnx(model: Any, network: Network, recipe: Recipe) -> bytes:
    model.producer_name = "yolo3"
    names = json.dumps(dict(enumerate(network.class_names)))  # as viewers expect
    for key, value in (records(network, recipe) | {"names": names}).items():
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


def read_onnx(path: Path) -> Network:
    # Importing onnx takes as long as all the rest of a start.
    texts = remembered(f"onnx records {file_sha256(path)}", lambda: json.dumps(_records_in(path)).encode())
    return from_records(json.loads(texts), path, "onnx")


def _records_in(path: Path) -> dict[str, str]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise Yolo3Error(f"{path}: is not an ONNX model, or is cut short") from error
    if _refers_to_other_files(model.graph):
        return {}
    # Version 0.1.0 wrote no recipe.
    is_quantized = any(node.op_type == "DequantizeLinear" for node in model.graph.node)
    is_decoded = any(output.name == "boxes" for output in model.graph.output)
    recipe = Recipe(decode=is_decoded, precision="int8" if is_quantized else "float32")
    texts = {entry.key: entry.value for entry in model.metadata_props if isinstance(entry.value, str)}
    return {RECIPE_KEY: msgspec.json.encode(recipe).decode()} | texts


def _refers_to_other_files(graph: Any) -> bool:
    attributes = [each for node in graph.node for each in node.attribute]
    tensors = [*graph.initializer, *(each.t for each in attributes)]
    subgraphs = [each.g for each in attributes if each.HasField("g")]
    return any(tensor.external_data for tensor in tensors) or any(map(_refers_to_other_files, subgraphs))
