"""`evaluate`: read both sides, pair them, match them, and say what could mislead."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from yolo3.datasets.formats.box_txt import BoxFormat
from yolo3.datasets.ground_truth import Labels, read_labels
from yolo3.datasets.pairing import pair
from yolo3.datasets.places import labels_near
from yolo3.datasets.reading import ReadOptions
from yolo3.datasets.results import Results, read_results
from yolo3.errors import Yolo3Error, listed
from yolo3.evaluation.diagnostics.near_zero import explain_near_zero
from yolo3.evaluation.diagnostics.score_warnings import score_warnings
from yolo3.evaluation.matching import Protocol, match
from yolo3.evaluation.result import Evaluation
from yolo3.io.class_lists import read_class_names
from yolo3.io.files import PathLike
from yolo3.io.runs import Run
from yolo3.io.thresholds_file import Thresholds, read_thresholds
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles
from yolo3.structures.class_names import pair_classes
from yolo3.structures.detections import Detections

_DEFAULT_SCORE = 0.3
_OUR_OUTPUT, _CARTUCHO_LABELS, _CARTUCHO_DETECTIONS = map(
    Path, ("result", "input/ground-truth", "input/detection-results")
)


def evaluate(
    ground_truth: PathLike | BoxTable | None = None,
    detections: PathLike | BoxTable | Mapping[str, Detections] | None = None,
    *,
    protocol: Protocol | None = None,
    iou: float = 0.5,
    class_iou: Mapping[str, float] | None = None,
    ignore: Collection[str] = (),
    score: float | None = None,
    thresholds: PathLike | Thresholds | None = None,
    max_detections: int = 100,
    images: PathLike | None = None,
    classes: PathLike | None = None,
    split: PathLike | None = None,
    box_format: BoxFormat = "xyxy",
    encoding: str = "utf-8",
    ground_truth_format: str | None = None,
    detections_format: str | None = None,
) -> Evaluation:
    """Score detections against labels. Each is a path or a table; detections may also be {image name: Detections}.

    Args:
        protocol: "voc", "voc07" or "coco". By default "coco" for COCO JSON labels and "voc" otherwise.
        iou, class_iou: The overlap that a hit needs, for all classes and for single ones.
        ignore: Classes to leave out.
        score, thresholds: Where TP, FP and FN are counted. By default where the run drew its boxes, or else 0.3.
        max_detections: COCO's cap for each image and class.
        images, classes, split, box_format, encoding: As the command's options of those names.
    """
    for name, value, choices in (("protocol", protocol or "voc", Protocol), ("box_format", box_format, BoxFormat)):
        if value not in get_args(choices):
            raise Yolo3Error(f"{name} is {value!r}, but must be one of {', '.join(get_args(choices))}")
    if max_detections < 1:
        raise Yolo3Error(f"the cap on detections is {max_detections}, but must be 1 or more")
    options = ReadOptions(Path(classes) if classes else None, Path(images) if images else None, box_format, encoding)
    results = _results(detections, options, detections_format)
    labels = _labels(ground_truth, results, options, Path(split) if split else None, ground_truth_format)
    protocol = protocol or ("coco" if labels.table.format == "coco" else "voc")

    truth, found, missing, warnings = pair(labels, results, needs_pixels=protocol == "coco")
    if ignore:
        truth, found = _without_classes(truth, found, [ignore] if isinstance(ignore, str) else list(ignore), warnings)
    matches = match(truth, found, protocol, _class_ious(truth.class_names, iou, class_iou or {}), max_detections)
    if not matches.objects.any():
        raise Yolo3Error(f"{labels.path or 'the labels'}: there is no object to find, so there is no AP to give")

    at_scores = _thresholds(truth.class_names, score, thresholds, results.run)
    result = Evaluation(matches, at_scores, results.run, labels.image_folder, (labels.path, results.path), missing)
    result.warnings = [*warnings, *score_warnings(result), *explain_near_zero(result, labels, results)]
    return result


def _results(
    given: PathLike | BoxTable | Mapping[str, Detections] | None, options: ReadOptions, forced: str | None
) -> Results:
    if isinstance(given, Mapping):
        given = BoxTable.from_detections(given)
    if isinstance(given, BoxTable):
        if given.scores is None or not np.isfinite(given.scores).all():
            raise Yolo3Error("every detection needs a finite score; are the labels and the detections swapped?")
        names = read_class_names(options.classes, options.encoding) if options.classes else None
        return Results(given, class_list=names, by_ids=given.format == "coco")
    path = Path(given) if given else next(filter(Path.is_dir, (_OUR_OUTPUT, _CARTUCHO_DETECTIONS)), None)
    if path is None:
        raise Yolo3Error("there is no result/ or input/ folder here; run detect first, or give --detections")
    return read_results(path, options, forced)


def _labels(
    given: PathLike | BoxTable | None, results: Results, options: ReadOptions, split: Path | None, forced: str | None
) -> Labels:
    source = options.images or (Path(results.run.source) if results.run else None)
    if isinstance(given, BoxTable):
        if split:
            raise Yolo3Error("split goes with labels on disk; for a table, use keep_images")
        return Labels(given, image_folder=source, has_class_order=given.format in ("coco", "table"))
    if given:
        path = Path(given)
    elif not results.run and _CARTUCHO_LABELS.is_dir():
        path = _CARTUCHO_LABELS
    elif source and source.is_dir():
        path = labels_near(source)
    else:
        why = f"the run's images are no longer in {source}" if source else "no run.json says where the images are"
        raise Yolo3Error(f"{why}; give --ground-truth")
    return read_labels(path, replace(options, images=source) if source and source.is_dir() else options, split, forced)


def _without_classes(
    truth: BoxTable, found: BoxTable, names: list[str], warnings: list[str]
) -> tuple[BoxTable, BoxTable]:
    partners = pair_classes(names, truth.class_names)
    if unknown := [name for name, partner in zip(names, partners, strict=True) if partner < 0]:
        warnings.append(f"There is no class {listed(unknown)} to ignore.")
    return truth[~np.isin(truth.class_ids, partners)], found[~np.isin(found.class_ids, partners)]


def _class_ious(class_names: Sequence[str], iou: float, class_iou: Mapping[str, float]) -> Doubles:
    for value in (iou, *class_iou.values()):
        if not 0 < value <= 1:
            raise Yolo3Error(f"an IoU of {value:g} is impossible; it must be above 0 and at most 1")
    ious = np.full(len(class_names), float(iou))
    for (name, value), partner in zip(class_iou.items(), pair_classes(list(class_iou), class_names), strict=True):
        if partner < 0:
            raise Yolo3Error(f"there is no class {name!r} to set an IoU for; the classes are {listed(class_names, 10)}")
        ious[partner] = value
    return ious


def _thresholds(
    class_names: Sequence[str], score: float | None, given: PathLike | Thresholds | None, run: Run | None
) -> Doubles:
    if score is not None and np.isnan(score):
        raise Yolo3Error("the score is nan, but must be a number")
    if given is not None and score is not None:
        raise Yolo3Error("give either a score or a thresholds file, not both")
    if given is not None:
        return (given if isinstance(given, Thresholds) else read_thresholds(Path(given))).for_classes(class_names)
    if score is None and run and run.settings.thresholds:
        return Thresholds(default=run.settings.min_score, classes=run.settings.thresholds).for_classes(class_names)
    if score is None:
        score = run.settings.score if run else _DEFAULT_SCORE
    return np.full(len(class_names), float(score))
