"""AP on parts of the data: by object size, by subfolder, and by VOC's flags."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo3.evaluation.coco_summary import class_aps
from yolo3.evaluation.curves import Curve
from yolo3.evaluation.matching import COCO_AREAS, MatchTable, Outcome, match, object_areas
from yolo3.structures.boxes import Doubles, Flags

SIZES = ("small", "medium", "large")
MOST_FOLDERS = 100  # those with the most objects


class Slice(NamedTuple):
    map: float  # over the classes that have objects in the slice
    objects: int
    recall: float  # at the thresholds
    classes: dict[str, float]  # each one's AP


def slices(table: MatchTable, thresholds: Doubles) -> dict[str, dict[str, Slice]]:
    """For each way of dividing the objects that the labels allow, the parts that have objects."""
    divisions = {
        "size": _by_size(table, thresholds),
        "folder": _by_folder(table, thresholds),
        "truncated": _by_flag(table, thresholds, table.truth.truncated, "truncated"),
        "occluded": _by_flag(table, thresholds, table.truth.occluded, "occluded"),
    }
    return {name: parts for name, division in divisions.items() if (parts := dict(division))}


def _by_size(table: MatchTable, thresholds: Doubles) -> Iterator[tuple[str, Slice]]:
    """COCO's rule under every protocol: an FP counts only if it has that size itself."""
    if table.truth.normalised:
        return
    areas = object_areas(table.truth)
    for area, name in enumerate(SIZES, 1):
        low, high = COCO_AREAS[area]
        wanted = table.counted & (areas >= low) & (areas <= high)
        if wanted.any():
            aps = class_aps(table, area) if table.protocol == "coco" else _aps(_only(table, wanted), area)
            yield name, _slice(table, thresholds, wanted, aps)


def _by_flag(table: MatchTable, thresholds: Doubles, flags: Flags | None, name: str) -> Iterator[tuple[str, Slice]]:
    """An FP has no flag, so it counts against both parts."""
    parts = {} if flags is None else {name: table.counted & flags, f"not {name}": table.counted & ~flags}
    for part, wanted in parts.items():
        if wanted.any():
            yield part, _slice(table, thresholds, wanted, _aps(_only(table, wanted)))


def _by_folder(table: MatchTable, thresholds: Doubles) -> Iterator[tuple[str, Slice]]:
    truth, found = table.truth, table.detections
    names, folder_of = np.unique([name.rpartition("/")[0] or "." for name in truth.images], return_inverse=True)
    if len(names) < 2:
        return
    of_objects, of_detections = folder_of[truth.image_ids], folder_of[found.image_ids]
    sizes = np.bincount(of_objects[table.counted], minlength=len(names))
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_FOLDERS])
    for folder in largest[sizes[largest] > 0].tolist():
        objects, detections = (
            truth[np.flatnonzero(of_objects == folder)],
            found[np.flatnonzero(of_detections == folder)],
        )
        part = match(objects, detections, table.protocol, table.class_ious, table.max_detections)
        yield str(names[folder]), _slice(part, thresholds, part.counted, _aps(part))


def _only(table: MatchTable, wanted: Flags) -> MatchTable:
    """Matched anew, with the other objects as difficult ones."""
    truth = replace(table.truth, difficult=~wanted)
    return match(truth, table.detections, table.protocol, table.class_ious, table.max_detections)


def _aps(table: MatchTable, area: int = 0) -> Doubles:
    if table.protocol == "coco":
        return class_aps(table, area)
    outcomes, aps = table.outcomes, np.zeros(len(table.objects))
    if area:
        outcomes = np.where((outcomes == Outcome.FALSE_POSITIVE) & ~table.within_area(area), Outcome.IGNORED, outcomes)
    for class_id in np.flatnonzero(table.objects).tolist():
        own = table.ranks_of(class_id)
        curve = Curve.of(table.scores[own], outcomes[own], int(table.objects[class_id]))
        aps[class_id] = curve.average_precision(table.protocol)
    return aps


def _slice(table: MatchTable, thresholds: Doubles, wanted: Flags, aps: Doubles) -> Slice:
    class_ids = table.truth.class_ids[wanted]
    present = np.unique(class_ids).tolist()
    recall = np.mean(table.found_at[wanted] >= thresholds[class_ids])
    by_name = {table.truth.class_names[class_id]: float(aps[class_id]) for class_id in present}
    return Slice(float(aps[present].mean()), len(class_ids), float(recall), by_name)
