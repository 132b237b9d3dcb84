"""Darknet's and Ultralytics' txt: a class number, then centre and size as fractions of the image, then any score."""

from collections.abc import Iterator, Sequence

import numpy as np

from yolo3.boxes import centred_to_corners, corners_to_centred
from yolo3.datasets.text_rows import Rows, format_number
from yolo3.detections import BoxTable

LABEL_LAYOUT = "class cx cy width height"
DETECTION_LAYOUT = "class cx cy width height score"
_LARGEST_FRACTION = 1.5  # boxes may stick out of the image


def looks_like(rows: Rows) -> bool:
    """Numbered classes, and boxes too small to be in pixels. A few bad rows do not change the verdict."""
    if not rows.labels or not all(label.isdecimal() for label in rows.labels):
        return False
    return bool((np.abs(rows.numbers) <= _LARGEST_FRACTION).all(axis=1).mean() > 0.5)


def to_table(images: Sequence[str], rows: Rows) -> BoxTable:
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
