"""Several detectors' boxes as one detector's. A *cell* is one class in one image; only its boxes are combined."""

from typing import Literal, NamedTuple

import numpy as np

from yolo3.inference.nms import survivors
from yolo3.structures.boxes import Doubles, Grouped, Indices, Pairs, overlapping_pairs

Method = Literal["wbf", "nms", "rescore"]
DEFAULT_IOUS = {"wbf": 0.55, "nms": 0.5, "rescore": 0.5}
_BOXES_AT_ONCE = 1 << 16


class Votes(NamedTuple):
    """A row for each box."""

    cells: Indices
    boxes: Doubles
    scores: Doubles
    detectors: Indices
    voters: Indices  # how many detectors know the cell's class and saw its image
    leaders: Indices  # the first of those

    def where(self, rows: Indices) -> Votes:
        return Votes._make(column[rows] for column in self)


def combine_votes(votes: Votes, method: Method, iou: float) -> Votes:
    order = np.lexsort((-votes.scores, votes.cells))
    cells = votes.cells[order]
    cuts = np.unique(np.searchsorted(cells, cells[_BOXES_AT_ONCE::_BOXES_AT_ONCE]))  # between cells
    combine = {"wbf": _fused, "nms": _suppressed, "rescore": _rescored}[method]
    parts = [combine(part, _overlaps(part, iou)) for part in map(votes.where, np.split(order, cuts))]
    return Votes(*map(np.concatenate, zip(*parts, strict=True)))


def _overlaps(votes: Votes, iou: float) -> Pairs:
    boxes = Grouped(votes.boxes, votes.cells)
    pairs = overlapping_pairs(boxes, boxes, iou)
    return pairs.where((pairs.iou > iou) & (pairs.first != pairs.second))


def _suppressed(votes: Votes, overlaps: Pairs) -> Votes:
    return votes.where(np.flatnonzero(survivors(len(votes.cells), overlaps.where(overlaps.first < overlaps.second))))


def _fused(votes: Votes, overlaps: Pairs) -> Votes:
    """Each box that NMS would drop joins the surviving box that it overlaps most.

    The fused box is the mean weighted by score. Its score is the mean of each detector's best, with 0 for a silent one.
    """
    overlaps = overlaps.where(overlaps.first < overlaps.second)
    is_seed = survivors(len(votes.cells), overlaps)
    overlaps = overlaps.where(is_seed[overlaps.first])
    overlaps = overlaps.where(np.lexsort((-overlaps.iou, overlaps.second)))
    nearest = overlaps.where(np.diff(overlaps.second, prepend=-1) > 0)
    clusters = np.cumsum(is_seed) - 1
    clusters[nearest.second] = clusters[nearest.first]

    seeds, weights = votes.where(np.flatnonzero(is_seed)), np.maximum(votes.scores, 1e-12)
    boxes = np.column_stack([np.bincount(clusters, weights * corner) for corner in votes.boxes.T])
    scores = _sum_of_each_detectors_best(clusters, votes.detectors, votes.scores, len(seeds.cells))
    return seeds._replace(boxes=boxes / np.bincount(clusters, weights)[:, None], scores=scores / seeds.voters)


def _rescored(votes: Votes, overlaps: Pairs) -> Votes:
    """As in the YOLO paper: the first detector's boxes stay, and each gains by another's score times their overlap."""
    leads = votes.detectors == votes.leaders
    kept, other, ious = overlaps.where(leads[overlaps.first] & ~leads[overlaps.second])
    boosts = _sum_of_each_detectors_best(kept, votes.detectors[other], votes.scores[other] * ious, len(leads))
    return votes._replace(scores=(votes.scores + boosts) / votes.voters).where(np.flatnonzero(leads))


def _sum_of_each_detectors_best(groups: Indices, detectors: Indices, values: Doubles, count: int) -> Doubles:
    best = np.zeros((count, detectors.max(initial=0) + 1))
    np.maximum.at(best, (groups, detectors), values)
    return best.sum(axis=1)
