"""What our Keras and ONNX files record besides the weights."""

from functools import reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from yolo3.errors import Yolo3Error
from yolo3.models.heads.head import Resize
from yolo3.models.layers.layer import Layer, LayerError, Positive
from yolo3.models.network import Network
from yolo3.models.registry import LAYER_TYPES

METADATA_KEY = "yolo3.json"
MODEL_VERSION = 1
MAX_METADATA_BYTES = 1 << 28

if TYPE_CHECKING:
    _AnyLayer = Layer
else:
    _AnyLayer = reduce(or_, LAYER_TYPES)


class _Versioned(Struct):
    version: int


class _Metadata(_Versioned):
    layers: tuple[_AnyLayer, ...]
    size: tuple[Positive, Positive]
    resize: Resize
    channels: Literal[1, 3]
    epsilon: Annotated[float, Meta(ge=0)]
    class_names: tuple[str, ...]
    official: str
    trained_on: frozenset[str] = frozenset()
    stated_weights_id: str = ""


_FIELDS = _Metadata.__struct_fields__[1:]


def encode_metadata(network: Network) -> str:
    metadata = _Metadata(MODEL_VERSION, *(getattr(network, name) for name in _FIELDS))
    # A set's order differs from run to run.
    return msgspec.json.encode(msgspec.structs.replace(metadata, trained_on=sorted(network.trained_on))).decode()


def decode_metadata(text: str | bytes, path: Path | str) -> Network:
    """The network, without its weights."""
    try:
        if msgspec.json.decode(text, type=_Versioned).version > MODEL_VERSION:
            raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to read it")
        metadata = msgspec.json.decode(text, type=_Metadata)
        network = Network(**{name: getattr(metadata, name) for name in _FIELDS})
        network.check()
    except (ValueError, TypeError, RecursionError) as error:
        where = f"layer {error.index} " if isinstance(error, LayerError) else ""
        raise Yolo3Error(f"{path}: its description of the network is damaged: {where}{error}") from error
    return network
