"""The same detections under four tools' rules, with each difference traced to the rule that makes it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo3.evaluation.curves import class_curves, mean_average_precision
from yolo3.evaluation.matching import MatchTable, Protocol, match
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import box_areas, to_voc_pixels

_DARKNET_MIN_SCORE = 0.005


class Step(NamedTuple):
    rule: str
    change: float


class Verdict(NamedTuple):
    tool: str
    map: float
    steps: list[Step]  # from VOC all-point to this figure


def explain(table: MatchTable) -> list[Verdict]:
    """All at IoU 0.5."""
    truth, found = table.truth, table.detections

    def matched(
        truth: BoxTable, found: BoxTable, protocol: Protocol = "voc", iou: float = 0.5, cap: int = 2**62
    ) -> MatchTable:
        return match(truth, found, protocol, np.full(len(truth.class_names), iou), cap)

    def interpolated(table: MatchTable, protocol: Protocol) -> float:
        return float(np.mean([curve.average_precision(protocol) for curve in class_curves(table).values()]))

    voc = matched(truth, found)
    start = mean_average_precision(voc)

    def verdict(tool: str, figures: dict[str, float]) -> Verdict:
        values = [start, *figures.values()]
        return Verdict(tool, values[-1], [Step(*step) for step in zip(figures, np.diff(values).tolist(), strict=True)])

    assert found.scores is not None
    plain, narrow = truth[~truth.ignored], found
    if truth.format not in ("coco", "yolo"):  # continuous labels have no extra pixel to lose
        plain, narrow = _without_extra_pixel(plain), _without_extra_pixel(narrow)
    strict = matched(plain, narrow[found.scores > _DARKNET_MIN_SCORE], iou=np.nextafter(0.5, 1))
    share_with_objects = np.count_nonzero(strict.objects) / len(truth.class_names)
    without_difficult = matched(truth[~truth.ignored], found)
    darknet = {
        "difficult objects are deleted, so a hit on one is false": mean_average_precision(without_difficult),
        "a box is one pixel narrower and shorter": mean_average_precision(matched(plain, narrow)),
        "IoU must be above 0.5, and the score above 0.005": mean_average_precision(strict),
        "a class without objects counts as 0": mean_average_precision(strict) * share_with_objects,
    }
    uncapped = matched(truth, found, "coco")
    coco = {
        "a detection takes the best free object, and a crowd absorbs what lies in it": interpolated(uncapped, "voc"),
        "precision is sampled at 101 recalls": mean_average_precision(uncapped),
        "each image and class keeps its best 100": mean_average_precision(matched(truth, found, "coco", cap=100)),
    }
    return [
        Verdict("VOC all-point (VOC2010 and later, Cartucho/mAP)", start, []),
        verdict("VOC2007 11-point", {"precision is sampled at 11 recalls": interpolated(voc, "voc07")}),
        verdict("Darknet map", darknet),
        verdict("COCO AP50", coco),
    ]


def _without_extra_pixel(table: BoxTable) -> BoxTable:
    """Darknet takes `xmax - xmin` as the width."""
    boxes = to_voc_pixels(table.boxes)
    return replace(table, boxes=boxes, box_areas=box_areas(boxes))
