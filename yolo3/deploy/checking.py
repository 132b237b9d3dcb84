"""Runs an exported file in its own runtime, and compares what it finds with `detect`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from yolo3.errors import counted
from yolo3.inference.detector import YOLO
from yolo3.inference.engines.graph_engine import GraphEngine
from yolo3.inference.engines.runtimes import RUNTIMES
from yolo3.inference.letterbox import place, shrink
from yolo3.inference.nms import suppress
from yolo3.inference.proposing import Proposals, Proposer
from yolo3.io.images import LoadedImage
from yolo3.models.exported import ExportedWeights, Nms
from yolo3.models.network import Network
from yolo3.structures.boxes import Doubles, Grouped, Indices, box_areas, overlapping_pairs
from yolo3.structures.detections import Detections


class _Tolerance(NamedTuple):
    score: float
    box: float  # as a share of the box's longer side


_SAME_PIXELS = {"float32": _Tolerance(0.005, 0.005), "float16": _Tolerance(0.05, 0.05)}
# Each library rounds a resized pixel in its own way, which has moved a score by up to 0.05.
_OWN_RESIZING = _Tolerance(0.15, 0.15)
_SMALL_BOX = 0.1  # of the image's longer side; a smaller box is judged as if it were this large
_FLOAT32_ROUNDING = 1e-6
_BEST = 100  # candidates in each image, for a file without NMS
_NMS_SLACK = 0.05  # of IoU, and as a share of the detections: a near tie may fall either way


@dataclass(frozen=True)
class Check:
    """How far an exported file is from `detect` in float32.

    Attributes:
        runtime: What ran the file.
        images: How many images were compared.
        boxes: How many of the file's boxes were compared.
        box_difference: The largest difference of a corner, in the image's pixels.
        score_difference: The largest difference of a score.
    """

    runtime: str
    images: int
    boxes: int
    box_difference: float
    score_difference: float

    def __str__(self) -> str:
        start = f"Checked in {self.runtime} on {counted(self.images, 'image')}"
        if not self.boxes:
            return f"{start}: like detect, it finds nothing there; `images` with its objects would show more"
        return (
            f"{start}: {counted(self.boxes, 'box')} as from detect; the largest difference is"
            f" {self.box_difference:.2g} pixels and {self.score_difference:.2g} in score"
        )


class Disagreement(Exception):
    pass


def check_graph(written: Network, graph: ExportedWeights, original: YOLO, images: Iterable[LoadedImage]) -> Check:
    """Raises `Disagreement`."""
    recipe, differences = graph.recipe, []
    compare = partial(_compare, GraphEngine(written, graph), written, original, recipe.nms)
    for image in images:
        if recipe.resizes:  # also without its resizing, so that all the rest is held to the tight tolerance
            compare(LoadedImage.of(shrink(image.pixels, place(*image.size, written).resized)), _SAME_PIXELS["float32"])
        differences.append(compare(image, _OWN_RESIZING if recipe.resizes else _SAME_PIXELS[recipe.precision]))
    rows = np.concatenate(differences)
    return Check(RUNTIMES[graph.format].title, len(differences), len(rows), *rows.max(axis=0, initial=0).tolist())


def _compare(
    engine: GraphEngine, written: Network, original: YOLO, nms: Nms | None, image: LoadedImage, tolerance: _Tolerance
) -> Doubles:
    """Each box is looked for among the other side's candidates, where a tie in NMS or at a threshold cannot hide it."""
    classes, small_box = written.class_count, _SMALL_BOX * max(image.size)
    # Without NMS: a score that some candidates reach, however little the model finds in this image.
    floors = np.array(nms.scores) if nms else np.full(classes, original.propose(image, np.ones(classes)).best_score / 2)
    lower = np.maximum(floors - tolerance.score, floors / 4)
    proposals = original.propose(image, lower)
    ours, theirs = (
        _in_image(proposals),
        _in_image(Proposer(engine, written, 0 * lower if nms else lower).one(image)),
    )
    if not nms:
        _partners(ours[ours.scores >= floors[0]][:_BEST], theirs, tolerance, small_box)
        return _partners(theirs[theirs.scores >= floors[0]][:_BEST], ours, tolerance, small_box)[1]

    if (theirs.scores < floors[theirs.class_ids] - _FLOAT32_ROUNDING).any():
        raise Disagreement(f"it keeps a score of {theirs.scores.min():.3f}, which is below its threshold")
    exponent, clear_floors = written.heads[-1].distance_exponent, floors + tolerance.score
    if len(theirs) == nms.max_detections:
        clear_floors = np.maximum(clear_floors, theirs.scores[-1] + tolerance.score)
    expected = suppress(proposals.candidates, nms.iou, exponent, nms.max_detections)[: nms.max_detections]
    rows, differences = _partners(theirs, ours, tolerance, small_box, expected)
    is_clear = (ours.scores >= clear_floors[ours.class_ids]) & (box_areas(ours.boxes) > 0)
    # Before clipping, as NMS saw them.
    kept, expected_boxes = proposals.candidates[np.unique(rows)], proposals.candidates[expected[is_clear[expected]]]
    _require_greedy_nms(kept, expected_boxes, nms.iou, exponent)
    return differences


def _in_image(proposals: Proposals) -> Detections:
    return replace(proposals.candidates, boxes=proposals.placement.restore(proposals.candidates.boxes))


def _partners(
    found: Detections, candidates: Detections, tolerance: _Tolerance, small_box: float, likely: Indices | None = None
) -> tuple[Indices, Doubles]:
    """For each detection, a like candidate of its class, and how far the nearest is in pixels and in score.

    Clipping can make boxes equal. Of those it takes a `likely` one first, and each only once.
    """
    by_class = {each: np.flatnonzero(candidates.class_ids == each) for each in np.unique(found.class_ids)}
    partners, differences = np.zeros(len(found), np.int64), np.zeros((len(found), 2))
    handicaps = np.where(np.isin(np.arange(len(candidates)), () if likely is None else likely), 0, 0.1)
    for row, (box, score, class_id) in enumerate(zip(found.boxes, found.scores, found.class_ids, strict=True)):
        same = by_class[class_id]
        gaps = np.column_stack(
            [np.abs(candidates.boxes[same] - box).max(axis=1), np.abs(candidates.scores[same] - score)]
        )
        excess = (gaps / (tolerance.box * max(*(box[2:] - box[:2]), small_box), tolerance.score)).max(axis=1)
        if not (excess <= 1).any():
            corners = ", ".join(f"{corner:.0f}" for corner in box)
            raise Disagreement(f"only one of them finds {found.class_names[class_id]} at {corners} with {score:.3f}")
        partners[row], differences[row] = same[(excess + handicaps[same]).argmin()], gaps[excess.argmin()]
        handicaps[partners[row]] = 0.2
    return partners, differences


def _require_greedy_nms(kept: Detections, expected: Detections, iou: float, exponent: float | None) -> None:
    """However ties fall, each expected box is kept or overlaps one that is, and the kept ones do not overlap."""
    pairs = overlapping_pairs(_grouped(expected), _grouped(kept), max(iou - _NMS_SLACK, 0))
    if (missing := len(expected) - len(np.unique(pairs.first))) > _NMS_SLACK * len(expected):
        raise Disagreement(f"it lacks {missing} of the {len(expected)} detections in an image")
    extra = len(kept) - len(suppress(kept, min(iou + _NMS_SLACK, 1), exponent, len(kept)))
    if extra > _NMS_SLACK * len(kept):
        raise Disagreement(f"{extra} of its {len(kept)} detections in an image overlap a better one")


def _grouped(found: Detections) -> Grouped:
    return Grouped(found.boxes, found.class_ids)
