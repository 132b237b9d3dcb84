"""The VOC challenge's results, as Darknet's `valid` writes them: one file for each class, in VOC's pixels."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from yolo3.datasets.formats.text_rows import read_rows
from yolo3.datasets.formats.txt import scored_lines
from yolo3.errors import Yolo3Error
from yolo3.io.files import without_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import from_voc_pixels, to_voc_pixels

_FILE = re.compile(r"(?i)(?:^|/)comp\d_(?:[\w-]*?_)??det_[^_]+_([^/]+)\.txt$")
_UNSAFE = re.compile(r'[%/\\:*?"<>|]')


def is_result_file(name: str) -> bool:
    return bool(_FILE.search(name))


def file_name(class_name: str) -> str:
    escaped = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", class_name)
    return f"comp4_det_test_{escaped}.txt"


def read(folder: Path, files: Sequence[str], encoding: str) -> BoxTable:
    from urllib.parse import unquote

    rows = read_rows(folder, files, "image score left top right bottom", encoding)
    names = [unquote(match[1]) if (match := _FILE.search(file)) else without_suffix(file) for file in files]
    if len(set(names)) < len(names):
        both = [file for file, name in zip(files, names, strict=True) if names.count(name) > 1]
        raise Yolo3Error(f"{folder}: {both[0]} is not the only file for its class; keep one run's files in a folder")
    corners, scores = rows.boxes_and_scores(score_first=True)
    boxes = from_voc_pixels(corners)
    return BoxTable(rows.labels, names, rows.label_ids, rows.file_ids, boxes, scores, format="comp4")


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    assert table.scores is not None
    for class_id in np.unique(table.class_ids):
        rows = table.class_ids == class_id
        images = [table.images[image] for image in table.image_ids[rows]]
        lines = scored_lines(images, table.scores[rows].tolist(), to_voc_pixels(table.boxes[rows]).tolist())
        yield file_name(table.class_names[class_id]), "".join(lines)
