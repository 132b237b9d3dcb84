"""The Keras layers for a convolutional, connected or local layer."""

import numpy as np

from yolo3.models.heads.head import Tensor
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.moves import patches
from yolo3.models.keras.weights import assign_layer, keras_name, norm_name
from yolo3.models.layers.weighted import Connected, Convolutional, Local, WeightedLayer
from yolo3.models.weights import LayerWeights

kl = keras.layers
_MOMENTUM = 0.95  # with Keras's 0.99, the statistics lag behind for the whole of a short fine-tuning run


def weighted_layer(tensor: Tensor, place: WeightedLayer, weights: LayerWeights | None, epsilon: float) -> Tensor:
    """With its batch norm, but without its activation."""
    number, layer, before = place
    name, after = keras_name(number, layer), layer.output_shape(before, ())
    match layer:
        case Convolutional():
            tensor, holder = _convolution(tensor, layer, number, name)
        case Connected():
            tensor = kl.Flatten(name=f"flat_{number}")(kl.Permute((3, 1, 2), name=f"turn_{number}")(tensor))
            holder = kl.Dense(layer.output, use_bias=not layer.batch_normalize, name=name)
        case Local():
            tensor = kl.ZeroPadding2D(layer.pad, name=f"pad_{number}")(tensor)
            tensor = patches(tensor, layer.size, layer.stride, f"patches_{number}")
            locations = after.height * after.width
            tensor = kl.Reshape((locations, -1), name=f"flat_{number}")(tensor)
            holder = kl.EinsumDense("bli,lif->blf", (locations, layer.filters), bias_axes="lf", name=name)
    tensor = _call(holder, tensor, weights)
    if not isinstance(layer, Convolutional):
        tensor = kl.Reshape((after.height, after.width, after.channels), name=f"grid_{number}")(tensor)
    norm = None
    if layer.batch_normalize:
        norm = kl.BatchNormalization(momentum=_MOMENTUM, epsilon=epsilon, name=norm_name(number))
        tensor = _call(norm, tensor, weights)
    if weights:
        assign_layer(holder, norm, weights)
    return tensor


def _call(layer: keras.Layer, tensor: Tensor, weights: LayerWeights | None) -> Tensor:
    """A layer that will get `weights` starts from NumPy's zeros. JAX would compile its initialisers for each shape."""
    initialisers = {name: each for name, each in vars(layer).items() if weights and name.endswith("_initializer")}
    vars(layer).update(dict.fromkeys(initialisers, np.zeros))
    tensor = layer(tensor)
    vars(layer).update(initialisers)
    return tensor


def _convolution(tensor: Tensor, layer: Convolutional, number: int, name: str) -> tuple[Tensor, keras.Layer]:
    """The padded input, and the layer to call on it."""
    is_same = layer.stride == 1 and 2 * layer.padding == layer.size - 1
    if layer.padding and not is_same:  # with a stride, Keras's "same" would pad other sides than Darknet
        tensor = kl.ZeroPadding2D(layer.padding, name=f"pad_{number}")(tensor)
    inputs = tensor.shape[-1]
    shared = {
        "kernel_size": layer.size,
        "strides": layer.stride,
        "padding": "same" if is_same else "valid",
        "use_bias": not layer.batch_normalize,
        "name": name,
    }
    if 1 < layer.groups == inputs:
        return tensor, kl.DepthwiseConv2D(depth_multiplier=layer.filters // inputs, **shared)
    return tensor, kl.Conv2D(layer.filters, groups=layer.groups, **shared)
