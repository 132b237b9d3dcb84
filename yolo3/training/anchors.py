"""Fits anchors to a data set's boxes, and measures how well a set of anchors suits them."""

from typing import NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.letterbox import place
from yolo3.models.network import Network
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles

Anchors = tuple[tuple[float, float], ...]

_RESTARTS = 5
_MAX_ROUNDS = 100
_MAX_SAMPLE = 20_000


class AnchorQuality(NamedTuple):
    mean_iou: float
    best_possible_recall: float  # the share of objects that some anchor overlaps by 0.5 or more
    objects_per_head: list[int]


def shape_iou(sizes: Doubles, anchors: Doubles) -> Doubles:
    """(sizes, anchors): the IoU of boxes that share a centre."""
    shared = np.minimum(sizes[:, :1], anchors[:, 0]) * np.minimum(sizes[:, 1:], anchors[:, 1])
    return shared / (sizes.prod(axis=1)[:, None] + anchors.prod(axis=1) - shared)


def sizes_at_input(table: BoxTable, network: Network) -> Doubles:
    """The width and height of each object that is not ignored, in the network's input pixels."""
    assert table.image_sizes is not None
    distinct, kind = np.unique(table.image_sizes.astype(int), axis=0, return_inverse=True)
    scales = np.array([place(width, height, network).resized for width, height in distinct.tolist()]) / distinct
    sizes = (table.boxes[:, 2:] - table.boxes[:, :2]) * scales[
        kind.ravel()[table.image_ids]
    ]  # NumPy 2.0.0 gives a column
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


def with_plain_masks(network: Network) -> Network:
    """The official tiny weights skip one anchor and use another twice. New training uses each once."""
    masks = [head.mask for head in network.heads]
    used = [index for mask in masks for index in mask]
    if not len(used) == len(network.heads[0].anchors) > len(set(used)):
        return network
    ends = np.cumsum([len(mask) for mask in masks[::-1]])[::-1].tolist()
    return network.with_masks([tuple(range(end - len(mask), end)) for mask, end in zip(masks, ends, strict=True)])


def head_anchors(network: Network) -> tuple[Doubles, list[tuple[int, int]]]:
    """The anchors in use, head by head, and each one's head and place in that head's mask."""
    places = [(number, place) for number, head in enumerate(network.heads) for place in range(len(head.mask))]
    return np.array([head.anchors[index] for head in network.heads for index in head.mask], np.float64), places


def anchor_quality(sizes: Doubles, network: Network) -> AnchorQuality:
    anchors, places = head_anchors(network)
    ious = shape_iou(sizes, anchors)
    heads = np.array([head for head, _ in places])[ious.argmax(axis=1)]
    best = ious.max(axis=1)
    per_head = np.bincount(heads, minlength=len(network.heads)).tolist()
    return AnchorQuality(float(best.mean()), float((best >= 0.5).mean()), per_head)
