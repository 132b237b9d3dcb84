"""The network that training starts from: a trained detector with new heads, a backbone, or nothing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.files import PathLike
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.darknet.cfg import format_anchors, read_cfg
from yolo3.models.darknet.weights import open_backbone
from yolo3.models.keras.keras_file import KERAS_SUFFIXES
from yolo3.models.layers import Convolutional, Layer, Yolo
from yolo3.models.loading import load_network, with_overrides
from yolo3.models.network import BatchNorm, ConvWeights, Network
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_classes
from yolo3.training.anchors import Anchors, anchor_quality, fit_anchors, shape_iou, sizes_at_input, with_plain_masks

log = logging.getLogger(__name__)

_OBJECTNESS_PRIOR = 0.002
_POOR_RECALL = 0.75
_OBJECTS_FOR_AN_ANCHOR = 5


class Start(NamedTuple):
    network: Network  # with all its weights
    loaded: int  # how many of the first convolutions come from a trained model
    summary: str


def load_source(
    model: PathLike | None, cfg: Path | None, with_weights: bool = True, encoding: str = "utf-8", **overrides: Any
) -> Network:
    """Like `load_network`, but a backbone gives only the first weights, and a cfg gives none."""
    path = Path(model or "")
    partial = None
    if path.suffix.lower() == ".cfg" or (cfg and not model):
        partial = replace(read_cfg(path if model else Path(cfg or ""), encoding), name=str(model or cfg))
    elif not with_weights and not cfg and str(model or "yolov3") in ARCHITECTURES:  # no download is needed
        partial = replace(ARCHITECTURES[str(model or "yolov3")](80), name=str(model or "yolov3"))
    elif path.is_file() and path.suffix.lower() not in (*KERAS_SUFFIXES, ".onnx"):
        for candidate in [read_cfg(cfg, encoding)] if cfg else [build(80) for build in ARCHITECTURES.values()]:
            if not partial and (weights := open_backbone(path, candidate)):
                partial = replace(candidate, weights=weights, name=str(path))
    if partial:
        network = with_overrides(partial, encoding=encoding, **overrides)
    else:
        network = load_network(model, cfg=cfg, encoding=encoding, **overrides)
    return network if with_weights else replace(network, weights=(), trained_on=frozenset())


def better_anchors(source: Network, objects: BoxTable, seed: int) -> Anchors | None:
    """Fitted anchors, if the model's own suit these objects badly. Otherwise its trained heads are worth more."""
    sizes, count = sizes_at_input(objects, source), len(source.heads[0].anchors)
    recall = anchor_quality(sizes, with_plain_masks(source)).best_possible_recall
    if recall >= _POOR_RECALL or len(np.unique(sizes, axis=0)) < _OBJECTS_FOR_AN_ANCHOR * count:
        return None
    anchors = fit_anchors(sizes, count, seed)
    log.info(
        "The model's anchors suit only %.0f%% of the objects, so fitted ones are used: %s",
        100 * recall,
        format_anchors(anchors),
    )
    return anchors


def starting_point(source: Network, class_names: Sequence[str], anchors: Anchors | None = None, seed: int = 0) -> Start:
    """`source` with heads for these classes. Classes that it knows keep their weights."""
    network = _with_new_heads(source, class_names, anchors)
    random = np.random.default_rng(seed)
    old = list(source.weights)
    known = pair_classes(class_names, source.class_names)
    weights = []
    heads = iter(zip(source.heads, network.heads, strict=True))
    for number, ((layer, inputs), is_output) in enumerate(zip(network.convolutions, _outputs(network), strict=True)):
        if is_output:
            old_head, head = next(heads)
            fresh = _fresh_output(layer, inputs, head, random)
            weights.append(_inherit(fresh, head, old[number], old_head, known) if number < len(old) else fresh)
        else:
            weights.append(old[number] if number < len(old) else _fresh(layer, inputs, random))

    if not old:
        summary = f"Starting from nothing: the layers of {source.name} with random weights"
    elif len(old) < len(weights):
        summary = f"Starting from the backbone {source.name}: loaded {len(old)} of {len(weights)} convolutions"
    else:
        kept = [name for name, partner in zip(class_names, known, strict=True) if partner >= 0]
        summary = f"Starting from {source.name}: loaded all {len(old)} convolutions, with new heads for"
        summary += f" {counted(len(class_names), 'class')}" + (f"; it already knows {listed(kept)}" if kept else "")
    return Start(replace(network, weights=weights), len(old), summary)


def _outputs(network: Network) -> list[bool]:
    """For each convolution, whether a [yolo] layer reads it."""
    pairs = zip(network.layers, [*network.layers[1:], None], strict=True)
    return [isinstance(following, Yolo) for layer, following in pairs if isinstance(layer, Convolutional)]


def _with_new_heads(source: Network, class_names: Sequence[str], anchors: Anchors | None) -> Network:
    layers: list[Layer] = []
    for layer in with_plain_masks(source).layers:
        if isinstance(layer, Yolo):
            if not isinstance(layers[-1], Convolutional) or layers[-1].groups > 1 or layers[-1].batch_normalize:
                raise Yolo3Error(f"{source.name}: training needs a plain convolution just before each [yolo] layer")
            layers[-1] = msgspec.structs.replace(layers[-1], filters=len(layer.mask) * (5 + len(class_names)))
            layer = msgspec.structs.replace(layer, classes=len(class_names), anchors=anchors or layer.anchors)
        layers.append(layer)
    return replace(source, layers=tuple(layers), class_names=tuple(class_names), official="", weights=())


def _fresh(layer: Convolutional, inputs: int, random: np.random.Generator, gain: float = 1) -> ConvWeights:
    shape = (layer.filters, inputs // layer.groups, layer.size, layer.size)
    kernel = random.standard_normal(shape, np.float32) * np.float32(gain / np.sqrt(np.prod(shape[1:])))
    zeros, ones = np.zeros(layer.filters, np.float32), np.ones(layer.filters, np.float32)
    return ConvWeights(kernel, zeros.copy(), BatchNorm(ones, zeros, ones) if layer.batch_normalize else None)


def _fresh_output(layer: Convolutional, inputs: int, head: Yolo, random: np.random.Generator) -> ConvWeights:
    """It starts by predicting the anchors, rare objects and equal classes, so the first steps are not a flood."""
    weights = _fresh(layer, inputs, random, gain=0.05)
    bias = weights.bias.reshape(len(head.mask), -1)
    bias[:, 4], bias[:, 5:] = np.log(_OBJECTNESS_PRIOR), -np.log(max(head.classes - 1, 0.1))
    return weights


def _inherit(new: ConvWeights, head: Yolo, old: ConvWeights, old_head: Yolo, known: list[int]) -> ConvWeights:
    """Each anchor takes the box, objectness and known classes of the old anchor that is most like it."""
    anchors, old_anchors = (np.array([each.anchors[index] for index in each.mask], float) for each in (head, old_head))
    inherited = [(row, row) for row in range(5)] + [(5 + row, 5 + at) for row, at in enumerate(known) if at >= 0]
    rows, old_rows = np.array(inherited).T
    for place, old_place in enumerate(shape_iou(anchors, old_anchors).argmax(axis=1)):
        to, source = place * (5 + head.classes) + rows, old_place * (5 + old_head.classes) + old_rows
        new.kernel[to], new.bias[to] = old.kernel[source], old.bias[source]
    return new
