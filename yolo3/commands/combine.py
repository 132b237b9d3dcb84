"""`combine`: several detectors' results as one run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats.record import BoxFormat, ReadOptions
from yolo3.datasets.image_pairing import labels_of
from yolo3.datasets.joint_results import in_pixels, join_results
from yolo3.datasets.results import DetectionsLike, Results, as_results
from yolo3.errors import Yolo3Error, require_choice, require_fraction
from yolo3.inference.combining import DEFAULT_IOUS, Method
from yolo3.inference.runs.combined import write_combined
from yolo3.inference.runs.detection_run import DetectionRun
from yolo3.io.files import PathLike, optional_path
from yolo3.io.runs import DETECTIONS_FOLDER
from yolo3.io.thresholds_file import ThresholdsLike, as_thresholds

log = logging.getLogger(__name__)


def combine(
    *runs: DetectionsLike | Sequence[DetectionsLike],
    output: PathLike,
    method: Method = "wbf",
    iou: float | None = None,
    score: float = 0.3,
    thresholds: ThresholdsLike | None = None,
    ground_truth: PathLike | Dataset | None = None,
    images: PathLike | None = None,
    classes: PathLike | None = None,
    box_format: BoxFormat = "xyxy",
    encoding: str = "utf-8",
    force: bool = False,
) -> DetectionRun:
    """Combine the detections of several models into one run, which `evaluate` and the rest read.

    Args:
        runs: Two or more, or a list of them, in any form that `evaluate` takes as detections.
        output: The folder to write into.
        method: "wbf" for weighted box fusion, "nms", or "rescore" to let the others rescore the first one's boxes.
        iou: Boxes that overlap by more are the same object. By default 0.55 for "wbf", and else 0.5.
        score: The lowest score that is counted.
        thresholds: Keep only what passes these. Pick them on a run that was combined in the same way.
        ground_truth: Labels that say what COCO ids or class numbers mean. Their boxes are not used.
        images: The folder of the images, where no run records it.
        classes, box_format, encoding: As in `evaluate`.
        force: Also replace files that cannot be made again.
    """
    given: list[Any] = [each for run in runs for each in (run if isinstance(run, list | tuple) else [run])]
    if len(given) < 2:
        raise Yolo3Error("give at least two runs or sets of detections")
    require_choice("method", method, Method)
    require_fraction("`score`", score)
    require_fraction("`iou`", iou or 0)
    options = ReadOptions(
        images=optional_path(images), classes=optional_path(classes), box_format=box_format, encoding=encoding
    )
    all_results = [as_results(each, options) for each in given]
    for results in all_results:
        _check(results, Path(output))
    labels = ground_truth
    if not isinstance(labels, Dataset | None):
        labels = labels_of(find_layout(Path(labels), options), all_results[0])
    largest_first = sorted(all_results, key=lambda results: -len(results.images))
    folder = options.images or next(filter(None, (results.image_folder for results in largest_first)), None)
    sides = in_pixels(join_results(all_results, labels), labels, folder)
    iou = DEFAULT_IOUS[method] if iou is None else float(iou)
    run = write_combined(sides, method, iou, float(score), as_thresholds(thresholds), folder, Path(output), force)
    return DetectionRun.of(run, Path(output))


def _check(results: Results, output: Path) -> None:
    scores = results.table.scores
    if scores is not None and len(scores) and not 0 <= scores.min() <= scores.max() <= 1:
        raise Yolo3Error(
            f"{results}: has scores from {scores.min():g} to {scores.max():g}; scale them to between 0 and 1"
        )
    path, place = results.path and results.path.resolve(), output.resolve()
    if path and (path == place or path.is_relative_to(place / DETECTIONS_FOLDER)):
        raise Yolo3Error(f"{output}: holds detections that are combined, which would be lost; choose another `output`")
    for warning in results.table.warnings:
        log.warning("%s: %s", results, warning)
