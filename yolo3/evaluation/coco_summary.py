"""COCO's precision and recall arrays and its twelve figures, from the match table's bits."""

import numpy as np
from numpy.typing import NDArray

from yolo3.evaluation.matching import AREA_SHIFTS, COCO_AREAS, COCO_IOUS, MatchTable
from yolo3.structures.boxes import Doubles, Flags, Indices

RECALL_LEVELS = np.linspace(0, 1, 101)
FIGURE_NAMES = (
    *("AP", "AP50", "AP75", "AP small", "AP medium", "AP large"),
    *("AR1", "AR10", "AR", "AR small", "AR medium", "AR large"),
)
_THRESHOLDS = len(COCO_IOUS)


def precision_and_recall(table: MatchTable, area: int) -> tuple[Doubles, Doubles]:
    """(IoU thresholds, classes, recall levels) and (IoU thresholds, classes); -1 for a class without objects.

    The precision envelope peaks only at true positives, so it is computed at those alone.
    """
    inside = table.within_area(area)
    true, matched = (_area_bits(bits, area) for bits in (table.true_bits, table.matched_bits))
    matched *= inside[table.contenders]
    relevant = np.flatnonzero(true | matched)
    ranks, class_count = table.contenders[relevant], len(table.class_starts) - 1

    # Every (threshold, class) is a segment of one flat array, in which each contender has a slot.
    first_slots = np.searchsorted(ranks, table.class_starts)
    segment_slots = np.r_[
        (np.arange(_THRESHOLDS)[:, None] * len(ranks) + first_slots[:-1]).ravel(), _THRESHOLDS * len(ranks)
    ]
    slots = np.flatnonzero(_unpack(true[relevant]))
    bounds = np.asarray(np.searchsorted(slots, segment_slots))
    hits = np.diff(bounds)

    # A false positive is a detection in the area range that matched nothing.
    inside_so_far, matched_so_far = _running_count(inside), _running_count(_unpack(matched[relevant]))
    before_segment = np.tile(inside_so_far[table.class_starts[:-1]], _THRESHOLDS) - matched_so_far[segment_slots[:-1]]
    false = (
        np.tile(inside_so_far[ranks + 1], _THRESHOLDS)[slots]
        - matched_so_far[slots + 1]
        - np.repeat(before_segment, hits)
    )
    found = np.arange(1, len(slots) + 1) - np.repeat(bounds[:-1], hits)
    precisions = np.r_[found / (false + found + np.spacing(1)), 0]

    objects = _objects(table, area)
    sizes, size_of_class = np.unique(objects, return_inverse=True)
    needed = np.array(
        [np.searchsorted(np.arange(1, size + 1) / max(size, 1), RECALL_LEVELS) for size in sizes.tolist()]
    )
    needed = np.tile(needed[size_of_class], (_THRESHOLDS, 1))
    peaks = np.maximum.reduceat(precisions, (bounds[:-1, None] + np.minimum(needed, hits[:, None])).ravel())
    peaks = peaks.reshape(needed.shape) * (needed < hits[:, None])
    envelope = np.maximum.accumulate(peaks[:, ::-1], axis=1)[:, ::-1].reshape(_THRESHOLDS, class_count, -1)
    return np.where(objects[:, None] > 0, envelope, -1), _share(hits.reshape(_THRESHOLDS, -1), objects)


def summarise(table: MatchTable) -> tuple[list[float], Doubles]:
    """pycocotools' twelve figures in its order, and each class's AP. A figure without objects is -1."""
    precisions, recalls = zip(*(precision_and_recall(table, area) for area in range(len(COCO_AREAS))), strict=True)
    everything = precisions[0]
    arrays = [
        everything,
        everything[0],
        everything[5],
        *precisions[1:],
        _recall(table, 1),
        _recall(table, 10),
        *recalls,
    ]
    figures = [float(array[array > -1].mean()) if (array > -1).any() else -1.0 for array in arrays]
    return figures, np.where(table.objects > 0, everything.mean(axis=(0, 2)), np.nan)


def _recall(table: MatchTable, cap: int) -> Doubles:
    """Recall over all areas when each image and class keeps only its best `cap` detections."""
    true = _unpack(_area_bits(table.true_bits, 0) * (table.places < cap))
    slots = np.arange(_THRESHOLDS)[:, None] * len(table.places) + np.searchsorted(table.contenders, table.class_starts)
    return _share(np.diff(_running_count(true)[slots]), _objects(table, 0))


def _objects(table: MatchTable, area: int) -> Indices:
    counted = _area_bits(table.counted_bits, area) > 0
    return np.bincount(table.truth.class_ids[counted], minlength=len(table.truth.class_names))


def _share(hits: Indices, objects: Indices) -> Doubles:
    return np.where(objects > 0, hits / np.maximum(objects, 1), -1)


def _area_bits(bits: Indices, area: int) -> NDArray[np.int16]:
    return (bits >> AREA_SHIFTS[area] & (1 << _THRESHOLDS) - 1).astype(np.int16)


def _unpack(bits: NDArray[np.int16]) -> Flags:
    """The flags of the first threshold, then those of the second, and so on."""
    return (bits & (1 << np.arange(_THRESHOLDS, dtype=np.int16))[:, None] > 0).ravel()


def _running_count(flags: Flags) -> NDArray[np.int32]:
    """How many are set before each position, and before the end."""
    counts = np.empty(len(flags) + 1, np.int32)
    counts[0], counts[1:] = 0, flags
    return np.cumsum(counts, out=counts)
