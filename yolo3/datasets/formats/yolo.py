"""Darknet's and Ultralytics' txt: a class number, then centre and size as fractions of the image, then any score."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.text_rows import NUMBER, Rows, format_number, most_lines, read_rows
from yolo3.errors import Yolo3Error
from yolo3.io.files import without_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_FRACTION, centred_to_corners, corners_to_centred

LABEL_LAYOUT = "class cx cy width height"
DETECTION_LAYOUT = "class cx cy width height score"
_CLASS_NUMBER = re.compile(r"[0-9]{1,9}(\.0*|(\.[0-9]+)?[eE]\+?0?[0-8])?")  # NumPy writes 1.0 or 1.000e+00
_WHOLE = re.compile(r"\d(\.0*)?")


def recognise(head: str) -> bool:
    return most_lines(head, _is_label)


def _is_label(fields: list[str]) -> bool:
    if not _CLASS_NUMBER.fullmatch(fields[0]) or not all(re.fullmatch(NUMBER, field) for field in fields[1:]):
        return False
    fields = fields[:5] if _is_pose(fields) else fields
    is_box_or_polygon = len(fields) == 5 or (len(fields) >= 7 and len(fields) % 2 == 1)
    return is_box_or_polygon and all(abs(float(field)) <= LARGEST_FRACTION for field in fields[1:])


def _is_pose(fields: list[str]) -> bool:
    """Whether a box is followed by keypoints with a visibility of 0, 1 or 2, in a way that no polygon could be."""
    flags = {field.partition(".")[0] if _WHOLE.fullmatch(field) else "" for field in fields[7::3]}
    return len(fields) % 3 == 2 and bool(flags) and flags <= set("012") and ("2" in flags or len(fields) % 2 == 0)


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    rewrite = partial(as_box, keypoints=options.keypoints)
    return to_table(files, read_rows(folder, files, LABEL_LAYOUT, options.encoding, rewrite), folder)


def as_box(line: str, keypoints: bool, scored: bool = False) -> str:
    """A pose without its keypoints, or `class x y x y x y ...` as its bounding box. Any other line stays as it is."""
    fields = line.split()
    points, score = (fields[1:-1], fields[-1:]) if scored else (fields[1:], [])
    if len(points) > 5 and (keypoints or (not scored and _is_pose(fields))):
        return " ".join([*fields[:5], *score])
    if len(points) < 6 or len(points) % 2:
        return line
    try:
        numbers = list(map(float, points))
    except ValueError:
        return line
    if not all(abs(number) <= LARGEST_FRACTION for number in numbers):
        return line
    left, top, right, bottom = min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
    box = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    return " ".join([fields[0], *map(repr, box), *score])


def looks_like(rows: Rows) -> bool:
    """Numbered classes, and boxes too small to be in pixels. A few bad rows do not change the answer."""
    is_number = np.array([bool(_CLASS_NUMBER.fullmatch(label)) for label in rows.labels], bool)
    if not is_number.any():
        return False
    small = (np.abs(rows.numbers) <= LARGEST_FRACTION).all(axis=1)
    return bool(2 * np.count_nonzero(small & is_number[rows.label_ids]) > len(rows.label_ids))


def to_table(files: Sequence[str], rows: Rows, folder: Path) -> BoxTable:
    images = [without_suffix(file) for file in files]
    for position, label in enumerate(rows.labels):
        if not _CLASS_NUMBER.fullmatch(label) or not float(label).is_integer():
            image = images[rows.file_ids[np.argmax(rows.label_ids == position)]]
            raise Yolo3Error(f"{folder / image}.txt: has the class {label[:40]!r}, but YOLO's classes are numbers")
    numbers, class_ids = np.unique([float(label) for label in rows.labels], return_inverse=True)
    rows = rows._replace(labels=[f"{number:.0f}" for number in numbers], label_ids=class_ids[rows.label_ids])
    centred, scores = rows.boxes_and_scores(score_first=False)
    boxes = centred_to_corners(centred)
    return BoxTable(images, rows.labels, rows.file_ids, rows.label_ids, boxes, scores, format="yolo", normalised=True)


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    numbers = corners_to_centred(table.in_fractions().boxes)
    if table.scores is not None:
        numbers = np.column_stack([numbers, table.scores])
    for image, rows in zip(table.images, table.rows_by_image(), strict=True):
        pairs = zip(table.class_ids[rows].tolist(), numbers[rows].tolist(), strict=True)
        yield f"{image}.txt", "".join(f"{class_id} {' '.join(map(format_number, row))}\n" for class_id, row in pairs)


FORMAT = Format(
    suffix=".txt",
    recognise=recognise,
    read=read,
    write=write,
    boxes="fractions",
    classes="numbers",
    missing_file_means_empty=True,
)
