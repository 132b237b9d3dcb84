"""From the heads' raw outputs to scored boxes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolo3.boxes import Doubles, Indices, centred_to_corners
from yolo3.detections import SCORE_DECIMALS, Detections
from yolo3.network.description import Floats, Network
from yolo3.network.layers import Yolo

_MAX_LOG_SIZE = 30  # keeps areas finite


def decode(outputs: Sequence[Floats], network: Network, canvas: tuple[int, int], min_scores: Doubles) -> Detections:
    """Each pair of a box and a class whose rounded score reaches that class's minimum, best first, in input pixels.

    Each output is one image's (rows, columns, anchors * (5 + classes)).
    """
    parts = [_decode_head(raw, head, canvas, min_scores) for raw, head in zip(outputs, network.heads, strict=True)]
    boxes, scores, class_ids = map(np.concatenate, zip(*parts, strict=True))
    return Detections(boxes, scores, class_ids, network.class_names)[np.argsort(-scores, kind="stable")]


def best_score(outputs: Sequence[Floats], network: Network) -> float:
    """The highest score in one image's outputs, however low."""
    heads = (raw.reshape(-1, 5 + head.classes) for raw, head in zip(outputs, network.heads, strict=True))
    best = max((_sigmoid(cells[:, 4]) * _sigmoid(cells[:, 5:].max(axis=1))).max() for cells in heads)
    return round(float(best), SCORE_DECIMALS)


def _decode_head(
    raw: Floats, head: Yolo, canvas: tuple[int, int], min_scores: Doubles
) -> tuple[Doubles, Doubles, Indices]:
    grid = (*raw.shape[:2], len(head.mask))
    predictions = raw.reshape(-1, 5 + head.classes)
    floor = min(min_scores.min(), 1) - 10.0**-SCORE_DECIMALS  # rounding may lift a score by less than this

    # A score never exceeds its objectness, so nearly every cell is rejected before any arithmetic.
    cells = np.flatnonzero(predictions[:, 4] > (math.log(floor / (1 - floor)) if floor > 0 else -math.inf))
    likely = _sigmoid(predictions[cells, 4:])
    all_scores = likely[:, :1] * likely[:, 1:]
    kept, class_ids = np.nonzero(all_scores > floor)
    scores = all_scores[kept, class_ids].astype(np.float64).round(SCORE_DECIMALS)
    passed = scores >= min_scores[class_ids]
    cells = cells[kept[passed]]

    row, column, anchor = np.unravel_index(cells, grid)
    offsets = predictions[cells, :4].astype(np.float64)
    within = head.scale_x_y * _sigmoid(offsets[:, :2]) - (head.scale_x_y - 1) / 2
    centres = (np.column_stack([column, row]) + within) * (canvas[0] / grid[1], canvas[1] / grid[0])
    sizes = np.array([head.anchors[index] for index in head.mask])[anchor] * np.exp(
        offsets[:, 2:].clip(max=_MAX_LOG_SIZE)
    )
    return centred_to_corners(np.hstack([centres, sizes])), scores[passed], class_ids[passed]


def _sigmoid(values: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-values))
