"""Fits anchors to a data set's boxes, and measures how well a set of anchors suits them."""

import logging
from typing import NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.letterbox import place
from yolo3.models.anchors import Anchors, format_anchors, shape_iou
from yolo3.models.network import Network
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles
from yolo3.training.targets import anchors_in_use

log = logging.getLogger(__name__)

_RESTARTS = 5
_MAX_ROUNDS = 100
_MAX_SAMPLE = 20_000
_WORTHWHILE_IOU, _WORTHWHILE_RECALL = 0.1, 0.03
_POOR_RECALL = 0.75
_OBJECTS_FOR_AN_ANCHOR = 5


class AnchorQuality(NamedTuple):
    mean_iou: float
    best_possible_recall: float  # the share of objects that some anchor overlaps by 0.5 or more
    objects_per_head: list[int]

    def is_clearly_above(self, other: AnchorQuality) -> bool:
        recall_gain = self.best_possible_recall - other.best_possible_recall
        return self.mean_iou - other.mean_iou >= _WORTHWHILE_IOU or recall_gain >= _WORTHWHILE_RECALL


def sizes_at_input(table: BoxTable, network: Network) -> Doubles:
    """The width and height of each object that is not ignored, in the network's input pixels."""
    assert table.image_sizes is not None
    distinct, kind = np.unique(table.image_sizes.astype(int), axis=0, return_inverse=True)
    scales = np.array([place(width, height, network).resized for width, height in distinct.tolist()]) / distinct
    image_scales = scales[kind.ravel()]  # NumPy 2.0.0 gives a column
    sizes = (table.boxes[:, 2:] - table.boxes[:, :2]) * image_scales[table.image_ids]
    return sizes[(sizes.min(axis=1) > 0) & ~table.ignored]


def fit_anchors(sizes: Doubles, count: int, seed: int = 0) -> Anchors:
    """k-means with 1 - IoU as the distance, the best of a few starts, sorted by area."""
    if (distinct := len(np.unique(sizes, axis=0))) < count:
        raise Yolo3Error(f"the labels have only {counted(distinct, 'box size')}, too few for {count} anchors")
    random = np.random.default_rng(seed)
    if len(sizes) > _MAX_SAMPLE:
        sizes = random.choice(sizes, _MAX_SAMPLE, replace=False)
    tries = (_cluster(sizes, count, random) for _ in range(_RESTARTS))
    best = max(tries, key=lambda anchors: shape_iou(sizes, anchors).max(axis=1).mean())
    best = np.maximum(best.round(), 1)
    return tuple((width, height) for width, height in best[np.argsort(best.prod(axis=1), kind="stable")].tolist())


def anchors_for(network: Network, sizes: Doubles, seed: int) -> Anchors:
    """Fitted anchors, as many as the network has, and in its unit."""
    anchors = np.divide(fit_anchors(sizes, len(network.anchors), seed), network.anchor_unit).round(5)
    return tuple((width, height) for width, height in anchors.tolist())


def _cluster(sizes: Doubles, count: int, random: np.random.Generator) -> Doubles:
    anchors = random.choice(sizes, 1)
    while len(anchors) < count:  # k-means++: start far from each other
        weights = (1 - shape_iou(sizes, anchors).max(axis=1)) ** 2 + 1e-12
        anchors = np.vstack([anchors, random.choice(sizes, 1, p=weights / weights.sum())])
    for _ in range(_MAX_ROUNDS):
        nearest, before = shape_iou(sizes, anchors).argmax(axis=1), anchors.copy()
        for cluster in np.unique(nearest):  # an empty cluster stays where it is
            anchors[cluster] = np.median(sizes[nearest == cluster], axis=0)
        if np.array_equal(anchors, before):
            break
    return anchors


def anchor_quality(sizes: Doubles, network: Network) -> AnchorQuality:
    anchors, owners = anchors_in_use(network)
    ious = shape_iou(sizes, anchors)
    heads = np.array([head for head, _ in owners])[ious.argmax(axis=1)]
    best = ious.max(axis=1)
    per_head = np.bincount(heads, minlength=len(network.heads)).tolist()
    return AnchorQuality(float(best.mean()), float((best >= 0.5).mean()), per_head)


def better_anchors(source: Network, objects: BoxTable, seed: int) -> Anchors | None:
    """Fitted anchors, if the model's own suit these objects badly. Otherwise its trained heads are worth more."""
    if not source.anchors:
        return None
    sizes, count = sizes_at_input(objects, source), len(source.anchors)
    recall = anchor_quality(sizes, source.with_plain_masks()).best_possible_recall
    if recall >= _POOR_RECALL or len(np.unique(sizes, axis=0)) < _OBJECTS_FOR_AN_ANCHOR * count:
        return None
    anchors = anchors_for(source, sizes, seed)
    message = "The model's anchors suit only %.0f%% of the objects, so fitted ones are used: %s"
    log.info(message, 100 * recall, format_anchors(anchors))
    return anchors
