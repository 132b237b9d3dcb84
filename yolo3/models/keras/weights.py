"""From Keras's weights, in a file or in memory, to a network's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.models.keras.description import all_layers, describe
from yolo3.models.network import Network
from yolo3.models.weights import BatchNorm, LayerWeights

LayerArrays = Sequence[Any]  # one layer's weights, as NumPy arrays or HDF5 datasets


def in_cfg_order(layers: Mapping[str, LayerArrays]) -> list[LayerArrays]:
    """The layers that have weights, by the number that ends their name. Keras's own order is depth in the graph."""

    def number(name: str) -> int:
        ending = re.search(r"_(\d+)$", name)
        return int(ending[1]) if ending else 0

    return [layers[name] for name in sorted(layers, key=number) if layers[name]]


def convolutions_among(layers: Sequence[LayerArrays]) -> list[LayerArrays]:
    return [arrays for arrays in layers if arrays[0].ndim == 4]


def conv_weights(layers: Sequence[LayerArrays], network: Network, source: Path | str) -> Iterator[LayerWeights]:
    convolutions = convolutions_among(layers)
    others = [arrays for arrays in layers if arrays[0].ndim != 4]
    if len(convolutions) != len(network.convolutions):
        raise Yolo3Error(f"{source}: has {len(convolutions)} convolutions, but the cfg has {len(network.convolutions)}")
    if len(others) > sum(layer.batch_normalize for layer, _ in network.convolutions):
        raise Yolo3Error(f"{source}: has layers with weights that its cfg does not describe")

    norms = iter(others)
    for number, ((layer, inputs), (kernel, *bias)) in enumerate(zip(network.convolutions, convolutions, strict=True)):
        shape = (layer.size, layer.size, inputs // layer.groups, layer.filters)
        depthwise_shape = (layer.size, layer.size, inputs, layer.filters // inputs)
        fits = kernel.shape == shape or (layer.groups == inputs and kernel.shape == depthwise_shape)
        vectors = [*bias, *next(norms, [])] if layer.batch_normalize else bias
        if not fits or [vector.shape for vector in vectors] != layer.weight_shapes(inputs)[:-1]:
            raise Yolo3Error(f"{source}: convolution {number} is {kernel.shape}, but the cfg describes {shape}")

        kernel = np.asarray(kernel, np.float32).reshape(shape).transpose(3, 2, 0, 1)
        vectors = [np.asarray(vector, np.float32) for vector in vectors]
        if layer.batch_normalize:
            gamma, beta, mean, variance = vectors
            yield LayerWeights(kernel, beta, BatchNorm(gamma, mean, variance))
        else:
            yield LayerWeights(kernel, vectors[0], None)


def network_of(model: Any) -> Network:
    """The network of a Keras model, with a copy of the weights as they are now."""
    network = describe(model)
    layers = in_cfg_order({layer.name: _arrays(layer) for layer in all_layers(model)})
    return replace(network, weights=list(conv_weights(layers, network, model.name)))


def _arrays(layer: Any) -> LayerArrays:
    if not getattr(layer, "lora_enabled", False):
        return layer.get_weights()

    from yolo3.models.keras.keras_import import keras

    # `kernel` has the LoRA update added to it.
    return [keras.ops.convert_to_numpy(each) for each in (layer.kernel, layer.bias) if each is not None]
