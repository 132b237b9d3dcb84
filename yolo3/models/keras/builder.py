"""The Keras model of a `Network`, made of built-in layers only so that plain Keras can load it.

Each Keras layer's name ends in the number of the cfg section that it belongs to.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.models.heads import Tensor, Yolo, head_name
from yolo3.models.keras.description import HOLDER, description_layer
from yolo3.models.keras.keras_import import keras
from yolo3.models.layers.joining import Route, Shortcut
from yolo3.models.layers.layer import LEAKY_SLOPE, Activation
from yolo3.models.layers.spatial import Dropout, MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network
from yolo3.models.weights import LayerWeights

kl = keras.layers
_KERAS_ACTIVATIONS = {"logistic": "sigmoid", "swish": "silu"}
_MOMENTUM = 0.95  # with Keras's 0.99, the statistics lag behind for the whole of a short fine-tuning run


def conv_name(index: int) -> str:
    return f"conv_{index}"


def norm_name(index: int) -> str:
    return f"norm_{index}"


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
    """RGB in 0..1, channels last, any size, to one raw output for each head. It has the network's weights, if any."""
    image = keras.Input((None, None, network.channels), name="image")
    tensor = keras.Sequential([description_layer(network)], name=HOLDER)(image)
    outputs: list[Tensor] = []
    heads: list[Tensor] = []
    weights = iter(network.weights) if network.weights != () else repeat(None)
    for index, layer in enumerate(network.layers):
        name = f"{layer.kind()}_{index}"
        match layer:
            case Convolutional():
                tensor = _convolve(tensor, layer, index, _next_weights(weights, index), network.epsilon)
                tensor = _activate(tensor, layer.activation, index)
            case Shortcut():
                other = _channels(outputs[layer.source], 0, tensor.shape[-1], name)
                tensor = _activate(kl.Add(name=name)([tensor, other]), layer.activation, index)
            case Route():
                tensor = _route([outputs[source] for source in layer.sources], layer, name)
            case MaxPool():
                tensor = _max_pool(tensor, layer, name)
            case Upsample():
                tensor = kl.UpSampling2D(layer.stride, name=name)(tensor)
            case Dropout():
                tensor = kl.Dropout(layer.probability, name=name)(tensor)
            case Yolo():  # in float32 even under mixed precision, as decoding and the loss need
                heads.append(kl.Identity(name=head_name(len(heads)), dtype="float32")(tensor))
            case _:
                raise Yolo3Error(f"layer {index}: [{layer.kind()}] cannot be built in Keras")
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


def _convolve(tensor: Tensor, layer: Convolutional, index: int, weights: LayerWeights | None, epsilon: float) -> Tensor:
    """With its batch norm, but without its activation."""
    is_same = layer.stride == 1 and 2 * layer.padding == layer.size - 1
    if layer.padding and not is_same:  # with a stride, Keras's "same" would pad other sides than Darknet
        tensor = kl.ZeroPadding2D(layer.padding, name=f"pad_{index}")(tensor)
    inputs = tensor.shape[-1]
    shared = {
        "kernel_size": layer.size,
        "strides": layer.stride,
        "padding": "same" if is_same else "valid",
        "use_bias": not layer.batch_normalize,
        "name": conv_name(index),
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
        norm = kl.BatchNormalization(momentum=_MOMENTUM, epsilon=epsilon, name=norm_name(index))
        tensor = norm(tensor)
        if weights and weights.norm:
            norm.set_weights([weights.norm.gamma, weights.bias, weights.norm.mean, weights.norm.variance])
    return tensor


def _activate(tensor: Tensor, activation: Activation, index: int) -> Tensor:
    name = f"{activation}_{index}"
    if activation == "linear":
        return tensor
    if activation == "leaky":
        return kl.LeakyReLU(negative_slope=LEAKY_SLOPE, name=name)(tensor)
    return kl.Activation(_KERAS_ACTIVATIONS.get(activation, activation), name=name)(tensor)


def _route(sources: list[Tensor], route: Route, name: str) -> Tensor:
    parts = []
    for number, tensor in enumerate(sources):
        width = tensor.shape[-1] // route.groups
        parts.append(_channels(tensor, route.group_id * width, width, f"part{number}_{name}"))
    return kl.Concatenate(name=name)(parts) if len(parts) > 1 else kl.Identity(name=name)(parts[0])


def _channels(tensor: Tensor, start: int, count: int, name: str) -> Tensor:
    """`count` channels from `start`, with zeros where there are too few.

    A slice would not load again from `.h5`, so the channels take the place of the rows and are cropped there.
    """
    surplus = tensor.shape[-1] - start - count
    if not start and not surplus:
        return tensor
    tensor = kl.Permute((3, 1, 2), name=f"turn_{name}")(tensor)
    if surplus >= 0:
        tensor = kl.Cropping2D(((start, surplus), (0, 0)), name=f"crop_{name}")(tensor)
    else:
        tensor = kl.ZeroPadding2D(((0, -surplus), (0, 0)), name=f"pad_{name}")(tensor)
    return kl.Permute((2, 3, 1), name=f"turn_back_{name}")(tensor)


def _max_pool(tensor: Tensor, layer: MaxPool, name: str) -> Tensor:
    if layer.padding == layer.size - 1 and (layer.stride == 1 or layer.size <= 2):
        return kl.MaxPooling2D(layer.size, layer.stride, padding="same", name=name)(tensor)
    # Elsewhere Keras's windows start at other pixels than Darknet's: pool at every pixel, then pick Darknet's.
    before = (layer.size - 1) // 2 - layer.padding // 2
    margins = (before, layer.size - 1 - layer.padding - before)
    tensor = kl.MaxPooling2D(layer.size, 1, padding="same", name=f"dense_{name}")(tensor)
    tensor = kl.Cropping2D((margins, margins), name=f"crop_{name}")(tensor)
    return kl.MaxPooling2D(1, layer.stride, name=name)(tensor)
