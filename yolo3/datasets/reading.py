"""What reading labels and reading detections share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yolo3.datasets.formats import box_txt, yolo_txt
from yolo3.datasets.formats.box_txt import BoxFormat
from yolo3.datasets.formats.text_rows import read_rows
from yolo3.errors import Yolo3Error, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.files import without_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_classes

_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "data.yaml", "dataset.yaml")
_MAX_CLASSES = 100_000
_NOT_BOXES = ("classes.txt", "readme.txt", "license.txt", "readme.dataset.txt", "readme.roboflow.txt")


@dataclass(frozen=True)
class ReadOptions:
    classes: Path | None = None  # names for classes that the files give as numbers
    images: Path | None = None
    box_format: BoxFormat = "xyxy"
    encoding: str = "utf-8"
    nearby_images: Path | None = None  # for labels that have no images near them


def box_files(files: Sequence[str]) -> list[str]:
    """The txt files, without the class lists and notes that lie among them."""
    return [file for file in files if file.lower().endswith(".txt") and file.lower().split("/")[-1] not in _NOT_BOXES]


def read_txt_files(
    folder: Path, files: Sequence[str], scored: bool, forced: str | None, options: ReadOptions
) -> BoxTable:
    """One txt file for each image, in pixels or in YOLO's fractions."""
    module = yolo_txt if forced == "yolo" else box_txt
    rows = read_rows(folder, files, module.DETECTION_LAYOUT if scored else module.LABEL_LAYOUT, options.encoding)
    images = [without_suffix(file) for file in files]
    if forced == "yolo" or (not forced and yolo_txt.looks_like(rows)):
        return yolo_txt.to_table(images, rows, folder)
    return box_txt.to_table(images, rows, options.box_format)


def is_numbered(table: BoxTable) -> bool:
    return bool(table.class_names) and all(name.isdecimal() and len(name) < 19 for name in table.class_names)


def class_list(folder: Path, options: ReadOptions) -> tuple[str, ...] | None:
    """The names from --classes, or else from a class list in the folder or just above it."""
    folder = folder.absolute()
    above = [folder.parent, *([folder.parent.parent] if "labels" in (folder.name, folder.parent.name) else [])]
    nearby = (place / name for place in (folder, *above) for name in _CLASS_LISTS)
    path = options.classes or next(filter(Path.is_file, nearby), None)
    return read_class_names(path, options.encoding) if path else None


def name_classes(table: BoxTable, names: Sequence[str], source: Path) -> BoxTable:
    """A table with numbered classes, with the names at those positions."""
    numbers = np.array([min(float(name), 2**62) for name in table.class_names], np.int64)
    if numbers.max(initial=0) >= len(names):
        image = table.images[table.image_ids[np.argmax(numbers[table.class_ids])]]
        raise Yolo3Error(
            f"{source}: {image} has class {numbers.max()}, but the class list runs from 0 to {len(names) - 1};"
            " give the right list as --classes"
        )
    return replace(table, class_names=tuple(names), class_ids=numbers[table.class_ids])


def in_class_order(table: BoxTable, order: Sequence[str]) -> BoxTable:
    if tuple(table.class_names) == tuple(order):
        return table
    partners = np.array(pair_classes(table.class_names, order), np.int64)
    if unlisted := [table.class_names[i] for i in np.unique(table.class_ids) if partners[i] < 0]:
        raise Yolo3Error(
            f"the class list lacks {listed(unlisted)}, which the labels use; give --classes with every name"
        )
    class_ids = partners[table.class_ids]
    return replace(table, class_names=order, class_ids=class_ids, coco_category_ids=None, supercategories=None)


def with_every_number(table: BoxTable) -> BoxTable:
    """Classes that a format gives by position keep their numbers, gaps and all."""
    if not is_numbered(table) or table.format not in ("yolo", "keras"):
        return table
    if float(table.class_names[-1]) >= _MAX_CLASSES:
        raise Yolo3Error(
            f"the labels have class {table.class_names[-1][:20]}, but the limit is {_MAX_CLASSES:,} classes"
        )
    return in_class_order(table, [str(number) for number in range(int(table.class_names[-1]) + 1)])
