"""Keeps a network's metadata inside its Keras model, so that it survives Keras's own load, fit and save.

Plain Keras can load only built-in layers, and the one free text that those keep is a name. So the metadata is
compressed into the name of an `Identity` layer, inside a `Sequential` that hides it from `summary()`.
"""

import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from yolo3.errors import Yolo3Error
from yolo3.models.metadata import MAX_METADATA_BYTES, decode_metadata, encode_metadata
from yolo3.models.network import Network

HOLDER = "yolo3_metadata"
_NAME = re.compile(HOLDER + r"-([\w-]+)", re.ASCII)


def description_layer(network: Network) -> Any:
    from yolo3.models.keras.keras_import import keras

    # Training may change the weights, so the model must not claim that they are the published ones.
    text = encode_metadata(replace(network, official=""))
    packed = urlsafe_b64encode(zlib.compress(text.encode())).decode().rstrip("=")
    return keras.layers.Identity(name=f"{HOLDER}-{packed}", autocast=False)


def find_description(text: str, source: Path | str) -> Network | None:
    """The network, without weights, that a layer's name in this text describes."""
    names = set(_NAME.findall(text))
    if not names:
        return None
    if len(names) > 1:
        raise Yolo3Error(f"{source}: holds several yolo3 models; save the one that you want by itself")
    try:
        unpacked = zlib.decompressobj().decompress(urlsafe_b64decode(names.pop() + "=="), MAX_METADATA_BYTES)
    except (ValueError, zlib.error) as error:
        raise Yolo3Error(f"{source}: its description of the network is damaged") from error
    return decode_metadata(unpacked, source)


def all_layers(model: Any) -> Iterator[Any]:
    """With each nested model replaced by its layers."""
    for layer in model.layers:
        yield from all_layers(layer) if hasattr(layer, "layers") else [layer]


def describe(model: Any) -> Network:
    """The network of a Keras model, without its weights."""
    if isinstance(model, Network):
        return replace(model, weights=())
    if not hasattr(model, "layers"):
        raise Yolo3Error(f"got a {type(model).__name__}; give a keras.Model from yolo3.load_model")
    network = find_description(" ".join(layer.name for layer in all_layers(model)), model.name)
    if network is None:
        raise Yolo3Error(
            f"the Keras model {model.name} does not record its anchors and masks; open its file with yolo3.load_model"
        )
    return replace(network, name=model.name)


def redescribe(model: Any, network: Network) -> None:
    for layer in model.layers:
        if layer.name == HOLDER:
            layer.pop()
            layer.add(description_layer(network))
        elif hasattr(layer, "layers"):
            redescribe(layer, network)
