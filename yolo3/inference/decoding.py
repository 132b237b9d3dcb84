"""From the heads' raw outputs to scored boxes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo3.models.heads.head import Head, Priors
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles, Indices
from yolo3.structures.detections import SCORE_DECIMALS, Detections

_ROUNDING = 10.0**-SCORE_DECIMALS  # rounding lifts a score by less than this
_FEWEST_CELLS = 32  # so that the best score is known even if nothing passes


class Cells(NamedTuple):
    """Those of one head's predictions that may hold an object."""

    grid: tuple[int, int]  # rows, columns
    slots: Indices  # ascending
    predictions: Floats  # (slots, depth)


def likely_rows(objectness: Floats, lowest: float) -> Indices:
    rows = np.flatnonzero(objectness > lowest)
    if len(rows) >= _FEWEST_CELLS:
        return rows
    return np.sort(np.argpartition(-objectness, min(_FEWEST_CELLS, len(objectness)) - 1)[:_FEWEST_CELLS])


def likely_cells(raw: Floats, head: Head, lowest: float) -> Cells:
    """From one image's (rows, columns, channels)."""
    predictions = head.side_by_side(_NumpyOps(), raw).reshape(-1, head.depth)
    slots = likely_rows(head.score_bound(predictions), lowest)
    return Cells((raw.shape[0], raw.shape[1]), slots, predictions[slots])


def decode(
    heads: Sequence[Cells], network: Network, canvas: tuple[int, int], min_scores: Doubles
) -> tuple[Detections, float]:
    """Each pair of a box and a class whose rounded score reaches that class's minimum, best first, in input pixels.

    Also the best score that was seen, however low.
    """
    parts, best = [], 0.0
    for cells, head in zip(heads, network.heads, strict=True):
        all_scores = head.scores(_NumpyOps(), cells.predictions)
        best = max(best, float(all_scores.max()))
        rows, class_ids, scores = passing(all_scores, min_scores)
        parts.append(Detections(_boxes(cells, rows, head, canvas), scores, class_ids, network.class_names))
    return Detections.merge(parts), round(best, SCORE_DECIMALS)


def passing(all_scores: Floats, min_scores: Doubles) -> tuple[Indices, Indices, Doubles]:
    """The rows, classes and rounded scores that reach their class's minimum."""
    rows, class_ids = np.nonzero(all_scores > min_scores.min() - _ROUNDING)
    scores = all_scores[rows, class_ids].astype(np.float64).round(SCORE_DECIMALS)
    passed = scores >= min_scores[class_ids]
    return rows[passed], class_ids[passed], scores[passed]


def _boxes(cells: Cells, rows: Indices, head: Head, canvas: tuple[int, int]) -> Doubles:
    row, column, anchor = np.unravel_index(cells.slots[rows], (*cells.grid, head.anchor_count))
    cell_size = canvas[0] / cells.grid[1], canvas[1] / cells.grid[0]
    priors = Priors(np.column_stack([column, row]), cell_size, head.own_anchors(cell_size)[anchor])
    return head.boxes(_NumpyOps(), cells.predictions[rows].astype(np.float64), priors)


class _NumpyOps:
    exp = staticmethod(np.exp)
    minimum = staticmethod(np.minimum)
    maximum = staticmethod(np.maximum)
    concatenate = staticmethod(np.concatenate)

    def sigmoid(self, values: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-values))

    def softmax(self, values: NDArray[Any]) -> NDArray[Any]:
        powers = np.exp(values - values.max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)
