"""From the heads' raw outputs to scored boxes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo3.models.layers import Yolo
from yolo3.models.network import Floats, Network
from yolo3.structures.boxes import Doubles, Indices, centred_to_corners
from yolo3.structures.detections import SCORE_DECIMALS, Detections

_MAX_LOG_SIZE = 30  # keeps areas finite
_ROUNDING = 10.0**-SCORE_DECIMALS  # rounding lifts a score by less than this
_FEWEST_CELLS = 32  # so that the best score is known even if nothing passes


class Cells(NamedTuple):
    """Those of one head's predictions that may hold an object."""

    grid: tuple[int, int]  # rows, columns
    places: Indices  # ascending, among (rows, columns, anchors)
    values: Floats  # (places, 5 + classes)


def lowest_objectness(min_scores: Doubles) -> float:
    """As a logit. A score never exceeds its objectness, so nearly every cell is rejected before any arithmetic."""
    floor = min(min_scores.min(), 1) - _ROUNDING
    return math.log(floor / (1 - floor)) if floor > 0 else -math.inf


def likely_rows(predictions: Floats, lowest: float) -> Indices:
    rows = np.flatnonzero(predictions[:, 4] > lowest)
    if len(rows) >= _FEWEST_CELLS:
        return rows
    return np.sort(np.argpartition(-predictions[:, 4], min(_FEWEST_CELLS, len(predictions)) - 1)[:_FEWEST_CELLS])


def likely_cells(raw: Floats, head: Yolo, lowest: float) -> Cells:
    """From one image's (rows, columns, anchors * (5 + classes))."""
    predictions = raw.reshape(-1, 5 + head.classes)
    places = likely_rows(predictions, lowest)
    return Cells((raw.shape[0], raw.shape[1]), places, predictions[places])


def decode(
    heads: Sequence[Cells], network: Network, canvas: tuple[int, int], min_scores: Doubles
) -> tuple[Detections, float]:
    """Each pair of a box and a class whose rounded score reaches that class's minimum, best first, in input pixels.

    Also the best score that was seen, however low.
    """
    parts = [_decode_head(cells, head, canvas, min_scores) for cells, head in zip(heads, network.heads, strict=True)]
    boxes, scores, class_ids, best = map(np.concatenate, zip(*parts, strict=True))
    found = Detections(boxes, scores, class_ids, network.class_names)[np.argsort(-scores, kind="stable")]
    return found, round(float(best.max()), SCORE_DECIMALS)


def _decode_head(cells: Cells, head: Yolo, canvas: tuple[int, int], min_scores: Doubles) -> tuple[NDArray[Any], ...]:
    likely = _sigmoid(cells.values[:, 4:])
    all_scores = likely[:, :1] * likely[:, 1:]
    rows, class_ids = np.nonzero(all_scores > min_scores.min() - _ROUNDING)
    scores = all_scores[rows, class_ids].astype(np.float64).round(SCORE_DECIMALS)
    passed = scores >= min_scores[class_ids]
    rows = rows[passed]

    row, column, place = np.unravel_index(cells.places[rows], (*cells.grid, len(head.mask)))
    offsets = cells.values[rows, :4].astype(np.float64)
    within = head.scale_x_y * _sigmoid(offsets[:, :2]) - (head.scale_x_y - 1) / 2
    centres = (np.column_stack([column, row]) + within) * (canvas[0] / cells.grid[1], canvas[1] / cells.grid[0])
    anchors = np.array([head.anchors[index] for index in head.mask])[place]
    boxes = centred_to_corners(np.hstack([centres, anchors * np.exp(offsets[:, 2:].clip(max=_MAX_LOG_SIZE))]))
    return boxes, scores[passed], class_ids[passed], all_scores.max(keepdims=True)[0]


def _sigmoid(values: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-values))
