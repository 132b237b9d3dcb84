"""The Keras model of a `Network`, made of built-in layers only so that plain Keras can load it.

Each Keras layer's name ends in the number of the cfg section that it belongs to.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.models.heads.detection import Detection
from yolo3.models.heads.head import Head, Tensor, head_name
from yolo3.models.keras import moves
from yolo3.models.keras.description import HOLDER, description_layer
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weighted import weighted_layer
from yolo3.models.layers.joining import Route, Sam, ScaleChannels, Shortcut
from yolo3.models.layers.layer import LEAKY_SLOPE, Activation
from yolo3.models.layers.spatial import AvgPool, Crop, Dropout, MaxPool, Reorg3d, Upsample
from yolo3.models.layers.weighted import Connected, Convolutional, Local, WeightedLayer
from yolo3.models.network import Network
from yolo3.models.weights import LayerWeights

kl = keras.layers
_KERAS_ACTIVATIONS = {"logistic": "sigmoid", "swish": "silu"}


@contextmanager
def _channels_last() -> Iterator[None]:
    """Whatever the user's keras.json says."""
    before = keras.config.image_data_format()
    keras.config.set_image_data_format("channels_last")
    try:
        yield
    finally:
        keras.config.set_image_data_format(before)


@_channels_last()
def build_model(network: Network) -> keras.Model:
    """RGB in 0..1, channels last, to one raw output for each head. It has the network's weights, if any."""
    size = network.size if network.has_fixed_size else (None, None)
    image = keras.Input((*size, network.channels), name="image")
    tensor = keras.Sequential([description_layer(network)], name=HOLDER)(image)
    outputs: list[Tensor] = []
    heads: list[Tensor] = []
    weights = iter(network.weights) if network.weights != () else repeat(None)
    for index, (layer, before) in enumerate(zip(network.graph_layers, network.input_shapes, strict=True)):
        name = f"{layer.kind()}_{index}"
        match layer:
            case Convolutional() | Connected() | Local():
                place = WeightedLayer(index, layer, before)
                tensor = weighted_layer(tensor, place, _next_weights(weights, index), network.epsilon)
            case Shortcut():
                tensor = kl.Add(name=name)([tensor, moves.channels(outputs[layer.source], 0, before.channels, name)])
            case ScaleChannels() | Sam():
                tensor = kl.Multiply(name=name)([outputs[layer.source], tensor])
            case Route():
                tensor = moves.route([outputs[source] for source in layer.sources], layer, name)
            case MaxPool():
                tensor = moves.max_pool(tensor, layer, name)
            case AvgPool():
                tensor = kl.GlobalAveragePooling2D(keepdims=True, name=name)(tensor)
            case Upsample():
                tensor = kl.UpSampling2D(layer.stride, name=name)(tensor)
            case Reorg3d():
                tensor = moves.reorganise(tensor, layer, before, name)
            case Crop():
                tensor = moves.crop(tensor, layer, before, name)
            case Dropout():
                tensor = kl.Dropout(layer.probability, name=name)(tensor)
            case Head():  # in float32 even under mixed precision, as decoding and the loss need
                raw = moves.as_cells(tensor, layer, name) if isinstance(layer, Detection) else tensor
                heads.append(kl.Identity(name=head_name(len(heads)), dtype="float32")(raw))
            case _:
                raise Yolo3Error(f"layer {index}: [{layer.kind()}] cannot be built in Keras")
        tensor = _activate(tensor, getattr(layer, "activation", "linear"), index)
        outputs.append(tensor)
    return keras.Model(image, heads, name="yolo")


def _next_weights(weights: Iterator[LayerWeights | None], index: int) -> LayerWeights | None:
    try:
        return next(weights)
    except StopIteration:
        raise Yolo3Error(f"the network's weights end before layer {index}") from None


def save_model(model: keras.Model, path: Path) -> None:
    advice = logging.getLogger("absl")  # Keras warns against every .h5 file, but the user asked for one
    was_disabled, advice.disabled = advice.disabled, True
    try:
        model.save(path)
    finally:
        advice.disabled = was_disabled


def _activate(tensor: Tensor, activation: Activation, index: int) -> Tensor:
    name = f"{activation}_{index}"
    if activation == "linear":
        return tensor
    if activation == "leaky":
        return kl.LeakyReLU(negative_slope=LEAKY_SLOPE, name=name)(tensor)
    return kl.Activation(_KERAS_ACTIVATIONS.get(activation, activation), name=name)(tensor)
