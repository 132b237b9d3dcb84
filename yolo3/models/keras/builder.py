"""The Keras model of a `Network`, made of built-in layers only so that plain Keras can load it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

from yolo3.errors import Yolo3Error
from yolo3.models.keras.keras_import import keras
from yolo3.models.layers import (
    LEAKY_SLOPE,
    Activation,
    Convolutional,
    Dropout,
    MaxPool,
    Route,
    Shortcut,
    Upsample,
    Yolo,
)
from yolo3.models.network import ConvWeights, Network

kl = keras.layers
Tensor = Any
_KERAS_ACTIVATIONS = {"logistic": "sigmoid", "swish": "silu"}


# Takes the padded input, the layer, its number, "same" or "valid", and its weights. Gives the result before activation.
Convolve = Callable[[Tensor, Convolutional, int, str, ConvWeights | None], Tensor]


def build_model(network: Network, convolve: Convolve | None = None) -> keras.Model:
    """RGB in 0..1, channels last, any size, to one raw output for each head. It has the network's weights, if any."""
    convolve = convolve or partial(_builtin_convolution, epsilon=network.epsilon)
    tensor = image = keras.Input((None, None, network.channels), name="image")
    outputs: list[Tensor] = []
    heads = []
    weights = iter(network.weights) if network.weights != () else repeat(None)
    for index, layer in enumerate(network.layers):
        match layer:
            case Convolutional():
                same = layer.stride == 1 and 2 * layer.padding == layer.size - 1
                if layer.padding and not same:  # with a stride, Keras's "same" would pad other sides than Darknet
                    tensor = kl.ZeroPadding2D(layer.padding)(tensor)
                tensor = convolve(tensor, layer, index, "same" if same else "valid", _next_weights(weights, index))
                tensor = _activate(tensor, layer.activation)
            case Shortcut():
                other = _channels(outputs[layer.source], 0, tensor.shape[-1])
                tensor = _activate(kl.Add()([tensor, other]), layer.activation)
            case Route():
                parts = [_group(outputs[source], layer) for source in layer.sources]
                tensor = kl.Concatenate()(parts) if len(parts) > 1 else parts[0]
            case MaxPool():
                tensor = _max_pool(tensor, layer)
            case Upsample():
                tensor = kl.UpSampling2D(layer.stride)(tensor)
            case Dropout():
                tensor = kl.Dropout(layer.probability)(tensor)
            case Yolo():
                heads.append(tensor)
        outputs.append(tensor)
    return keras.Model(image, heads, name="yolo")


def _next_weights(weights: Iterator[ConvWeights | None], index: int) -> ConvWeights | None:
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


def _builtin_convolution(
    tensor: Tensor, layer: Convolutional, index: int, padding: str, weights: ConvWeights | None, epsilon: float
) -> Tensor:
    inputs = tensor.shape[-1]
    shared = {
        "kernel_size": layer.size,
        "strides": layer.stride,
        "padding": padding,
        "use_bias": not layer.batch_normalize,
        "name": f"conv_{index}",
    }
    if 1 < layer.groups == inputs:
        conv = kl.DepthwiseConv2D(depth_multiplier=layer.filters // inputs, **shared)
    else:
        conv = kl.Conv2D(layer.filters, groups=layer.groups, **shared)
    tensor = conv(tensor)
    if weights:
        kernel = weights.kernel.transpose(2, 3, 1, 0).reshape(conv.kernel.shape)
        conv.set_weights([kernel] if weights.norm else [kernel, weights.bias])
    if layer.batch_normalize:
        norm = kl.BatchNormalization(epsilon=epsilon, name=f"norm_{index}")
        tensor = norm(tensor)
        if weights and weights.norm:
            norm.set_weights([weights.norm.gamma, weights.bias, weights.norm.mean, weights.norm.variance])
    return tensor


def _activate(tensor: Tensor, activation: Activation) -> Tensor:
    if activation == "linear":
        return tensor
    if activation == "leaky":
        return kl.LeakyReLU(negative_slope=LEAKY_SLOPE)(tensor)
    return kl.Activation(_KERAS_ACTIVATIONS.get(activation, activation))(tensor)


def _group(tensor: Tensor, route: Route) -> Tensor:
    width = tensor.shape[-1] // route.groups
    return _channels(tensor, route.group_id * width, width)


def _channels(tensor: Tensor, start: int, count: int) -> Tensor:
    """`count` channels from `start`, with zeros where there are too few.

    A slice would not load again from `.h5`, so the channels take the place of the rows and are cropped there.
    """
    surplus = tensor.shape[-1] - start - count
    if not start and not surplus:
        return tensor
    fit = kl.Cropping2D(((start, surplus), (0, 0))) if surplus >= 0 else kl.ZeroPadding2D(((0, -surplus), (0, 0)))
    return kl.Permute((2, 3, 1))(fit(kl.Permute((3, 1, 2))(tensor)))


def _max_pool(tensor: Tensor, layer: MaxPool) -> Tensor:
    if layer.padding == layer.size - 1 and (layer.stride == 1 or layer.size <= 2):
        return kl.MaxPooling2D(layer.size, layer.stride, padding="same")(tensor)
    # Elsewhere Keras's windows start at other pixels than Darknet's: pool at every pixel, then pick Darknet's.
    before = (layer.size - 1) // 2 - layer.padding // 2
    margins = (before, layer.size - 1 - layer.padding - before)
    dense = kl.MaxPooling2D(layer.size, 1, padding="same")(tensor)
    return kl.MaxPooling2D(1, layer.stride)(kl.Cropping2D((margins, margins))(dense))
