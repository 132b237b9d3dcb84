"""Detections as labels, for people to correct or for training on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets.class_numbers import is_numbered, name_classes, with_every_number
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.descriptions import is_description
from yolo3.datasets.formats import coco
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.image_names import pair_images
from yolo3.datasets.recognition import format_of_file, label_files
from yolo3.datasets.results import Results, find_run, read_results
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.image_sets import images_under, result_names
from yolo3.io.thresholds_file import class_thresholds
from yolo3.structures.box_table import BoxTable


def holds_detections(path: Path, options: ReadOptions) -> bool:
    """Whether it is a run with scores, or files that read as detections and that no label format recognises."""
    if not path.exists() or is_description(path):
        return False
    if found := find_run(path):
        run, detections_folder = found
        # The run may have been written into a folder of labels.
        is_mixed = path.is_dir() and path != detections_folder and bool(label_files(path, options))
        return run.settings.format != "voc" and not is_mixed
    if label_files(path, options) if path.is_dir() else format_of_file(path, options):
        return False
    try:
        return len(read_results(path, options).table) > 0
    except Yolo3Error:
        return False


def detections_as_labels(results: Results, options: ReadOptions, score: float | None = None) -> Dataset:
    """The detections that reach `score`: by default what the run drew, or else 0.3."""
    found = _with_class_names(results)
    assert found.scores is not None
    passing = found[found.scores >= class_thresholds(found.class_names, score, None, results.run)[found.class_ids]]
    folder = options.images or results.image_folder
    names = list(found.images)
    if results.run:
        failed = {failure.image for failure in results.run.failures}
        names = [name for name, file in zip(results.images, results.run.files, strict=True) if file not in failed]
    elif results.by_ids and found.image_files is None:
        if not folder:
            raise Yolo3Error(f"{results.path}: has only ids for its images; give `images`")
        names = result_names(images_under(folder))

    table = BoxTable.without_boxes(names, found.class_names)
    partners = np.array(pair_images(found.images, table, by_number=results.by_ids), np.int64)
    if unknown := [found.images[image] for image in np.unique(passing.image_ids) if partners[image] < 0]:
        raise Yolo3Error(f"{folder}: has no file for {counted(len(unknown), 'image')} ({listed(unknown, 3)})")
    table = replace(
        table,
        image_ids=partners[passing.image_ids],
        class_ids=passing.class_ids,
        boxes=passing.boxes,
        normalised=found.normalised,
        format="detections",
        origin=str(folder or results.path),
        has_class_order=bool(results.run or results.class_list),
        warnings=found.warnings,
    )
    kept = f"Kept {len(passing):,} of {counted(len(found), 'detection')}, without their scores; see `score`."
    return Dataset.from_table(table.warn(kept), folder)


def _with_class_names(results: Results) -> BoxTable:
    found, names = results.table, results.class_list
    if not is_numbered(found) or (results.run and not names):
        return found
    if not names:
        return with_every_number(found)
    if results.by_ids:
        positions = {id_: position for position, id_ in enumerate(coco.likely_category_ids(found.class_names, names))}
        # An unknown id gets a number past the end of the list, which `name_classes` then reports.
        numbers = [positions.get(id_, max(id_, len(names))) for id_ in map(int, found.class_names)]
        found = replace(found, class_names=list(map(str, numbers)))
    assert results.path
    return name_classes(found, names, results.path)
