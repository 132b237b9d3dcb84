"""When mAP is near zero, tries the usual mistakes and names the one that would restore it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from yolo3.datasets.class_numbers import is_numbered
from yolo3.datasets.formats.coco import CATEGORY_IDS
from yolo3.datasets.pairing import pair
from yolo3.datasets.results import Results
from yolo3.errors import Yolo3Error
from yolo3.evaluation.curves import mean_average_precision
from yolo3.evaluation.matching import match
from yolo3.evaluation.result import Evaluation
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import (
    Doubles,
    centred_to_corners,
    corners_to_centred,
    corners_to_xywh,
    from_voc_pixels,
    to_voc_pixels,
    xywh_to_corners,
)

_SUSPICIOUS_MAP = 0.15  # with 80 against 91 ids the first eleven classes still agree
_MIN_GAIN = 0.05
_TRIAL_DETECTIONS = 30_000

# Between COCO's 91 ids and its 80 classes, counted from 0 or from 1.
_ID_OF_INDEX = dict(enumerate(CATEGORY_IDS))
_ID_OF_NUMBER = dict(enumerate(CATEGORY_IDS, 1))
_INDEX_OF_ID = {id_: index for index, id_ in _ID_OF_INDEX.items()}
_NUMBER_OF_ID = {id_: number for number, id_ in _ID_OF_NUMBER.items()}
_ID_MISTAKES: dict[str, Callable[[int], int | None]] = {
    "the class ids are off by one: too low": lambda id_: id_ + 1,
    "the class ids are off by one: too high": lambda id_: id_ - 1 if id_ else None,
    "the class ids count COCO's 80 classes from 0, but the labels use its 91 ids": _ID_OF_INDEX.get,
    "the class ids count COCO's 80 classes from 1, but the labels use its 91 ids": _ID_OF_NUMBER.get,
    "the class ids are COCO's 91, but the labels count its 80 classes from 0": _INDEX_OF_ID.get,
    "the class ids are COCO's 91, but the labels count its 80 classes from 1": lambda id_: _NUMBER_OF_ID.get(id_, 0),
}


def explain_near_zero(result: Evaluation, results: Results) -> list[str]:
    table = result.matches
    if not len(table.detections) or result.map >= _SUSPICIOUS_MAP or result.map_at_iou >= _SUSPICIOUS_MAP:
        return []
    sample = max(1, len(table.truth.images) * _TRIAL_DETECTIONS // len(table.detections))

    def trial(truth: BoxTable, found: BoxTable) -> float:
        truth, found = (side[side.image_ids < sample] for side in (truth, found))
        return mean_average_precision(match(truth, found, "voc", np.full(len(truth.class_names), 0.5)))

    truth, found = table.truth, table.detections
    gains = {cause: trial(truth, replace(found, boxes=boxes, box_areas=None)) for cause, boxes in _box_mistakes(result)}
    if truth.format == "txt":
        truth_as_xywh = replace(truth, boxes=_as_xywh(truth.boxes))
        found_as_xywh = replace(found, boxes=_as_xywh(found.boxes), box_areas=None)
        gains["the labels' boxes are left, top, width, height (xywh)"] = trial(truth_as_xywh, found)
        gains["the boxes on both sides are xywh; give `box_format='xywh'`"] = trial(truth_as_xywh, found_as_xywh)
    if mistake := _with_score_moved(result):
        cause, fixed = mistake
        gains[cause] = trial(truth, fixed)
    for cause, renumbered in _id_mistakes(results):
        with suppress(Yolo3Error):
            paired = pair(result.labels, renumbered)
            gains[cause] = trial(paired.data.table, paired.detections)

    before, cause = trial(truth, found), max(gains, key=gains.__getitem__)
    if gains[cause] >= max(2 * before, before + _MIN_GAIN):
        about = "about " if sample < len(truth.images) else ""
        return [
            f"mAP is near zero, probably because {cause}. Fixed, mAP at IoU 0.5 would be {about}{gains[cause]:.1%}."
        ]
    sides = [name for name, side in (("labels", truth), ("detections", found)) if side.seems_normalised]
    cause = f"the boxes of the {' and the '.join(sides)} are normalised to fractions of the image, not pixels"
    return [f"mAP is near zero, probably because {cause}."] if sides else []


def _with_score_moved(result: Evaluation) -> tuple[str, BoxTable] | None:
    """Our txt has the score first and YOLO's has it last, and other tools do each the other way round."""
    truth, found = result.matches.truth, result.matches.detections
    assert found.scores is not None
    if found.format == "txt":
        corners, scores = np.hsplit(np.column_stack([found.scores, to_voc_pixels(found.boxes)]), [4])
        cause = "each line has its score last, but it belongs before the box"
        return cause, replace(found, boxes=from_voc_pixels(corners), scores=scores.ravel())
    if found.format != "yolo":
        return None
    scale = 1 if truth.normalised or truth.image_sizes is None else np.tile(truth.image_sizes[found.image_ids], 2)
    scores, centred = np.hsplit(np.column_stack([corners_to_centred(found.boxes / scale), found.scores]), [1])
    cause = "each line has its score before the box, but in YOLO's format it comes last"
    return cause, replace(found, boxes=centred_to_corners(centred) * scale, scores=scores.ravel())


def _as_xywh(boxes: Doubles) -> Doubles:
    return from_voc_pixels(xywh_to_corners(to_voc_pixels(boxes)))


def _box_mistakes(result: Evaluation) -> Iterator[tuple[str, Doubles]]:
    """Each cause, with the boxes as they would be without it."""
    truth, found = result.matches.truth, result.matches.detections
    yield "the detections' axes are swapped (top, left, bottom, right)", found.boxes[:, [1, 0, 3, 2]]
    if found.format == "yolo":
        return
    if found.format == "coco":
        written = corners_to_xywh(found.boxes)
        readings = {"corners (xyxy), not x, y, width, height": written}
    else:
        written = found.boxes if found.format == "table" else to_voc_pixels(found.boxes)
        remedy = "; give `box_format='xywh'`" if found.format == "txt" and truth.format != "txt" else ""
        readings = {f"left, top, width, height (xywh){remedy}": xywh_to_corners(written)}
        if found.format == "txt":
            readings["corners (xyxy), but were read as xywh"] = corners_to_xywh(written)
    readings["centre x, centre y, width, height"] = centred_to_corners(written)
    for layout, boxes in readings.items():
        yield f"the detections' boxes are {layout}", boxes

    if not truth.normalised and np.median(np.abs(written)) <= 1:
        with suppress(Yolo3Error):  # without the sizes this cannot be tried
            sizes = result.dataset.image_sizes("", needed=np.empty(0, np.int64))
            as_given = xywh_to_corners(written) if found.format == "coco" else written
            scale = np.tile(sizes[found.image_ids], 2)
            cause = "the detections' boxes are normalised to fractions of the image"
            yield cause, as_given * scale
            for layout, boxes in readings.items():
                without_remedy = layout.partition(";")[0]
                yield f"{cause}, and {without_remedy}", boxes * scale


def _id_mistakes(results: Results) -> Iterator[tuple[str, Results]]:
    table = results.table
    if is_numbered(table):
        for cause, fix in _ID_MISTAKES.items():
            ids = [fix(int(name)) for name in table.class_names]
            names = [str(10**9 + position if id_ is None else id_) for position, id_ in enumerate(ids)]
            yield cause, replace(results, table=replace(table, class_names=names))
