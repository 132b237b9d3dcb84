"""COCO's precision and recall arrays and its twelve figures, from the match table's bits.

There is one precision-recall curve for each IoU threshold and class. For speed, all curves are computed together in
flat arrays: the classes of the first threshold, then those of the second, and so on. In the shapes below, `curves`
is thresholds × classes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo3.evaluation.matching import AREA_SHIFTS, COCO_IOUS, MatchTable
from yolo3.evaluation.threads import side_by_side
from yolo3.structures.boxes import Doubles, Flags, Indices

RECALL_LEVELS = np.linspace(0, 1, 101)
FIGURE_NAMES = (
    "AP",
    "AP50",
    "AP75",
    "AP small",
    "AP medium",
    "AP large",
    "AR1",
    "AR10",
    "AR",
    "AR small",
    "AR medium",
    "AR large",
)
_THRESHOLDS = len(COCO_IOUS)
_IOU_50, _IOU_75 = 0, 5  # positions in `COCO_IOUS`
_ALL, _SMALL, _MEDIUM, _LARGE = range(4)  # positions in `COCO_AREAS`


class _TruePositives(NamedTuple):
    """The TPs of all curves: curve after curve, and by falling score within a curve."""

    starts: Indices  # (curves + 1,): the position of each curve's first TP, and the end
    counts: Indices  # (curves,)
    fp_before: NDArray[np.int32]  # (TPs,): how many FPs of its curve rank above each TP


def summarise(table: MatchTable) -> tuple[list[float], Doubles]:
    """pycocotools' twelve figures in its order, and each class's AP. A figure without objects is -1."""
    first, second = side_by_side(
        lambda: [precision_and_recall(table, area) for area in (_ALL, _SMALL)],
        lambda: [precision_and_recall(table, area) for area in (_MEDIUM, _LARGE)],
        len(table.order),
    )
    precision, recall = zip(*first, *second, strict=True)
    values = {
        "AP": precision[_ALL],
        "AP50": precision[_ALL][_IOU_50],
        "AP75": precision[_ALL][_IOU_75],
        "AP small": precision[_SMALL],
        "AP medium": precision[_MEDIUM],
        "AP large": precision[_LARGE],
        "AR1": _recall_with_cap(table, 1),
        "AR10": _recall_with_cap(table, 10),
        "AR": recall[_ALL],
        "AR small": recall[_SMALL],
        "AR medium": recall[_MEDIUM],
        "AR large": recall[_LARGE],
    }
    figures = [_mean_of_defined(values[name]) for name in FIGURE_NAMES]
    return figures, np.where(table.objects > 0, precision[_ALL].mean(axis=(0, 2)), np.nan)


def class_aps(table: MatchTable, area: int) -> Doubles:
    """AP@[.5:.95] in one of `COCO_AREAS`; -1 for a class without objects there."""
    return precision_and_recall(table, area)[0].mean(axis=(0, 2))


def precision_and_recall(table: MatchTable, area: int) -> tuple[Doubles, Doubles]:
    """(thresholds, classes, recall levels) and (thresholds, classes); -1 for a class without objects."""
    objects = _object_counts(table, area)
    tps = _true_positives(table, area)
    precision = _interpolated_precision(tps, _tps_needed(objects)).reshape(_THRESHOLDS, len(objects), -1)
    recall = _recall(tps.counts.reshape(_THRESHOLDS, -1), objects)
    return np.where(objects[:, None] > 0, precision, -1), recall


def _true_positives(table: MatchTable, area: int) -> _TruePositives:
    in_range = table.within_area(area)  # by rank
    tp_bits = _threshold_bits(table.true_bits, area)
    matched_bits = _threshold_bits(table.matched_bits, area)
    matched_bits *= in_range[table.contenders]  # they are subtracted from the detections in the range, below

    # Only the detections that match at some threshold get a slot: one for each threshold.
    relevant = np.flatnonzero(tp_bits | matched_bits)
    ranks = table.contenders[relevant]
    class_starts = np.searchsorted(ranks, table.class_starts)
    threshold_starts = np.arange(_THRESHOLDS)[:, None] * len(ranks)
    curve_starts = np.append(threshold_starts + class_starts[:-1], _THRESHOLDS * len(ranks))  # (curves + 1,)

    tp_slots = np.flatnonzero(_unpack(tp_bits[relevant]))
    tp_starts = np.asarray(np.searchsorted(tp_slots, curve_starts))
    tp_counts = np.diff(tp_starts)

    # An FP is a detection in the area range that matched nothing. The running counts go on from one curve to the
    # next, so their value at the start of each curve is subtracted.
    in_range_count = _running_count(in_range)  # by rank
    matched_count = _running_count(_unpack(matched_bits[relevant]))  # by slot
    at_curve_start = np.tile(in_range_count[table.class_starts[:-1]], _THRESHOLDS) - matched_count[curve_starts[:-1]]
    fp_before = np.tile(in_range_count[ranks + 1], _THRESHOLDS)[tp_slots]
    fp_before -= matched_count[tp_slots + 1]
    fp_before -= np.repeat(at_curve_start, tp_counts)
    return _TruePositives(tp_starts, tp_counts, fp_before)


def _tps_needed(objects: Indices) -> Indices:
    """(curves, recall levels): the position, within its curve, of the first TP that reaches each recall level."""
    distinct_counts, class_rows = np.unique(objects, return_inverse=True)  # many classes have the same count
    rows = []
    for count in distinct_counts.tolist():
        recalls = np.arange(1, count + 1) / max(count, 1)
        rows.append(np.searchsorted(recalls, RECALL_LEVELS))
    return np.tile(np.array(rows)[class_rows], (_THRESHOLDS, 1))


def _interpolated_precision(tps: _TruePositives, needed: Indices) -> Doubles:
    """(curves, recall levels): the best precision at that recall or more, and 0 if the recall is never reached.

    Precision rises only at a TP, so it is computed only there.
    """
    tp_so_far = np.arange(1, len(tps.fp_before) + 1) - np.repeat(tps.starts[:-1], tps.counts)
    precisions = tp_so_far / (tps.fp_before + tp_so_far + np.spacing(1))
    precisions = np.append(precisions, 0)  # `reduceat` needs a value at the end position too

    # First the best precision from each recall level to the next, then the best of all later levels.
    level_starts = tps.starts[:-1, None] + np.minimum(needed, tps.counts[:, None])
    best = np.maximum.reduceat(precisions, level_starts.ravel()).reshape(needed.shape)
    best *= needed < tps.counts[:, None]
    return np.maximum.accumulate(best[:, ::-1], axis=1)[:, ::-1]


def _recall_with_cap(table: MatchTable, cap: int) -> Doubles:
    """(thresholds, classes): recall over all areas when each image and class keeps only its best `cap` detections."""
    is_tp = _unpack(_threshold_bits(table.true_bits, _ALL) * (table.places < cap))
    class_starts = np.searchsorted(table.contenders, table.class_starts)
    curve_starts = np.arange(_THRESHOLDS)[:, None] * len(table.contenders) + class_starts  # (thresholds, classes + 1)
    tp_counts = np.diff(_running_count(is_tp)[curve_starts])
    return _recall(tp_counts, _object_counts(table, _ALL))


def _object_counts(table: MatchTable, area: int) -> Indices:
    """(classes,): the objects in the area range that are not ignored."""
    counted = _threshold_bits(table.counted_bits, area) > 0
    return np.bincount(table.truth.class_ids[counted], minlength=len(table.truth.class_names))


def _recall(tp_counts: Indices, objects: Indices) -> Doubles:
    return np.where(objects > 0, tp_counts / np.maximum(objects, 1), -1)


def _mean_of_defined(values: Doubles) -> float:
    defined = values[values > -1]
    return float(defined.mean()) if len(defined) else -1.0


def _threshold_bits(bits: Indices, area: int) -> NDArray[np.int16]:
    """The bits of one area range: one for each IoU threshold."""
    mask = (1 << _THRESHOLDS) - 1
    return ((bits >> AREA_SHIFTS[area]) & mask).astype(np.int16)


def _unpack(bits: NDArray[np.int16]) -> Flags:
    """(thresholds × len(bits),): the flags of the first threshold, then those of the second, and so on."""
    masks = 1 << np.arange(_THRESHOLDS, dtype=np.int16)
    return ((bits & masks[:, None]) > 0).ravel()


def _running_count(flags: Flags) -> NDArray[np.int32]:
    """(len(flags) + 1,): how many flags are set before each position, and before the end."""
    counts = np.empty(len(flags) + 1, np.int32)
    counts[0] = 0
    counts[1:] = flags
    return np.cumsum(counts, out=counts)
