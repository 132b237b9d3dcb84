"""COCO JSON: a file of labels, and a file of results. Boxes are continuous `x, y, width, height`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from yolo3.errors import Yolo3Error
from yolo3.io.class_lists import standard_classes
from yolo3.io.files import MAX_JSON_BYTES, read_text
from yolo3.io.image_sets import result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER, Doubles, Indices, box_areas, corners_to_xywh, xywh_to_corners
from yolo3.structures.class_names import pair_classes

T = TypeVar("T")
ImageId = int | str
CategoryId = Annotated[int, Meta(ge=-(10**15), le=10**15)]

CATEGORY_IDS = tuple(sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}))  # of COCO's 80 classes


class _Image(Struct, gc=False):
    id: ImageId
    file_name: str = ""
    width: float | None = 0
    height: float | None = 0
    coco_url: str | None = None


class _Category(Struct, gc=False):
    id: int
    name: str | int = ""
    supercategory: str | None = None


class _Annotation(Struct, gc=False):
    image_id: ImageId
    category_id: CategoryId
    bbox: tuple[float, float, float, float]
    id: int | str | None = None
    area: float | None = None
    iscrowd: bool | float | None = None


class _Labels(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


class _Result(Struct, gc=False):
    image_id: ImageId
    category_id: CategoryId
    bbox: tuple[float, float, float, float]
    score: float


class _NumericResult(Struct, gc=False):
    image_id: float
    category_id: float
    bbox: tuple[float, float, float, float]
    score: float


def _decode(kind: type[T], path: Path, encoding: str, what: str) -> T:
    try:
        return msgspec.json.decode(read_text(path, encoding, MAX_JSON_BYTES), type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Yolo3Error(f"{path}: is not {what}: {error}") from error


def read_labels(path: Path, encoding: str = "utf-8") -> BoxTable:
    content = _decode(_Labels, path, encoding, "COCO labels (images, annotations, categories)")
    # Ascending ids decide the order of tied scores.
    images = sorted(content.images, key=lambda image: (isinstance(image.id, str), image.id))
    categories = sorted(content.categories, key=lambda category: category.id)
    image_positions = {str(image.id): position for position, image in enumerate(images)}
    class_positions = {category.id: position for position, category in enumerate(categories)}
    if len(image_positions) < len(images) or len(class_positions) < len(categories):
        raise Yolo3Error(f"{path}: two images or two categories share an id; give each its own")
    objects = content.annotations
    try:
        image_ids = [image_positions[str(each.image_id)] for each in objects]
        class_ids = [class_positions[each.category_id] for each in objects]
    except KeyError as error:
        raise Yolo3Error(f"{path}: an annotation refers to id {error}, which no image or category has") from error

    xywh = np.fromiter(chain.from_iterable(each.bbox for each in objects), np.float64).reshape(-1, 4)
    areas = _areas(xywh, path)
    mask_areas = np.array([each.area for each in objects], np.float64)
    files = [_inside(image.file_name) or str(image.id) for image in images]
    table = BoxTable(
        _distinct(result_names(files), [image.id for image in images]),
        _distinct([str(each.name).strip() or str(each.id) for each in categories], list(class_positions)),
        np.array(image_ids),
        np.array(class_ids),
        xywh_to_corners(xywh),
        crowd=np.array([each.iscrowd for each in objects], bool),
        box_areas=areas,
        mask_areas=np.where(np.isnan(mask_areas), areas, mask_areas),
        format="coco",
        image_sizes=np.array([(image.width or 0, image.height or 0) for image in images], np.float64).reshape(-1, 2),
        image_files=files,
        coco_image_ids=[image.id for image in images],
        coco_category_ids=list(class_positions),
        supercategories=[category.supercategory or "" for category in categories],
        origin=f"{path.absolute().parent.name}/{path.name} {images[0].coco_url if images else ''}",
    )
    if any(each.id == 0 for each in objects):
        return table.warn(
            "An annotation has id 0. It is scored like any other; pycocotools counts a hit on it as false."
        )
    return table


def _areas(xywh: Doubles, path: Path) -> Doubles:
    if not max(xywh.max(initial=0), -xywh.min(initial=0)) <= LARGEST_NUMBER:
        row = np.argmin((np.abs(xywh) <= LARGEST_NUMBER).all(axis=1))
        raise Yolo3Error(f"{path}: box number {row + 1} is {xywh[row].tolist()}, which is not a place in an image")
    return xywh[:, 2] * xywh[:, 3]


def _inside(file_name: str) -> str:
    """A relative path that cannot lead out of a folder."""
    if "/" not in file_name and "\\" not in file_name and ":" not in file_name:
        return file_name.strip() if file_name.strip(". ") else ""
    return "/".join(part for part in re.split(r"[/\\:]", file_name) if part.strip("."))


def _distinct(names: list[str], ids: Sequence[ImageId]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else _inside(f"{name} ({id_})") for name, id_ in zip(names, ids, strict=True)]


def read_results(path: Path, encoding: str = "utf-8") -> BoxTable:
    """The images and classes of the table are named by their ids."""
    try:
        image_numbers, category_numbers, xywh, scores = _numeric_columns(path)
        images, image_ids = _numbered(image_numbers)
    except (ValueError, RecursionError, OSError):
        results = _decode(list[_Result], path, encoding, "COCO results (image_id, category_id, bbox, score)")
        positions: dict[str, int] = {}
        image_ids = np.array([positions.setdefault(str(each.image_id), len(positions)) for each in results])
        images = list(positions)
        category_numbers = np.array([each.category_id for each in results])
        xywh = np.array([each.bbox for each in results], np.float64).reshape(-1, 4)
        scores = np.array([each.score for each in results], np.float64)
    if not np.abs(scores).max(initial=0) <= LARGEST_NUMBER:
        raise Yolo3Error(f"{path}: holds a score of {scores[np.argmax(np.abs(scores))]}, which cannot be ranked")
    classes, class_ids = _numbered(category_numbers)
    areas = _areas(xywh, path)
    return BoxTable(
        images, classes, image_ids, class_ids, xywh_to_corners(xywh), scores, box_areas=areas, format="coco"
    )


_BYTES_AT_ONCE = 1 << 17
# A `_NumericResult` in MessagePack, where every float takes a tag and eight bytes.
_PACKED = np.dtype(
    {
        "names": ["image_id", "category_id", "x", "y", "width", "height", "score"],
        "formats": [">f8"] * 7,
        "offsets": [11, 32, 47, 56, 65, 74, 89],
        "itemsize": 97,
    }
)


def _numeric_columns(path: Path) -> tuple[Indices, Indices, Doubles, Doubles]:
    """The fast path, for UTF-8 results with numeric ids. It raises ValueError on anything else.

    Pieces that fit the processor's cache are decoded, then packed again into records of one size, which NumPy reads
    without touching a Python object.
    """
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError("the plain path refuses it")
    decoder, parts = msgspec.json.Decoder(list[_NumericResult]), []
    for piece in _pieces(path):
        results = decoder.decode(piece)
        packed = msgspec.msgpack.encode(results)
        records = np.frombuffer(packed, _PACKED, offset=len(packed) - len(results) * _PACKED.itemsize)
        parts.append(np.array([records[name] for name in _PACKED.names or ()], np.float64))
    columns = np.concatenate(parts, axis=1)
    ids = columns[:2].clip(-(2**53), 2**53).astype(np.int64)
    if (ids != columns[:2]).any() or np.abs(ids).max(initial=0) >= 2**53:
        raise ValueError("an id does not fit a float")
    return ids[0], ids[1], columns[2:6].T, columns[6].copy()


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


def image_number(name: str) -> int | None:
    """The id that COCO's file names end in."""
    match = re.search(r"\d{1,18}$", name)
    return int(match[0]) if match else None


def default_image_ids(images: Sequence[str]) -> list[ImageId]:
    numbers = [image_number(name) for name in images]
    distinct: list[ImageId] = [number for number in dict.fromkeys(numbers) if number is not None]
    return distinct if len(distinct) == len(images) else list(range(1, len(images) + 1))


def default_category_ids(class_names: Sequence[str]) -> list[int]:
    """COCO's own ids if all the classes are COCO's, else 1, 2, 3."""
    partners = pair_classes(class_names, standard_classes("coco"))
    return list(range(1, len(class_names) + 1)) if -1 in partners else [CATEGORY_IDS[at] for at in partners]


def _records(table: BoxTable) -> Iterator[dict[str, Any]]:
    assert table.coco_image_ids is not None and table.coco_category_ids is not None
    columns = table.image_ids.tolist(), table.class_ids.tolist(), corners_to_xywh(table.boxes).round(8).tolist()
    for image, class_id, box in zip(*columns, strict=True):
        yield {"image_id": table.coco_image_ids[image], "category_id": table.coco_category_ids[class_id], "bbox": box}


def write_results(table: BoxTable) -> bytes:
    """The records alone, without the brackets around them, so that a file can grow image by image."""
    assert table.scores is not None
    scored = zip(_records(table), table.scores.tolist(), strict=True)
    return b",\n".join(msgspec.json.encode(record | {"score": score}) for record, score in scored)


def write_labels(table: BoxTable) -> bytes:
    """Difficult objects become crowds, the only objects that pycocotools excuses. Annotation ids start at 1."""
    assert table.image_sizes is not None and table.image_files is not None
    image_ids = table.coco_image_ids or default_image_ids(table.images)
    category_ids = table.coco_category_ids or default_category_ids(table.class_names)
    records = _records(replace(table, coco_image_ids=image_ids, coco_category_ids=category_ids))
    areas = (box_areas(table.boxes).round(8) if table.mask_areas is None else table.mask_areas).tolist()
    groups = table.supercategories or [""] * len(category_ids)
    sizes = table.image_sizes.astype(int).tolist()
    return msgspec.json.encode(
        {
            "info": {},
            "images": [
                {"id": id_, "file_name": file, "width": width, "height": height}
                for id_, file, (width, height) in zip(image_ids, table.image_files, sizes, strict=True)
            ],
            "categories": [
                {"id": id_, "name": name, "supercategory": group}
                for id_, name, group in zip(category_ids, table.class_names, groups, strict=True)
            ],
            "annotations": [
                {"id": row + 1, **record, "area": area, "iscrowd": int(ignored)}
                for row, (record, area, ignored) in enumerate(zip(records, areas, table.ignored, strict=True))
            ],
        }
    )
