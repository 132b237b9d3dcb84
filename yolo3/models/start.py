"""The network that training starts from: a trained detector with new heads, a backbone, or random weights."""

import os
from collections.abc import Sequence
from dataclasses import replace
from math import prod, sqrt
from pathlib import Path
from typing import NamedTuple, Unpack

import msgspec
import numpy as np

from yolo3.errors import Yolo3Error, counted, listed, require_known_keywords
from yolo3.io.files import PathLike
from yolo3.models.anchors import Anchors, shape_iou
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.darknet.cfg import read_cfg
from yolo3.models.darknet.weights import open_backbone
from yolo3.models.heads import Yolo
from yolo3.models.layers.layer import Layer
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.loading import MODEL_SUFFIXES, ModelLike, ModelOptions, load_network, with_overrides
from yolo3.models.network import Network
from yolo3.models.weights import BatchNorm, LayerWeights
from yolo3.structures.class_names import pair_classes

_OUTPUT_GAIN = 0.05  # a new head starts close to its bias


class Start(NamedTuple):
    network: Network  # with all its weights
    loaded: int  # how many of the first convolutions come from a trained model
    summary: str


def load_source(model: ModelLike | None, with_weights: bool = True, **options: Unpack[ModelOptions]) -> Network:
    """Like `load_network`, but it also takes a backbone, which gives only the first weights, and a cfg alone."""
    require_known_keywords(options, ModelOptions)
    encoding = options.get("encoding", "utf-8")
    network = None
    if model is None or isinstance(model, str | os.PathLike):
        network = _incomplete_network(model, options.get("cfg"), with_weights, encoding)
    if network:
        network = with_overrides(network, options.get("anchors"), options.get("size"), options.get("resize"), encoding)
    else:
        network = load_network(model, **options)
    return network if with_weights else replace(network, weights=(), trained_on=frozenset())


def _incomplete_network(
    model: PathLike | None, cfg: PathLike | None, with_weights: bool, encoding: str
) -> Network | None:
    name = os.fspath(model or cfg or "yolov3")
    path = Path(name)
    if path.suffix.lower() == ".cfg" or (cfg and not model):
        return replace(read_cfg(path, encoding), name=name)
    if not with_weights and not cfg and name in ARCHITECTURES:  # no download is needed
        return replace(ARCHITECTURES[name](80), name=name)
    if model and path.is_file() and path.suffix.lower() not in MODEL_SUFFIXES:
        candidates = [read_cfg(Path(cfg), encoding)] if cfg else [build(80) for build in ARCHITECTURES.values()]
        for candidate in candidates:
            if weights := open_backbone(path, candidate):
                return replace(candidate, weights=weights, name=name)
    return None


def starting_point(source: Network, class_names: Sequence[str], anchors: Anchors | None = None, seed: int = 0) -> Start:
    """`source` with heads for these classes. Classes that it knows keep their weights."""
    network = _with_new_heads(source, class_names, anchors)
    random = np.random.default_rng(seed)
    loaded = list(source.weights)
    partners = pair_classes(class_names, source.class_names)
    known = {class_id: partner for class_id, partner in enumerate(partners) if partner >= 0}
    head_numbers = {index: number for number, index in enumerate(network.output_indices)}

    weights: list[LayerWeights] = []
    for index, (layer, inputs) in zip(network.convolution_indices, network.convolutions, strict=True):
        old = loaded[len(weights)] if len(weights) < len(loaded) else None
        if index not in head_numbers:
            weights.append(old or _random_weights(layer, inputs, random))
            continue
        head, old_head = network.heads[head_numbers[index]], source.heads[head_numbers[index]]
        new = _random_weights(layer, inputs, random, _OUTPUT_GAIN)
        new.bias[:] = head.initial_bias()
        if old:
            _inherit(new, head, old, old_head, known)
        weights.append(new)

    if not loaded:
        summary = f"Starting from nothing: the layers of {source.name} with random weights"
    elif len(loaded) < len(weights):
        summary = f"Starting from the backbone {source.name}: loaded {len(loaded)} of {len(weights)} convolutions"
    else:
        classes = counted(len(class_names), "class")
        summary = f"Starting from {source.name}: loaded all {len(loaded)} convolutions, with new heads for {classes}"
        if known:
            summary += f"; it already knows {listed(class_names[class_id] for class_id in known)}"
    return Start(replace(network, weights=weights), len(loaded), summary)


def _with_new_heads(source: Network, class_names: Sequence[str], anchors: Anchors | None) -> Network:
    layers: list[Layer] = []
    for layer in source.with_plain_masks().layers:
        if isinstance(layer, Yolo):
            if not isinstance(layers[-1], Convolutional) or layers[-1].groups > 1 or layers[-1].batch_normalize:
                raise Yolo3Error(f"{source.name}: training needs a plain convolution just before each [yolo] layer")
            layer = layer.with_classes(len(class_names))
            layers[-1] = msgspec.structs.replace(layers[-1], filters=layer.channels)
        layers.append(layer)
    network = replace(source, layers=tuple(layers), class_names=tuple(class_names), official="", weights=())
    return network.with_anchors(anchors) if anchors else network


def _random_weights(layer: Convolutional, inputs: int, random: np.random.Generator, gain: float = 1) -> LayerWeights:
    shape = layer.kernel_shape(inputs)
    kernel = random.standard_normal(shape, np.float32) * np.float32(gain / sqrt(prod(shape[1:])))
    zeros, ones = np.zeros(layer.filters, np.float32), np.ones(layer.filters, np.float32)
    return LayerWeights(kernel, zeros.copy(), BatchNorm(ones, zeros, ones) if layer.batch_normalize else None)


def _inherit(new: LayerWeights, head: Yolo, old: LayerWeights, old_head: Yolo, known: dict[int, int]) -> None:
    """Each anchor takes the box, objectness and known classes of the old anchor that is most like it."""
    for anchor, old_anchor in enumerate(shape_iou(head.own_anchors, old_head.own_anchors).argmax(axis=1)):
        channels = head.channels_of(anchor, list(known))
        old_channels = old_head.channels_of(old_anchor, list(known.values()))
        new.kernel[channels], new.bias[channels] = old.kernel[old_channels], old.bias[old_channels]
