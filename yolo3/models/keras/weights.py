"""Between Keras's weights, in a file or in memory, and a network's."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.models.keras.description import all_layers, describe
from yolo3.models.layers.weighted import Convolutional, Local, Weighted, WeightedLayer
from yolo3.models.network import Network
from yolo3.models.weights import BatchNorm, Floats, LayerWeights

LayerArrays = Sequence[Any]  # one layer's weights, as NumPy arrays or HDF5 datasets


_KERAS_AXES = {2: (1, 0), 4: (2, 3, 1, 0), 5: (0, 3, 4, 2, 1)}  # of a connected, a convolutional and a local kernel


def keras_name(number: int, layer: Weighted) -> str:
    """Of the Keras layer that holds the kernel."""
    return f"{'conv' if isinstance(layer, Convolutional) else layer.kind()}_{number}"


def norm_name(number: int) -> str:
    return f"norm_{number}"


def keras_kernel(kernel: Floats) -> Floats:
    """With its axes in Keras's order. A depthwise or a local one must still be reshaped."""
    return kernel.transpose(_KERAS_AXES[kernel.ndim])


def darknet_kernel(kernel: Floats) -> Floats:
    return kernel.transpose(np.argsort(_KERAS_AXES[kernel.ndim]))


def in_cfg_order(layers: Mapping[str, LayerArrays]) -> dict[str, LayerArrays]:
    """The layers that have weights, by the number that ends their name. Keras's own order is depth in the graph."""

    def number(name: str) -> int:
        ending = re.search(r"_(\d+)$", name)
        return int(ending[1]) if ending else 0

    return {name: layers[name] for name in sorted(layers, key=number) if layers[name]}


def convolutions_among(layers: Mapping[str, LayerArrays]) -> dict[str, LayerArrays]:
    return {name: arrays for name, arrays in layers.items() if arrays[0].ndim == 4}


def layer_weights(layers: Mapping[str, LayerArrays], network: Network, source: Path | str) -> Iterator[LayerWeights]:
    """`layers` are in cfg order."""
    places = network.weighted_layers
    names = _kernel_names(layers, places, source)
    others = [arrays for name, arrays in layers.items() if name not in names]
    if len(others) > sum(layer.batch_normalize for _, layer, _ in places):
        raise Yolo3Error(f"{source}: has layers with weights that its cfg does not describe")

    norms = iter(others)
    for place, name in zip(places, names, strict=True):
        kernel, *vectors = layers[name]
        if place.layer.batch_normalize:
            vectors += next(norms, [])
        shapes = _kernel_shapes(place)
        bias_shapes = [place.shapes["bias"][::-1]] * (len(place.shapes) - 1)
        if kernel.shape not in shapes or [vector.shape for vector in vectors] != bias_shapes:
            raise Yolo3Error(f"{source}: {name} is {kernel.shape}, but the cfg's layer {place.number} is {shapes[-1]}")

        kernel = darknet_kernel(np.asarray(kernel, np.float32).reshape(shapes[0]))
        vectors = [np.asarray(vector, np.float32).T for vector in vectors]
        if place.layer.batch_normalize:
            gamma, beta, mean, variance = vectors
            yield LayerWeights(kernel, beta, BatchNorm(gamma, mean, variance))
        else:
            yield LayerWeights(kernel, vectors[0], None)


def _kernel_names(layers: Mapping[str, LayerArrays], places: Sequence[WeightedLayer], source: Path | str) -> list[str]:
    """For each place, the Keras layer that holds its kernel."""
    convolutions = convolutions_among(layers)
    needed = sum(isinstance(layer, Convolutional) for _, layer, _ in places)
    if len(convolutions) != needed:
        raise Yolo3Error(f"{source}: has {len(convolutions)} convolutions, but the cfg has {needed}")

    # Keras numbers the layers of each class by themselves, unless they are given names.
    depthwise = deque(name for name in convolutions if name.startswith("depthwise"))
    ordinary = deque(name for name in convolutions if not name.startswith("depthwise"))
    names = []
    for number, layer, before in places:
        if isinstance(layer, Convolutional):
            is_depthwise = 1 < layer.groups == before.channels
            names.append(((depthwise or ordinary) if is_depthwise else (ordinary or depthwise)).popleft())
        elif keras_name(number, layer) in layers:
            names.append(keras_name(number, layer))
        else:  # another program's dense layer may read its input in any order
            raise Yolo3Error(f"{source}: was not made by yolo3, so its [{layer.kind()}] layers cannot be read")
    return names


def _kernel_shapes(place: WeightedLayer) -> list[tuple[int, ...]]:
    """The kernel's shape with its axes in Keras's order, then any other that Keras stores it in."""
    shape = tuple(place.shapes["kernel"][axis] for axis in _KERAS_AXES[len(place.shapes["kernel"])])
    layer, inputs = place.layer, place.before.channels
    if isinstance(layer, Local):
        return [shape, (shape[0], prod(shape[1:4]), layer.filters)]
    if isinstance(layer, Convolutional) and layer.groups == inputs:
        return [shape, (layer.size, layer.size, inputs, layer.filters // inputs)]
    return [shape]


def network_of(model: Any) -> Network:
    """The network of a Keras model, with a copy of the weights as they are now."""
    network = describe(model)
    layers = in_cfg_order({layer.name: _arrays(layer) for layer in all_layers(model)})
    return replace(network, weights=list(layer_weights(layers, network, model.name)))


def _arrays(layer: Any) -> LayerArrays:
    if not getattr(layer, "lora_enabled", False):
        return layer.get_weights()

    from yolo3.models.keras.keras_import import keras

    # `kernel` has the LoRA update added to it.
    return [keras.ops.convert_to_numpy(each) for each in (layer.kernel, layer.bias) if each is not None]


def assign_weights(model: Any, weights: Iterable[LayerWeights]) -> None:
    """The reverse of `network_of`."""
    layers = {layer.name: layer for layer in all_layers(model)}
    for (number, layer, _), each in zip(describe(model).weighted_layers, weights, strict=True):
        assign_layer(layers[keras_name(number, layer)], layers.get(norm_name(number)), each)


def assign_layer(holder: Any, norm: Any, weights: LayerWeights) -> None:
    kernel = keras_kernel(weights.kernel).reshape(holder.kernel.shape)
    holder.set_weights([kernel] if weights.norm else [kernel, weights.bias.T])
    if weights.norm:
        norm.set_weights([weights.norm.gamma, weights.bias, weights.norm.mean, weights.norm.variance])
