"""A class's AP in many resamples of the images at once. No detection is matched again.

A class has a curve for each IoU threshold. Only the *peaks* of a curve are visited: the ends of its runs of TPs.
Precision never falls within a run, whatever the images' weights, so the other points cannot change AP.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from yolo3.evaluation.curves import SAMPLED_RECALLS
from yolo3.evaluation.matching import AREA_SHIFTS, COCO_IOUS, WORKING_BIT, MatchTable, Protocol
from yolo3.evaluation.resampled_totals import RunningTotal, Weights
from yolo3.structures.boxes import Doubles, Flags, Indices

_WEIGHTS_AT_ONCE = 1 << 28  # bounds the memory
_POINTS_AT_ONCE = 1 << 16  # keeps the temporaries in the processor's cache


class _Tally(NamedTuple):
    """Detections of one kind, such as the TPs."""

    images: Indices  # by rank, curve after curve
    counts: Indices  # (peaks + 1, curves): how many of `images` lie up to each peak


class _Curves(NamedTuple):
    """The peaks go from the last to the first. After those, a curve stays at its start, where it has no detection."""

    detections: _Tally  # all curves share one list
    tps: _Tally
    ignored: _Tally
    peaks: Indices  # (curves,): how many, falling


def resampled_ap(table: MatchTable, class_id: int, weights: Weights) -> Doubles:
    """The class's AP in each resample, or NaN where that has none of its objects."""
    object_images = table.truth.image_ids[table.counted & (table.truth.class_ids == class_id)]
    curves = _curves(*_outcomes(table, class_id))
    rows = len(object_images) + len(curves.detections.images) + len(curves.tps.images) + len(curves.ignored.images)
    aps = []
    for some in weights.split(1 + rows * weights.resamples // _WEIGHTS_AT_ONCE):
        objects = some.values[object_images].sum(axis=0, dtype=np.int32)
        ap = _mean_ap(curves, some, np.maximum(objects, 1.0), table.protocol)
        aps.append(np.where(objects > 0, ap, np.nan))
    return np.concatenate(aps)


def _outcomes(table: MatchTable, class_id: int) -> tuple[Indices, Indices, Flags, Flags]:
    """The images of the class's detections by rank, the contenders among them, and which are TPs or ignored.

    The flags are (curves, contenders).
    """
    ranks = table.ranks_of(class_id)
    images = table.detections.image_ids[table.order[ranks]]
    own = slice(*np.searchsorted(table.contenders, [ranks.start, ranks.stop]))
    positions = table.contenders[own] - ranks.start
    tp_bits, matched_bits = table.true_bits[own], table.matched_bits[own]
    iou_bits = np.array([[WORKING_BIT]])
    if table.protocol == "coco":
        iou_bits = 1 << (AREA_SHIFTS[0] + np.arange(len(COCO_IOUS))[:, None])
        is_counted = table.within_area(0, ranks)
        kept = is_counted[positions]
        images, positions = images[is_counted], np.cumsum(is_counted)[positions[kept]] - 1
        tp_bits, matched_bits = tp_bits[kept], matched_bits[kept]
    is_tp, is_matched = tp_bits & iou_bits > 0, matched_bits & iou_bits > 0
    return images, positions, is_tp, is_matched & ~is_tp


def _curves(images: Indices, positions: Indices, is_tp: Flags, is_ignored: Flags) -> _Curves:
    is_peak = is_tp.copy()
    is_peak[:, :-1] &= ~is_tp[:, 1:] | (np.diff(positions) > 1)
    peaks = is_peak.sum(axis=1)
    longest_first = np.argsort(-peaks)
    contenders = np.zeros((peaks.max() + 1, len(peaks)), np.int64)  # how many lie up to each peak
    for column, curve in enumerate(longest_first):
        contenders[: peaks[curve], column] = np.flatnonzero(is_peak[curve])[::-1] + 1

    def tally(flags: Flags) -> _Tally:
        slots = np.flatnonzero(flags[longest_first])
        curve_starts = np.arange(len(peaks)) * len(positions)
        counts = np.searchsorted(slots, (contenders + curve_starts).T).T
        return _Tally(images[positions[slots % len(positions)]], counts)

    detections = np.append(0, positions + 1)[contenders]
    return _Curves(
        _Tally(images[: detections.max()], detections), tally(is_tp), tally(is_ignored), peaks[longest_first]
    )


def _mean_ap(curves: _Curves, weights: Weights, objects: Doubles, protocol: Protocol) -> Doubles:
    """AP is the sum, over the peaks, of the recall that each adds times the best precision from there on."""
    detections, tps, ignored = (RunningTotal(tally.images, weights) for tally in curves[:3])
    tps_before, ignored_before = tps.of_first(curves.tps.counts[-1]), ignored.of_first(curves.ignored.counts[-1])
    area, best = np.zeros(weights.resamples), np.zeros(tps_before.shape)
    start = 0
    while active := np.count_nonzero(curves.peaks > start):
        stop = start + max(1, _POINTS_AT_ONCE // (active * weights.resamples))
        rows = slice(start, stop + 1)  # with one more, from which the recall rises
        found = tps.of_first(curves.tps.counts[rows, :active])
        found -= tps_before[:active]
        counted = detections.of_first(curves.detections.counts[rows, :active][:-1])
        if len(curves.ignored.images):
            counted -= ignored.of_first(curves.ignored.counts[rows, :active][:-1])
            counted += ignored_before[:active]
        found = found.astype(np.float64)
        envelope = found[:-1] / np.maximum(counted, 1, out=counted)
        for later, earlier in pairwise([best[:active], *envelope]):
            np.maximum(earlier, later, out=earlier)
        best[:active] = envelope[-1]
        reached = found if protocol == "voc" else _levels_reached(found / objects, protocol)
        area += np.einsum("pcr,pcr->r", envelope, reached[:-1] - reached[1:])
        start = stop
    if protocol == "voc":
        return area / objects
    return (area + best.sum(axis=0)) / (len(best) * len(SAMPLED_RECALLS[protocol]))  # a recall of 0 is a level too


def _levels_reached(recalls: Doubles, protocol: Protocol) -> Doubles:
    """How many of `SAMPLED_RECALLS` above 0 each recall reaches. It is quicker than a search."""
    levels = SAMPLED_RECALLS[protocol]
    nearest = recalls * (len(levels) - 1)
    np.rint(nearest, out=nearest)
    values = nearest * levels[1] if protocol == "coco" else nearest / (len(levels) - 1)  # the very same doubles
    nearest -= values > recalls
    return nearest
