"""`score_detections`: read both sides, pair them, match them, and say what could mislead."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.descriptions import has_keypoints
from yolo3.datasets.discovery import find_layout, layout_near
from yolo3.datasets.formats.record import BoxFormat, ReadOptions
from yolo3.datasets.image_pairing import labels_of
from yolo3.datasets.layout import Layout
from yolo3.datasets.pairing import pair
from yolo3.datasets.results import DetectionsLike, Results, as_results, find_run
from yolo3.errors import Yolo3Error, listed
from yolo3.evaluation.diagnostics.near_zero import explain_near_zero
from yolo3.evaluation.diagnostics.score_warnings import score_warnings
from yolo3.evaluation.matching import Protocol, match
from yolo3.evaluation.result import Evaluation
from yolo3.io.files import PathLike, optional_path
from yolo3.io.forks import forked, process_count
from yolo3.io.listed_paths import plain_path
from yolo3.io.thresholds_file import ThresholdsLike, as_thresholds, class_thresholds
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles
from yolo3.structures.class_names import pair_classes

_OUR_OUTPUT = Path("result")
_CARTUCHO_LABELS, _CARTUCHO_DETECTIONS = Path("input/ground-truth"), Path("input/detection-results")
_BYTES_WORTH_A_FORK = 2 << 20

LabelsLike = PathLike | Dataset | BoxTable


def score_detections(
    ground_truth: LabelsLike | None = None,
    detections: DetectionsLike | None = None,
    *,
    protocol: Protocol | None = None,
    iou: float = 0.5,
    class_iou: Mapping[str, float] | None = None,
    ignore: Collection[str] = (),
    score: float | None = None,
    thresholds: ThresholdsLike | None = None,
    max_detections: int = 100,
    include_training: bool = False,
    also_trained_on: Collection[str] = (),
    images: PathLike | None = None,
    classes: PathLike | None = None,
    split: PathLike | None = None,
    box_format: BoxFormat = "xyxy",
    encoding: str = "utf-8",
    ground_truth_format: str | None = None,
    detections_format: str | None = None,
) -> Evaluation:
    """See `yolo3.evaluate`. `also_trained_on` names more training images, as when two models are compared."""
    if protocol not in (None, *get_args(Protocol)):
        raise Yolo3Error(f"protocol is {protocol!r}, but must be one of {', '.join(get_args(Protocol))}")
    if max_detections < 1:
        raise Yolo3Error(f"the cap on detections is {max_detections}, but must be 1 or more")
    options = ReadOptions(
        format=ground_truth_format,
        classes=optional_path(classes),
        images=optional_path(images),
        box_format=box_format,
        encoding=encoding,
        keypoints=isinstance(ground_truth, str | os.PathLike) and has_keypoints(Path(ground_truth)),
    )
    labels, results = _both_sides(ground_truth, detections, options, split, detections_format)
    protocol = protocol or ("coco" if labels.table.format == "coco" else "voc")

    data, found, missing, training, warnings = pair(
        labels, results, protocol == "coco", include_training, also_trained_on
    )
    truth = data.table
    if ignore:
        truth, found = _without_classes(truth, found, [ignore] if isinstance(ignore, str) else list(ignore), warnings)
    matches = match(truth, found, protocol, _class_ious(truth.class_names, iou, class_iou or {}), max_detections)
    if not matches.objects.any():
        raise Yolo3Error(f"{labels.path or 'the labels'}: there is no object to find, so there is no AP to give")

    thresholds = as_thresholds(thresholds)
    at_scores = class_thresholds(truth.class_names, score, thresholds, results.run)
    result = Evaluation(matches, at_scores, labels, data, results.run, results.path, missing, training)
    if thresholds and results.run and thresholds.is_for_other_weights(results.run.weights_id, results.run.model_sha256):
        warnings.append("The thresholds were picked for other weights than this run's.")
    result.warnings = [*warnings, *score_warnings(result), *explain_near_zero(result, results)]
    return result


def _both_sides(
    ground_truth: LabelsLike | None,
    detections: DetectionsLike | None,
    options: ReadOptions,
    split: PathLike | None,
    forced: str | None,
) -> tuple[Dataset, Results]:
    labels_file, results_file = _large_json(ground_truth), _large_json(detections)
    # Without a run to say where the images are, the labels can be read while the detections are.
    if labels_file and results_file and not split and process_count() > 1 and not find_run(results_file):
        with forked(partial(_read_layout, labels_file, options)) as layout:
            results = _results(results_file, options, forced)
            return labels_of(layout(), results), results
    results = _results(detections, options, forced)
    results = replace(results, image_folder=None) if options.images else results
    return _labels(ground_truth, results, options, split), results


def _large_json(given: object) -> Path | None:
    if isinstance(given, str | os.PathLike) and (path := Path(given)).suffix == ".json":
        with suppress(OSError, ValueError):
            return path if path.stat().st_size >= _BYTES_WORTH_A_FORK else None
    return None


def _read_layout(path: Path, options: ReadOptions) -> Layout:
    layout = find_layout(path, options)
    layout.read()  # which it remembers
    return layout


def _results(given: DetectionsLike | None, options: ReadOptions, forced: str | None) -> Results:
    given = next(filter(Path.is_dir, (_OUR_OUTPUT, _CARTUCHO_DETECTIONS)), None) if given is None else given
    if given is None:
        raise Yolo3Error("there is no result/ or input/ folder here; run detect first, or give `detections`")
    return as_results(given, options, forced)


def _labels(given: LabelsLike | None, results: Results, options: ReadOptions, split: PathLike | None) -> Dataset:
    if isinstance(given, Dataset):
        return given[str(split)] if split else given
    run, images = results.run, options.images or results.image_folder
    if isinstance(given, BoxTable):
        if split:
            raise Yolo3Error("split goes with labels on disk; for a table, use keep_images")
        return Dataset.from_table(given, images)

    options = replace(options, likely_images=results.image_folder)
    if given:
        layout = find_layout(Path(given), options, split)
    elif not run and _CARTUCHO_LABELS.is_dir():
        layout = find_layout(_CARTUCHO_LABELS, options)
    elif run and run.dataset and images and (recorded := plain_path(images / run.dataset)).exists():
        layout = find_layout(recorded, options)
        split = split or (run.split if run.split in layout.splits else None)
    elif images and images.is_dir():
        layout = layout_near(images, options)
    else:
        why = (
            f"the run's images are no longer in {run.source}"
            if run and run.source and run.frames is None
            else "no run.json says where the images are"
        )
        raise Yolo3Error(f"{images}: is not a folder" if images else f"{why}; give `ground_truth`")
    return layout.read(split) if split else labels_of(layout, results)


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
