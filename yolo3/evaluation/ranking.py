"""Stable sorts, built from sorts of plain integers, which NumPy does several times faster."""

import numpy as np

from yolo3.structures.boxes import Doubles, Indices


def order_by(keys: Indices) -> Indices:
    """A stable argsort of non-negative keys."""
    row_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + row_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys << row_bits
    packed += np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def rank_order(class_ids: Indices, scores: Doubles, image_ids: Indices) -> Indices:
    """Rows by class, then by falling score. Ties keep the order of the images, then of the rows."""
    if not len(scores):
        return np.empty(0, np.int64)
    if (image_ids[1:] < image_ids[:-1]).any():
        by_image = order_by(image_ids)
        return by_image[rank_order(class_ids[by_image], scores[by_image], image_ids[by_image])]

    # Scores are put into as many steps as the integer has room for. That nearly always tells them apart.
    step_bits = min(52, 62 - len(scores).bit_length() - int(class_ids.max()).bit_length())
    keys = scores.max() - scores
    keys *= ((1 << step_bits) - 1) / max(keys.max(), 1e-200)
    steps = keys.astype(np.int64)
    del keys  # so that the next array can take its memory
    steps += class_ids << step_bits
    order = order_by(steps)
    ranked = scores[order]
    rises = np.flatnonzero(ranked[1:] > ranked[:-1])
    shared = steps[order[rises]]
    shared = shared[shared == steps[order[rises + 1]]]
    if len(shared):  # sort the steps that hold different scores
        places = np.flatnonzero(np.isin(steps[order], shared))
        rows = order[places]
        order[places] = rows[np.lexsort((-scores[rows], steps[rows]))]
    return order


def places_in_runs(keys: Indices) -> Indices:
    """For each of the sorted keys, how many equal ones come before it."""
    starts = np.arange(len(keys))
    starts[1:] *= keys[1:] != keys[:-1]
    return np.arange(len(keys)) - np.maximum.accumulate(starts)
