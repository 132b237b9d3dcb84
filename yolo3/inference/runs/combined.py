"""Writes several detectors' combined boxes as a run."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path, PureWindowsPath

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.detection_writers import DetectionWriter, Target
from yolo3.datasets.joint_results import Side
from yolo3.errors import Yolo3Error
from yolo3.inference.combining import Method, Votes, combine_votes
from yolo3.inference.decoding import by_image
from yolo3.inference.runs.recording import Processed, recording
from yolo3.inference.runs.run_folder import run_folder
from yolo3.io.image_sets import result_names
from yolo3.io.listed_paths import relative_path
from yolo3.io.runs import Combination, Run, Settings, Setup
from yolo3.io.thresholds_file import Thresholds, class_thresholds
from yolo3.structures.box_table import BoxTable
from yolo3.structures.detections import SCORE_DECIMALS, Detections


def write_combined(
    sides: Sequence[Side],
    method: Method,
    iou: float,
    score: float,
    thresholds: Thresholds | None,
    folder: Path | None,
    output: Path,
    force: bool,
) -> Run:
    """`folder` holds the images, where that is known."""
    found, files = _combined(sides, method, iou), _files(sides, folder)
    run = _new_run(sides, method, iou, score, files, folder)
    min_scores = class_thresholds(run.classes, None, thresholds, run)
    if thresholds:
        if thresholds.is_for_other_weights(run.weights_id, run.model_sha256):
            raise Yolo3Error("the thresholds were picked for other models or another `method`; pick them again")
        run.settings.thresholds = dict(zip(run.classes, min_scores.tolist(), strict=True))
    if folder:
        run.source, run.source_from_output = str(folder.absolute()), relative_path(folder.absolute(), output)
    trained_on = {
        image
        for side in sides
        for name, image in zip(side.results.images, side.positions.tolist(), strict=True)
        if name in (side.results.trained_on or ())
    }
    sideways, capped = _images_where(sides, "sideways"), _images_where(sides, "capped")
    targets = list(map(Target, result_names(files), files, strict=True))
    writer = DetectionWriter(run.settings.format, run.classes)
    with run_folder(output, run, force=force) as place, recording(place, run, writer, targets) as recorder:
        for image, (target, each) in enumerate(zip(targets, found, strict=True)):
            result: Processed | str = f"{target.file}: none of the detectors could read it"
            if any(side.sees[image] for side in sides):
                shown, best = each[each.scores >= min_scores[each.class_ids]], float(each.scores.max(initial=0))
                kept = replace(shown if thresholds else each, capped=image in capped)
                result = Processed(kept, shown, (1, 1), image in sideways, best, image in trained_on)
            recorder.add(image, target, target.name, result)
        recorder.finish()
    return run


def _combined(sides: Sequence[Side], method: Method, iou: float) -> list[Detections]:
    tables, classes = [side.table for side in sides], sides[0].table.class_names
    image_ids, class_ids, boxes, scores = (
        np.concatenate([getattr(table, name) for table in tables])
        for name in ("image_ids", "class_ids", "boxes", "scores")
    )
    detectors = np.repeat(np.arange(len(sides)), list(map(len, tables)))
    could_vote = np.array([side.sees[image_ids] & side.knows[class_ids] for side in sides])
    could_vote[detectors, np.arange(len(detectors))] = True
    votes = Votes(
        image_ids * len(classes) + class_ids,
        boxes,
        scores,
        detectors,
        could_vote.sum(axis=0),
        could_vote.argmax(axis=0),
    )
    votes = combine_votes(votes, method, iou)
    votes = votes.where(np.lexsort((-votes.scores, votes.cells // max(len(classes), 1))))
    image_ids, class_ids = np.divmod(votes.cells, max(len(classes), 1))
    found = Detections(votes.boxes, votes.scores.round(SCORE_DECIMALS), class_ids, classes)
    return by_image(found, image_ids, len(tables[0].images))


def _files(sides: Sequence[Side], folder: Path | None) -> list[str]:
    """Each image's file, relative to `folder`. Its name stands in where the file is not known."""
    names = sides[0].table.images
    files = dict[int, str]()
    for side in sides:
        if folder and side.results.run and side.results.image_folder == folder:
            files = dict(zip(side.positions.tolist(), side.results.run.files, strict=True)) | files
    if folder and len(files) < len(names):
        paths = Dataset.from_table(BoxTable.without_boxes(names), folder).image_paths
        files = {image: relative_path(path, folder) for image, path in enumerate(paths) if path} | files
    for file in (listed := [files.get(image, name) for image, name in enumerate(names)]):
        if PureWindowsPath(file).anchor or ".." in PureWindowsPath(file).parts:
            raise Yolo3Error(f"the image name {file!r} would lead out of `output`; give the images plain names")
    return listed


def _images_where(sides: Sequence[Side], field: str) -> set[int]:
    """Those that any run lists in this field of its record."""
    images = set()
    for side in sides:
        if run := side.results.run:
            listed = set(getattr(run, field) or ())
            images |= {image for image, file in zip(side.positions.tolist(), run.files, strict=True) if file in listed}
    return images


def _new_run(
    sides: Sequence[Side], method: Method, iou: float, score: float, files: list[str], folder: Path | None
) -> Run:
    runs = [side.results.run for side in sides if side.results.run]
    turned = [run.settings.ignore_exif for run in runs]
    if len(set(turned)) > 1 and any(run.sideways for run in runs):
        raise Yolo3Error(
            "some runs turned the images upright and some did not; run them all with the same `ignore_exif`"
        )
    models = [Path(side.results.run.detector.model if side.results.run else str(side.results)).name for side in sides]
    lowest = [run.settings.min_score for run in runs]
    lowest += [float(side.table.scores.min()) for side in sides if side.table.scores is not None and len(side.table)]
    listed = {image for side in sides if side.results.lists_its_images for image in side.positions.tolist()}
    weights_id = hashlib.sha256(repr([method, iou, models, [run.weights_id for run in runs]]).encode()).hexdigest()
    in_fractions = any(side.table.normalised and len(side.table) for side in sides)
    first = next((side.results.run for side in sides if folder and side.results.image_folder == folder), None)
    by_ids = all(side.by_ids for side in sides if len(side.positions))
    classes = list(sides[0].table.class_names)
    are_all_filtered = len(runs) == len(sides) and all(run.settings.only for run in runs)
    return Run(
        detector=Setup(model=" + ".join(models), engine=method, precision="", size=(0, 0), resize="", iou=iou),
        combined=Combination(
            lists_its_images=bool(listed) and len(listed) == len(files),
            by_ids=by_ids,
            has_file_names=by_ids and any(side.results.table.image_files for side in sides),
        ),
        model_sha256=weights_id,
        weights_id=weights_id,
        official_weights=next(filter(None, (run.official_weights for run in runs)), ""),
        settings=Settings(
            score=score,
            min_score=min(lowest, default=0),
            max_detections=max((run.settings.max_detections for run in runs), default=0),
            format="yolo" if in_fractions else "txt",
            draw=False,
            ignore_exif=any(turned),
            only=list(compress(classes, np.any([side.knows for side in sides], axis=0))) if are_all_filtered else None,
        ),
        source="",
        dataset=first.dataset if first else "",
        split=first.split if first else "",
        trained_on=[] if any(side.results.trained_on is not None for side in sides) else None,
        classes=classes,
        images=files,
    )
