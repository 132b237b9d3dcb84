"""From the heads' raw outputs to scored boxes."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo3.io.images import Pixels
from yolo3.models.heads.head import CellSize, Head, Priors, lowest_bound
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles, Indices
from yolo3.structures.detections import SCORE_DECIMALS, Detections

ROUNDING = 10.0**-SCORE_DECIMALS  # rounding lifts a score by less than this
_FEWEST_CELLS = 32  # so that the best score is known even if nothing passes


class Cells(NamedTuple):
    """Those of one head's predictions that may hold an object."""

    cell_size: CellSize
    columns: int  # of its grid
    slots: Indices  # ascending
    predictions: Floats  # (slots, depth)


class Decoded(NamedTuple):
    candidates: Detections  # each pair of a box and a class that reaches its minimum, best first, in input pixels
    best_score: float  # known even if it is too low for a candidate


Output = list[Cells] | Decoded  # what an engine makes of one canvas


def _likely_rows(objectness: Floats, lowest: float) -> Indices:
    rows = (objectness > lowest).nonzero()[0]
    if len(rows) >= _FEWEST_CELLS:
        return rows
    return np.sort(np.argpartition(-objectness, min(_FEWEST_CELLS, len(objectness)) - 1)[:_FEWEST_CELLS])


def likely_cells(outputs: Sequence[Floats], heads: Sequence[Head], canvas: Pixels, min_scores: Doubles) -> list[Cells]:
    """From one canvas's (rows, columns, channels) for each head."""
    likely, lowest = [], lowest_bound(min_scores.min())
    for raw, head in zip(outputs, heads, strict=True):
        predictions = head.side_by_side(_NumpyOps(), raw).reshape(-1, head.anchor_count, head.depth)  # in any layout
        slots = _likely_rows(head.score_bound(predictions).ravel(), lowest)
        cell_size = canvas.shape[1] / raw.shape[1], canvas.shape[0] / raw.shape[0]
        likely.append(Cells(cell_size, raw.shape[1], slots, predictions[np.divmod(slots, head.anchor_count)]))
    return likely


def decode(outputs: Sequence[Output], network: Network, min_scores: Doubles) -> list[Decoded]:
    """Several canvases take hardly longer than one, since the time goes into NumPy's calls and not into its loops."""

    def cell_sizes(output: Output) -> list[CellSize]:
        return [] if isinstance(output, Decoded) else [cells.cell_size for cells in output]

    decoded: list[Any] = []
    for sizes, group in groupby(outputs, cell_sizes):
        alike = list(group)
        decoded += _decode_cells(alike, network, min_scores) if sizes else alike
    return decoded


def _decode_cells(outputs: Sequence[Any], network: Network, min_scores: Doubles) -> list[Decoded]:
    parts, best = [], np.zeros(len(outputs))
    for head, cells in zip(network.heads, zip(*outputs, strict=True), strict=True):
        counts = np.array([len(each.slots) for each in cells])
        predictions = np.concatenate([each.predictions for each in cells])
        all_scores = head.scores(_NumpyOps(), predictions)
        best = np.fmax(best, np.maximum.reduceat(all_scores.ravel(), (counts.cumsum() - counts) * head.classes))
        rows, class_ids, scores = passing(all_scores, min_scores)
        canvases = np.repeat(np.arange(len(cells)), counts)[rows]
        cell, anchor = np.divmod(np.concatenate([each.slots for each in cells])[rows], head.anchor_count)
        row, column = np.divmod(cell, np.array([each.columns for each in cells])[canvases])
        priors = Priors(
            np.column_stack([column, row]), cells[0].cell_size, head.own_anchors(cells[0].cell_size)[anchor]
        )
        parts.append(
            (canvases, head.boxes(_NumpyOps(), predictions[rows].astype(np.float64), priors), scores, class_ids)
        )

    canvases, boxes, scores, class_ids = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((-scores, canvases))
    found = Detections.unchecked(boxes[order], scores[order], class_ids[order], class_names=network.class_names)
    return list(map(Decoded, by_image(found, canvases, len(outputs)), best.round(SCORE_DECIMALS).tolist(), strict=True))


def by_image(found: Detections, images: Indices, count: int) -> list[Detections]:
    """Splits rows that are in the order of their images."""
    ends = np.bincount(images, minlength=count).cumsum().tolist()
    return [found[start:end] for start, end in pairwise([0, *ends])]


def best_pairs(boxes: Floats, scores: Floats, class_ids: Indices, network: Network, min_scores: Doubles) -> Decoded:
    """From a graph that decodes, with a row for each pair of a box and a class."""
    rounded = scores.astype(np.float64).round(SCORE_DECIMALS)
    rows = np.flatnonzero(rounded >= min_scores[class_ids])
    rows = rows[np.argsort(-rounded[rows], kind="stable")]
    found = Detections(boxes[rows].astype(np.float64), rounded[rows], class_ids[rows], network.class_names)
    return Decoded(found, float(rounded.max(initial=0)))


def passing(all_scores: Floats, min_scores: Doubles) -> tuple[Indices, Indices, Doubles]:
    """The rows, classes and rounded scores that reach their class's minimum."""
    rows, class_ids = np.divmod(np.flatnonzero(all_scores > min_scores.min() - ROUNDING), all_scores.shape[1])
    scores = all_scores[rows, class_ids].astype(np.float64).round(SCORE_DECIMALS)
    passed = scores >= min_scores[class_ids]
    return rows[passed], class_ids[passed], scores[passed]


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
