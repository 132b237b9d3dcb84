"""Box geometry. A box is continuous and 0-based: left, top, right, bottom."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

LARGEST_NUMBER = 1e15  # in a label file; products of such numbers stay finite
LARGEST_FRACTION = 1.5  # a normalised box may stick out of the image
_VOC_OFFSET = np.array([1.0, 1.0, 0.0, 0.0])
_PAIRS_AT_ONCE = 1 << 14  # keeps the temporaries in the processor's cache
_COLUMN_BITS = 10


def from_voc_pixels(boxes: Doubles) -> Doubles:
    """VOC counts pixels from 1 and puts both corners inside the box."""
    return boxes - _VOC_OFFSET


def to_voc_pixels(boxes: Doubles) -> Doubles:
    return boxes + _VOC_OFFSET


def xywh_to_corners(boxes: Doubles) -> Doubles:
    corners = boxes.copy()
    corners[:, 2] += boxes[:, 0]
    corners[:, 3] += boxes[:, 1]
    return corners


def corners_to_xywh(boxes: Doubles) -> Doubles:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def centred_to_corners(boxes: Doubles) -> Doubles:
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def corners_to_centred(boxes: Doubles) -> Doubles:
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def box_areas(boxes: Doubles) -> Doubles:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def paired_ious(a: Doubles, b: Doubles) -> Doubles:
    """Of each row with the same row of the other."""
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(axis=1)
    return shared / np.maximum(box_areas(a) + box_areas(b) - shared, 1e-300)


class Grouped(NamedTuple):
    """Boxes that are compared only within a group, such as one class in one image."""

    boxes: Doubles
    groups: Indices
    areas: Doubles | None = None  # where a file gave width and height, their product is exact


class Pairs(NamedTuple):
    first: Indices
    second: Indices
    iou: Doubles

    def where(self, rows: Flags | Indices) -> Pairs:
        return Pairs(self.first[rows], self.second[rows], self.iou[rows])


def overlapping_pairs(first: Grouped, second: Grouped, min_iou: float, crowd: Flags | None = None) -> Pairs:
    """Every pair from one group that overlaps with an IoU of `min_iou` or more.

    `crowd` marks boxes of `first` whose overlap is measured against the other box's area alone.
    """
    nothing = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    chunks = [nothing, *overlap_chunks(first, second, min_iou, crowd)]
    return Pairs(
        np.concatenate([chunk.first for chunk in chunks]),
        np.concatenate([chunk.second for chunk in chunks]),
        np.concatenate([chunk.iou for chunk in chunks]),
    )


def overlap_chunks(first: Grouped, second: Grouped, min_iou: float, crowd: Flags | None = None) -> Iterator[Pairs]:
    """`overlapping_pairs` in pieces of bounded size."""
    if not len(first.boxes) or not len(second.boxes):
        return
    order, starts, counts = _neighbours(first, second, min_iou, crowd)
    ends = np.cumsum(counts)
    cuts = sorted({0, *np.searchsorted(ends, np.arange(0, ends[-1], _PAIRS_AT_ONCE)).tolist(), len(ends)})
    offsets = starts - (ends - counts)
    for low, high in pairwise(cuts):
        i = np.repeat(np.arange(low, high), counts[low:high])
        j = order[offsets[i] + np.arange(ends[low] - counts[low], ends[high - 1])]
        a, b = first.boxes.take(i, axis=0), second.boxes.take(j, axis=0)
        width = np.minimum(a[:, 2], b[:, 2]) - np.maximum(a[:, 0], b[:, 0])
        height = np.minimum(a[:, 3], b[:, 3]) - np.maximum(a[:, 1], b[:, 1])
        intersection = np.maximum(width, 0) * np.maximum(height, 0)
        area_b = box_areas(b) if second.areas is None else second.areas[j]
        union = area_b + (box_areas(a) if first.areas is None else first.areas[i]) - intersection
        if crowd is not None:
            union = np.where(crowd[i], area_b, union)
        with np.errstate(divide="ignore", invalid="ignore"):
            iou = intersection / union
        yield Pairs(i, j, iou).where(np.flatnonzero(iou >= max(min_iou, 1e-300)))


def _neighbours(first: Grouped, second: Grouped, min_iou: float, crowd: Flags | None) -> tuple[Indices, ...]:
    """The rows of `second` sorted by group and centre x, then a start and a count for each box of `first`.

    Only the boxes in that range of the sorted rows can overlap the box enough.
    """
    left, right = first.boxes[:, 0], first.boxes[:, 2]
    widths = np.maximum(right - left, 0)
    centres = second.boxes[:, 0] + second.boxes[:, 2]  # every position here is doubled
    reach = widths + max((second.boxes[:, 2] - second.boxes[:, 0]).max(), 0)
    if min_iou > 0:  # the centres of boxes with that IoU lie no further apart than this
        near = np.minimum(reach, widths * ((1 - min_iou) / min_iou))
        reach = near if crowd is None else np.where(crowd, reach, near)
    reach += 1e-6 * (widths + 1)

    # Group, column and row number share one integer, because sorting plain integers is several times faster.
    row_bits = len(centres).bit_length()
    group_bits = int(max(first.groups.max(), second.groups.max())).bit_length()
    column_bits = min(_COLUMN_BITS, 62 - row_bits - group_bits)
    origin = 2 * left.min()
    scale = (1 << column_bits) / max(2 * right.max() - origin, 1e-9)

    def keys(groups: Indices, positions: Doubles) -> Indices:
        positions -= origin
        positions *= scale
        key = positions.clip(0, (1 << column_bits) - 1, out=positions).astype(np.int64)
        key += groups << column_bits
        key <<= row_bits
        return key

    ranked = keys(second.groups, centres)
    ranked += np.arange(len(ranked))
    ranked.sort()
    starts = np.searchsorted(ranked, keys(first.groups, left + right - reach))
    stops = np.searchsorted(ranked, keys(first.groups, left + right + reach) + (1 << row_bits))
    ranked &= (1 << row_bits) - 1
    return ranked, starts, stops - starts
