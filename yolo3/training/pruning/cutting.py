"""Removes channels from a network. The layers that read them make up for them from the channels that stay."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from yolo3.models.layers.weighted import Convolutional, WeightedLayer
from yolo3.models.network import Network
from yolo3.models.weights import Floats, LayerWeights
from yolo3.structures.boxes import Doubles, Flags
from yolo3.training.pruning.channels import Channels, is_depthwise


class Statistics(NamedTuple):
    """What a convolution that mixes channels saw on the training images."""

    moments: Doubles  # (inputs, inputs): the mean product of each two input channels, or 0 across groups
    gradients: Doubles  # for each filter, the sum of its weights' mean squared gradients


def mixing_layers(network: Network) -> list[WeightedLayer]:
    return [
        place
        for place in network.weighted_layers
        if isinstance(place.layer, Convolutional) and not is_depthwise(place.layer, place.before.channels)
    ]


def cut(network: Network, channels: Channels, kept: Flags, statistics: Mapping[int, Statistics]) -> Network:
    """`kept` has a flag for each unit, and `statistics` an entry for each of the `mixing_layers`, by its number."""
    layers, weights = list(network.layers), []
    for (number, layer, before), old in zip(network.weighted_layers, network.weights, strict=True):
        if not isinstance(layer, Convolutional):
            weights.append(old)
            continue
        inputs, outputs = kept[channels.inputs[number]], kept[channels.outputs[number]]
        new = LayerWeights.by_name(**{name: values[outputs] for name, values in old.named().items()})
        if is_depthwise(layer, before.channels):
            groups = int(inputs.sum())
        else:
            groups = layer.groups
            new = new._replace(kernel=_on_kept_inputs(new.kernel, inputs, statistics[number].moments, groups))
        layers[number] = structs.replace(layer, filters=int(outputs.sum()), groups=groups)
        weights.append(new)
    return replace(network, layers=tuple(layers), weights=weights, official="")


def _on_kept_inputs(kernel: Floats, kept: Flags, moments: Doubles, groups: int) -> Floats:
    """Each lost input is replaced by its least-squares estimate from the kept ones.

    The estimate has no constant term, so it also holds on the zero padding.
    """
    parts = []
    for filters, inputs in zip(np.split(kernel, groups), np.split(np.arange(len(kept)), groups), strict=True):
        stays = kept[inputs]
        left, lost = inputs[stays], inputs[~stays]
        estimate = np.linalg.solve(moments[np.ix_(left, left)], moments[np.ix_(left, lost)]).astype(np.float32)
        parts.append(filters[:, stays] + np.einsum("flyx,kl->fkyx", filters[:, ~stays], estimate, optimize=True))
    return np.concatenate(parts)
