"""Finds out what kind of detections a path holds, and reads them with the record of their run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.datasets.class_numbers import class_list_near, is_numbered
from yolo3.datasets.detection_writers import DetectionWriter, Target
from yolo3.datasets.formats import DETECTION_FORMATS, coco_results, comp4, require_format, txt, yolo
from yolo3.datasets.formats.record import HEAD_BYTES, ReadOptions
from yolo3.datasets.formats.text_rows import read_rows
from yolo3.datasets.recognition import box_files
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.files import PathLike, has_file, read_head, walk
from yolo3.io.image_sets import result_names
from yolo3.io.runs import DETECTIONS_FOLDER, NEXT_RUN_FOLDER, RUN_FILE, Run, read_run
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import txt_name
from yolo3.structures.detections import Detections

DetectionsLike = PathLike | BoxTable | Mapping[Any, Detections]


@dataclass(frozen=True)
class Results:
    table: BoxTable
    path: Path | None = None
    run: Run | None = None
    class_list: tuple[str, ...] | None = None  # names for classes that the files give as numbers
    by_ids: bool = False  # whether the classes are COCO ids, and so are the images unless the table has their files
    image_folder: Path | None = None  # where the run's images are now
    trained_on: frozenset[str] | None = None  # which of `images` the model was trained on, if it remembers

    @cached_property
    def images(self) -> list[str]:
        """Every image that the detector was given, as far as that is known."""
        return result_names(self.run.files) if self.run else list(self.table.images)

    @property
    def lists_its_images(self) -> bool:
        """Other results are taken to cover every image, since they may leave out one without detections."""
        return bool(self.run and (not self.run.combined or self.run.combined.lists_its_images))

    def __str__(self) -> str:
        return str(self.path.parent if self.path and self.run else self.path or "the detections in memory")


def as_results(given: DetectionsLike, options: ReadOptions, forced: str | None = None) -> Results:
    require_format(forced, DETECTION_FORMATS)
    trained_on = None
    if isinstance(given, Mapping):
        if any(found.trained_on is not None for found in given.values()):
            trained_on = frozenset(os.fspath(name) for name, found in given.items() if found.trained_on)
        given = BoxTable.from_detections(given)
    if isinstance(given, BoxTable):
        if given.scores is None or not np.isfinite(given.scores).all():
            raise Yolo3Error("every detection needs a finite score; are the labels and the detections swapped?")
        names = read_class_names(options.classes, options.encoding) if options.classes else None
        return Results(given, class_list=names, by_ids=given.format == "coco", trained_on=trained_on)
    if not (given and isinstance(given, str | os.PathLike)):
        raise Yolo3Error(f"got {given!r:.60} as detections; give a path, a BoxTable or {{image name: Detections}}")
    return read_results(Path(given), options, forced)


def find_run(path: Path) -> tuple[Run, Path] | None:
    """The run that wrote these detections, and its detections folder."""
    place = path.absolute()
    folder = place.parent if place.suffix.lower() == ".json" and place.is_file() else place
    output = folder.parent if folder.name == DETECTIONS_FOLDER else folder
    if not (output / DETECTIONS_FOLDER).is_dir() or not (output / RUN_FILE).is_file():
        return None
    run = read_run(output / RUN_FILE)
    if place.is_file() and place.name != RUN_FILE and (run.settings.format != "coco" or folder == output):
        return None
    if not run.finished:
        raise Yolo3Error(
            f"{output}: this run did not finish, so its score would mislead; run detect again with `resume=True`"
        )
    if place == output:
        return run, path / DETECTIONS_FOLDER
    return run, path if path.is_dir() else output / DETECTIONS_FOLDER


def read_results(path: Path, options: ReadOptions | None = None, forced: str | None = None) -> Results:
    """`forced` names the format."""
    require_format(forced, DETECTION_FORMATS)
    options = options or ReadOptions()
    if not path.exists():
        raise Yolo3Error(f"{path}: no such file or folder; give the detections as a folder or a file")
    if found := find_run(path):
        return _read_run(*found, options)
    folder, files = (path, walk(path, [".txt", ".json", ".xml"])) if path.is_dir() else (path.parent, [path.name])
    table = _read_files(folder, files, options, forced)
    names = None
    if is_numbered(table) and options.classes:
        names = read_class_names(options.classes, options.encoding)
    elif table.format == "yolo" and (class_list := class_list_near(folder)):
        names = read_class_names(class_list, options.encoding)
    return Results(table, path, class_list=names, by_ids=table.format == "coco")


def _read_files(folder: Path, files: list[str], options: ReadOptions, forced: str | None) -> BoxTable:
    texts = box_files([file for file in files if file.lower().endswith(".txt")])
    json = [file for file in files if file.lower().endswith(".json")]
    by_class = [file for file in texts if comp4.is_result_file(file)]
    if forced == "comp4" or (by_class and not forced):
        return comp4.read(folder, by_class or texts, options.encoding)
    if forced == "coco" or (json and not texts):
        if len(json) != 1:
            raise Yolo3Error(f"{folder}: holds {counted(len(json), 'JSON file')}; name the one with the results")
        return coco_results.read(folder / json[0], options.encoding)
    if files and not texts:
        raise Yolo3Error(
            f"{folder / files[0]}: is not detections with scores, which AP needs; give txt, COCO JSON or comp4 files"
        )
    return _read_txt_files(folder, texts, forced, options)


def _read_txt_files(folder: Path, files: list[str], forced: str | None, options: ReadOptions) -> BoxTable:
    """One txt file for each image, in pixels or in YOLO's fractions."""
    layout = (yolo if forced == "yolo" else txt).DETECTION_LAYOUT
    rewrite = partial(yolo.as_box, keypoints=options.keypoints, scored=True)
    try:
        rows = read_rows(folder, files, layout, options.encoding, rewrite)
    except Yolo3Error as error:
        heads = (read_head(folder / file, HEAD_BYTES, options.encoding) for file in files)
        if yolo.recognise(next(filter(str.strip, heads), "")):
            raise Yolo3Error(
                f"{folder}: holds YOLO txt without scores, which AP needs; in Ultralytics, predict with save_conf=True"
            ) from error
        raise
    if forced == "yolo" or (not forced and yolo.looks_like(rows)):
        return yolo.to_table(files, rows, folder)
    return txt.to_table(files, rows, options.box_format)


def _read_run(run: Run, folder: Path, options: ReadOptions) -> Results:
    """Only the run's own files count, and its record turns numbers and ids back into names."""
    file_format = run.settings.format
    if file_format == "voc":
        raise Yolo3Error(f"{folder}: VOC XML holds no scores, which AP needs; run detect with another `format`")
    images, writer = result_names(run.files), DetectionWriter(file_format, run.classes)
    written_files = [*writer.shared_files(), *(file for name in images for file in writer.own_files(Target(name, "")))]
    expected = {file.partition("/")[2] for file in written_files if "/" in file}
    present = walk(folder, [".json" if file_format == "coco" else ".txt"])
    present += [file for file in expected.difference(present) if has_file(folder, file)]  # hidden ones
    files = [file for file in present if file in expected]
    options = replace(options, box_format="xyxy", encoding="utf-8")
    if file_format in ("txt", "yolo"):
        table = _read_txt_files(folder, files, file_format, options)
    else:
        table = _read_files(folder, files, options, file_format)
    if strays := [file for file in present if file not in expected]:
        table = table.warn(f"Left out {counted(len(strays), 'file')} that the run did not write: {listed(strays, 3)}.")

    if (folder.absolute().parent / NEXT_RUN_FOLDER / RUN_FILE).is_file():
        table = table.warn("A newer run into this folder has not finished, so these are the earlier run's detections.")

    if file_format == "coco":
        by_id = dict(zip(map(str, run.coco_image_ids or range(1, len(images) + 1)), images, strict=False))
        table = replace(table, images=[by_id.get(id_, id_) for id_ in table.images])
    written = run.coco_category_ids or (range(len(run.classes)) if file_format == "yolo" else run.classes)
    positions = {txt_name(str(name)): position for position, name in enumerate(written)}
    classes = list(run.classes)
    for name in table.class_names:
        position = positions.setdefault(txt_name(name), len(classes))
        if position == len(classes):
            classes.append(name)
    class_ids = np.array([positions[txt_name(name)] for name in table.class_names], np.int64)[table.class_ids]
    table = replace(table, class_names=classes, class_ids=class_ids)
    names = read_class_names(options.classes) if options.classes and is_numbered(table) else None
    if run.combined and run.combined.has_file_names:
        table = replace(table, image_files=table.images)
    trained_on = None
    if run.trained_on is not None:
        seen = set(run.trained_on)
        trained_on = frozenset(name for name, file in zip(images, run.files, strict=True) if file in seen)
    image_folder = run.image_folder(folder.absolute().parent)
    return Results(table, folder, run, names, bool(run.combined and run.combined.by_ids), image_folder, trained_on)
