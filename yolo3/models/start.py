"""The network that training starts from: a trained detector with new heads, a backbone, or random weights."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import sqrt
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from yolo3.errors import Yolo3Error, counted, listed, require_known_keywords
from yolo3.io.files import PathLike
from yolo3.models.anchors import Anchors
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.darknet.cfg import read_cfg
from yolo3.models.darknet.weights import open_backbone
from yolo3.models.layers.layer import LayerError
from yolo3.models.layers.weighted import WeightedLayer
from yolo3.models.loading import MODEL_SUFFIXES, ModelLike, ModelOptions, load_network, with_overrides
from yolo3.models.network import Network
from yolo3.models.weights import BatchNorm, LayerWeights
from yolo3.structures.class_names import pair_classes

_OUTPUT_GAIN = 0.05  # a new head starts close to its bias
_HE_GAIN = sqrt(2)  # keeps the signal's size where no batch norm does


class Start(NamedTuple):
    network: Network  # with all its weights
    loaded: int  # how many of the first layers with weights come from a trained model
    summary: str


def load_source(model: ModelLike | None, with_weights: bool = True, **options: Unpack[ModelOptions]) -> Network:
    """Like `load_network`, but it also takes a backbone, which gives only the first weights, and a cfg alone."""
    require_known_keywords(options, ModelOptions)
    encoding = options.get("encoding", "utf-8")
    network = None
    if model is None or isinstance(model, str | os.PathLike):
        network = _incomplete_network(model, options.get("cfg"), with_weights, encoding)
    # These come last, because YOLOv1 can take another size only once its weights are gone.
    anchors, size = options.pop("anchors", None), options.pop("size", None)
    if anchors and not network:  # with anchors, the default model must not fall back to the starter
        options["anchors"], options["size"] = anchors, size
    network = network or load_network(model, **options)
    if not with_weights:
        network = replace(network, weights=(), trained_on=frozenset())
    return with_overrides(network, anchors, size, options.get("resize"), encoding)


def _incomplete_network(
    model: PathLike | None, cfg: PathLike | None, with_weights: bool, encoding: str
) -> Network | None:
    name = os.fspath(model or cfg or "yolov3")
    path = Path(name)
    if path.suffix.lower() == ".cfg" or (cfg and not model):
        return replace(read_cfg(path, encoding), name=name)
    if not with_weights and not cfg and name in ARCHITECTURES:  # no download is needed
        return replace(ARCHITECTURES[name](), name=name)
    if model and path.is_file() and path.suffix.lower() not in (*MODEL_SUFFIXES, ".pb"):
        if cfg:
            candidates = {name: read_cfg(Path(cfg), encoding)}
        else:
            candidates = {f"{name} as {each}": build() for each, build in ARCHITECTURES.items()}
        for label, candidate in candidates.items():
            if weights := open_backbone(path, candidate):
                return replace(candidate, weights=weights, name=label)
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
    for place, old in zip_longest(network.weighted_layers, loaded):
        if place.number not in head_numbers:
            weights.append(old or _random_weights(place, random, 1 if place.layer.batch_normalize else _HE_GAIN))
            continue
        head, old_head = network.heads[head_numbers[place.number]], source.heads[head_numbers[place.number]]
        new = _random_weights(place, random, _OUTPUT_GAIN)
        new.bias[:] = head.initial_bias()
        if old:
            outputs, old_outputs = head.inherited_inputs(old_head, known)
            new.kernel[outputs], new.bias[outputs] = old.kernel[old_outputs], old.bias[old_outputs]
        weights.append(new)

    noun = network.weighted_noun
    if not loaded:
        summary = f"Starting from nothing: the layers of {source.name} with random weights"
    elif len(loaded) < len(weights):
        summary = f"Starting from the backbone {source.name}: loaded {len(loaded)} of {len(weights)} {noun}"
    else:
        classes = counted(len(class_names), "class")
        summary = f"Starting from {source.name}: loaded all {len(loaded)} {noun}, with new heads for {classes}"
        if known:
            summary += f"; it already knows {listed(class_names[class_id] for class_id in known)}"
    return Start(replace(network, weights=weights), len(loaded), summary)


def _with_new_heads(source: Network, class_names: Sequence[str], anchors: Anchors | None) -> Network:
    try:
        network = source.with_plain_masks().with_classes(len(class_names))
    except LayerError as error:
        raise Yolo3Error(f"{source.name}: training {error}") from error
    network = replace(network, class_names=tuple(class_names), official="")
    return network.with_anchors(anchors) if anchors else network


def _random_weights(place: WeightedLayer, random: np.random.Generator, gain: float) -> LayerWeights:
    shapes = place.shapes
    kernel = random.standard_normal(shapes["kernel"], np.float32) * np.float32(gain / sqrt(place.fan_in))
    zeros, ones = np.zeros(shapes["bias"], np.float32), np.ones(shapes["bias"], np.float32)
    return LayerWeights(kernel, zeros.copy(), BatchNorm(ones, zeros, ones) if place.layer.batch_normalize else None)
