"""COCO JSON: one file of results."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from yolo3.datasets.formats.coco import CategoryId, ImageId, box_records, checked_areas
from yolo3.datasets.formats.json_pieces import Pieces, decode_in_shares
from yolo3.datasets.formats.numeric_results import ResultColumns, decode_numeric_results
from yolo3.datasets.formats.parsing import read_json
from yolo3.datasets.formats.record import HEAD_BYTES
from yolo3.datasets.formats.shapes import relative_name
from yolo3.errors import Yolo3Error
from yolo3.io.files import MAX_DATA_SET_BYTES, read_head
from yolo3.io.image_sets import result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER, Doubles, Indices, xywh_to_corners

_BOXES_AT_ONCE = 1 << 13
_NOT_DECODED = (ValueError, RecursionError, OSError)


class _Result(Struct, gc=False):
    image_id: ImageId
    category_id: CategoryId
    bbox: tuple[float, float, float, float]
    score: float
    file_name: str | None = None  # Ultralytics adds it


class _Images(NamedTuple):
    names: list[str]
    files: list[str] | None = None
    ids: list[str] | None = None  # where the names come from the files


_ImageKey = tuple[ImageId, str | None]  # a record's `image_id` and `file_name`
_KeyedColumns = tuple[list[_ImageKey], ResultColumns]  # `image_ids` are positions in the list


def read(path: Path, encoding: str = "utf-8") -> BoxTable:
    """The classes of the table are named by their ids. So are the images, unless every record has a `file_name`."""
    try:
        images, columns = _read_numeric(path)
    except _NOT_DECODED:
        images, columns = _read_any(path, encoding)
    image_ids, category_numbers, xywh, scores = columns
    if not max(scores.max(initial=0), -scores.min(initial=0)) <= LARGEST_NUMBER:
        raise Yolo3Error(f"{path}: holds a score of {scores[np.argmax(np.abs(scores))]}, which cannot be ranked")
    classes, class_ids = _numbered(category_numbers)
    areas = checked_areas(xywh, path)
    return BoxTable(
        images.names,
        classes,
        image_ids,
        class_ids,
        _to_corners_in_place(xywh),
        scores,
        box_areas=areas,
        format="coco",
        image_files=images.files,
        coco_image_ids=images.ids,
    )


def _read_numeric(path: Path) -> tuple[_Images, ResultColumns]:
    """The fastest path, for UTF-8 results with numeric ids and no file names. It raises ValueError on anything else."""
    if path.stat().st_size > MAX_DATA_SET_BYTES or '"file_name"' in read_head(path, HEAD_BYTES):
        raise ValueError("this file needs the general reader")
    columns = _joined(decode_in_shares(decode_numeric_results, path))
    names, image_ids = _numbered(columns.image_ids)
    return _Images(names), columns._replace(image_ids=image_ids)


def _read_any(path: Path, encoding: str) -> tuple[_Images, ResultColumns]:
    shares = _keyed_shares(path, encoding)
    all_files = [file for keys, _ in shares for _, file in keys]
    has_files = bool(all_files) and all(all_files)
    positions: dict[tuple[str, str | None], int] = {}
    parts = []
    for keys, columns in shares:
        own = [positions.setdefault((str(id_), file if has_files else None), len(positions)) for id_, file in keys]
        parts.append(columns._replace(image_ids=np.array(own, np.int64)[columns.image_ids]))
    ids = [id_ for id_, _ in positions]
    if not has_files:
        return _Images(ids), _joined(parts)
    files = [relative_name(file or "") for _, file in positions]
    return _Images(result_names(files), files, ids), _joined(parts)


def _keyed_shares(path: Path, encoding: str) -> list[_KeyedColumns]:
    with suppress(*_NOT_DECODED):
        if encoding == "utf-8" and path.stat().st_size <= MAX_DATA_SET_BYTES:
            return decode_in_shares(_decode_any, path)
    # Read as a whole, the file gives a message that places the fault.
    results = read_json(list[_Result], path, encoding, "COCO results (image_id, category_id, bbox, score)")
    return [_keyed_columns([results])]


def _decode_any(pieces: Pieces) -> _KeyedColumns:
    decoder = msgspec.json.Decoder(list[_Result], strict=False)
    return _keyed_columns(decoder.decode(piece.decode("utf-8-sig")) for piece in pieces)


def _keyed_columns(batches: Iterable[list[_Result]]) -> _KeyedColumns:
    positions: dict[_ImageKey, int] = {}
    parts = []
    for results in batches:
        image_ids = [positions.setdefault((each.image_id, each.file_name), len(positions)) for each in results]
        numbers = chain.from_iterable([each.bbox for each in results])
        parts.append(
            ResultColumns(
                np.array(image_ids, np.int64),
                np.array([each.category_id for each in results], np.int64),
                np.fromiter(numbers, np.float64, 4 * len(results)).reshape(-1, 4),
                np.array([each.score for each in results], np.float64),
            )
        )
    return list(positions), _joined(parts)


def _joined(parts: list[ResultColumns]) -> ResultColumns:
    """It empties `parts`, so that their memory is freed as early as it can be."""
    if len(parts) == 1:
        return parts.pop()
    columns = list(zip(*parts, strict=True))
    parts.clear()
    return ResultColumns(*(np.concatenate(columns.pop(0)) for _ in ResultColumns._fields))


def _to_corners_in_place(boxes: Doubles) -> Doubles:
    for start in range(0, len(boxes), _BOXES_AT_ONCE):
        rows = slice(start, start + _BOXES_AT_ONCE)
        boxes[rows] = xywh_to_corners(boxes[rows])
    return boxes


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
