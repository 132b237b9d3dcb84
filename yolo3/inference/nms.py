"""Greedy non-maximum suppression (NMS), class by class."""

import numpy as np

from yolo3.structures.boxes import Doubles, Flags, Grouped, Indices, Pairs, overlapping_pairs
from yolo3.structures.detections import Detections

BLOCK = 2048  # candidates compared with each other at once


def suppress(
    candidates: Detections, iou: float, exponent: float | None, enough: int, groups: Indices | None = None
) -> Indices:
    """The rows that no better, surviving box of their class overlaps by more than `iou`.

    `candidates` are best first. `exponent` is the head's `distance_exponent`.
    The search may stop once it has more than `enough`. `groups` take the place of the classes.
    """
    classes = candidates.class_ids if groups is None else groups

    def conflicts(winners: Indices, losers: Indices) -> Pairs:
        first, second = (Grouped(candidates.boxes[rows], classes[rows]) for rows in (winners, losers))
        pairs = overlapping_pairs(first, second, iou)
        pairs = pairs.where(winners[pairs.first] < losers[pairs.second])
        if exponent is None:
            return pairs.where(pairs.iou > iou)
        distance = _relative_distance(first.boxes[pairs.first], second.boxes[pairs.second])
        return pairs.where(pairs.iou - distance**exponent > iou)

    kept = np.empty(0, np.int64)
    for start in range(0, len(candidates), BLOCK):
        block = np.arange(start, min(start + BLOCK, len(candidates)))
        if start:
            block = np.delete(block, conflicts(kept, block).second)
        kept = np.concatenate([kept, block[survivors(len(block), conflicts(block, block))]])
        if len(kept) > enough:
            break
    return kept


def survivors(count: int, conflicts: Pairs) -> Flags:
    """Greedy NMS without a loop over the boxes: let only the last round's survivors suppress, until nothing changes."""
    alive = np.ones(count, bool)
    while True:
        updated = np.ones(count, bool)
        updated[conflicts.second[alive[conflicts.first]]] = False
        if np.array_equal(updated, alive):
            return alive
        alive = updated


def _relative_distance(a: Doubles, b: Doubles) -> Doubles:
    """The squared distance between the centres over the squared diagonal of the box around both."""
    between = (a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]) / 2
    diagonal = np.maximum(a[:, 2:], b[:, 2:]) - np.minimum(a[:, :2], b[:, :2])
    return (between**2).sum(axis=1) / (diagonal**2).sum(axis=1)
