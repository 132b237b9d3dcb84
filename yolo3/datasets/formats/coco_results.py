"""COCO JSON: one file of results."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from yolo3.datasets.formats.coco import CategoryId, ImageId, box_records, checked_areas
from yolo3.datasets.formats.numeric_results import NumericResults, decode_numeric_results
from yolo3.datasets.formats.parsing import read_json
from yolo3.datasets.formats.record import HEAD_BYTES
from yolo3.datasets.formats.shapes import relative_name
from yolo3.errors import Yolo3Error
from yolo3.io.files import MAX_DATA_SET_BYTES, read_head
from yolo3.io.image_sets import result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER, Indices, xywh_to_corners

_BYTES_AT_ONCE = 1 << 17  # the records of one piece fit the processor's cache


class _Result(Struct, gc=False):
    image_id: ImageId
    category_id: CategoryId
    bbox: tuple[float, float, float, float]
    score: float
    file_name: str | None = None  # Ultralytics adds it


def read(path: Path, encoding: str = "utf-8") -> BoxTable:
    """The classes of the table are named by their ids. So are the images, unless every record has a `file_name`."""
    files, ids = None, None
    try:
        image_numbers, category_numbers, xywh, scores = _read_numeric(path)
        images, image_ids = _numbered(image_numbers)
    except (ValueError, RecursionError, OSError):
        results = read_json(list[_Result], path, encoding, "COCO results (image_id, category_id, bbox, score)")
        has_files = bool(results) and all(each.file_name for each in results)
        positions: dict[tuple[str, str | None], int] = {}
        keys = ((str(each.image_id), each.file_name if has_files else None) for each in results)
        image_ids = np.array([positions.setdefault(key, len(positions)) for key in keys])
        images = [id_ for id_, _ in positions]
        if has_files:
            ids = images
            files = [relative_name(file or "") for _, file in positions]
            images = result_names(files)
        category_numbers = np.array([each.category_id for each in results])
        xywh = np.array([each.bbox for each in results], np.float64).reshape(-1, 4)
        scores = np.array([each.score for each in results], np.float64)
    if not np.abs(scores).max(initial=0) <= LARGEST_NUMBER:
        raise Yolo3Error(f"{path}: holds a score of {scores[np.argmax(np.abs(scores))]}, which cannot be ranked")
    classes, class_ids = _numbered(category_numbers)
    areas = checked_areas(xywh, path)
    return BoxTable(
        images,
        classes,
        image_ids,
        class_ids,
        xywh_to_corners(xywh),
        scores,
        box_areas=areas,
        format="coco",
        image_files=files,
        coco_image_ids=ids,
    )


def _read_numeric(path: Path) -> NumericResults:
    """The fast path, for UTF-8 results with numeric ids and no file names. It raises ValueError on anything else."""
    if path.stat().st_size > MAX_DATA_SET_BYTES or '"file_name"' in read_head(path, HEAD_BYTES):
        raise ValueError("this file needs the general reader")
    return decode_numeric_results(_pieces(path))


def _pieces(path: Path) -> Iterator[bytes]:
    """A JSON array of objects as several short arrays. A cut that falls inside a record fails to decode."""
    with path.open("rb") as file:
        rest = file.read(_BYTES_AT_ONCE)
        while block := file.read(_BYTES_AT_ONCE):
            whole, _, tail = rest.rpartition(b"},")
            yield whole + b"}]"
            rest = b"[" + tail + block
    yield rest


def _numbered(ids: Indices) -> tuple[list[str], Indices]:
    """The distinct ids in order, as text, and each row's position among them."""
    if len(ids) and ids.min() >= 0 and ids.max() < 4 * len(ids):  # counting is quicker than sorting
        present = np.bincount(ids) > 0
        distinct, positions = np.flatnonzero(present), (np.cumsum(present) - 1)[ids]
    else:
        distinct, positions = np.unique(ids, return_inverse=True)
    return list(map(str, distinct.tolist())), positions


def write(table: BoxTable) -> bytes:
    """The records alone, without the brackets around them, so that a file can grow image by image."""
    assert table.scores is not None
    scored = zip(box_records(table), table.scores.tolist(), strict=True)
    return b",\n".join(msgspec.json.encode(record | {"score": score}) for record, score in scored)
