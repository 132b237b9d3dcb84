"""Darknet's and Ultralytics' txt: a class number, then centre and size as fractions of the image, then any score."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from yolo3.datasets.formats.text_rows import Rows, format_number
from yolo3.errors import Yolo3Error
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_FRACTION, centred_to_corners, corners_to_centred

LABEL_LAYOUT = "class cx cy width height"
DETECTION_LAYOUT = "class cx cy width height score"
_CLASS_NUMBER = re.compile(r"[0-9]{1,9}(\.0*|(\.[0-9]+)?[eE]\+?0?[0-8])?")  # NumPy writes 1.0 or 1.000e+00


def looks_like(rows: Rows) -> bool:
    """Numbered classes, and boxes too small to be in pixels. A few bad rows do not change the verdict."""
    small = (np.abs(rows.numbers) <= LARGEST_FRACTION).all(axis=1)
    numbered = np.array([bool(_CLASS_NUMBER.fullmatch(label)) for label in rows.labels], bool)[rows.label_ids]
    return bool(2 * np.count_nonzero(small & numbered) > len(numbered))


def to_table(images: Sequence[str], rows: Rows, folder: Path) -> BoxTable:
    for position, label in enumerate(rows.labels):
        if not _CLASS_NUMBER.fullmatch(label) or not float(label).is_integer():
            image = images[rows.file_ids[np.argmax(rows.label_ids == position)]]
            raise Yolo3Error(f"{folder / image}.txt: has the class {label[:40]!r}, but YOLO's classes are numbers")
    numbers, class_ids = np.unique([float(label) for label in rows.labels], return_inverse=True)
    rows = rows._replace(labels=[f"{number:.0f}" for number in numbers], label_ids=class_ids[rows.label_ids])
    scores = rows.numbers[:, 4].copy() if rows.numbers.shape[1] == 5 else None
    boxes = centred_to_corners(rows.numbers[:, :4])
    return BoxTable(images, rows.labels, rows.file_ids, rows.label_ids, boxes, scores, format="yolo", normalised=True)


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    numbers = corners_to_centred(table.boxes)
    if not table.normalised:
        assert table.image_sizes is not None
        numbers /= np.tile(table.image_sizes[table.image_ids], 2)
    if table.scores is not None:
        numbers = np.column_stack([numbers, table.scores])
    for image, rows in zip(table.images, table.rows_by_image(), strict=True):
        pairs = zip(table.class_ids[rows].tolist(), numbers[rows].tolist(), strict=True)
        yield f"{image}.txt", "".join(f"{class_id} {' '.join(map(format_number, row))}\n" for class_id, row in pairs)
