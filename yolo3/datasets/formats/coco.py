"""COCO JSON: one file of labels. Boxes are continuous `x, y, width, height`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from yolo3.datasets.formats.parsing import read_json
from yolo3.datasets.formats.record import HEAD_BYTES, Format, ReadOptions
from yolo3.datasets.formats.shapes import bounding_box, relative_name
from yolo3.errors import Yolo3Error
from yolo3.io.class_lists import standard_classes
from yolo3.io.image_sets import result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER, Doubles, box_areas, corners_to_xywh, xywh_to_corners
from yolo3.structures.class_names import pair_classes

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
    bbox: tuple[float, ...] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()  # decoded only where there is no box
    id: int | str | None = None
    area: float | None = None
    iscrowd: bool | float | None = None


class _Labels(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def recognise(head: str) -> bool:
    keys = set(re.findall(r'"(images|annotations|licenses|categories)"\s*:\s*\[\s*[{\]]', head))
    is_long = len(head) > HEAD_BYTES // 4  # so the other keys may come later
    return bool(re.match(r"\s*{", head) and ({"images", "annotations"} <= keys or (keys and is_long)))


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    path = folder / files[0]
    content = read_json(_Labels, path, options.encoding, "COCO labels (images, annotations, categories)")
    # Ascending ids decide the order of tied scores.
    images = sorted(content.images, key=lambda image: (isinstance(image.id, str), image.id))
    categories = sorted(_real_categories(content), key=lambda category: category.id)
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

    xywh = np.fromiter(chain.from_iterable(_bboxes(objects, path)), np.float64).reshape(-1, 4)
    areas = checked_areas(xywh, path)
    mask_areas = np.array([each.area for each in objects], np.float64)
    image_files = [relative_name(image.file_name) or str(image.id) for image in images]
    table = BoxTable(
        _distinct(result_names(image_files), [image.id for image in images]),
        _distinct([str(each.name).strip() or str(each.id) for each in categories], list(class_positions)),
        np.array(image_ids),
        np.array(class_ids),
        xywh_to_corners(xywh),
        crowd=np.array([each.iscrowd for each in objects], bool),
        box_areas=areas,
        mask_areas=np.where(np.isnan(mask_areas), areas, mask_areas),
        format="coco",
        image_sizes=np.array([(image.width or 0, image.height or 0) for image in images], np.float64).reshape(-1, 2),
        image_files=image_files,
        has_class_order=True,
        coco_image_ids=[image.id for image in images],
        coco_category_ids=list(class_positions),
        supercategories=[category.supercategory or "" for category in categories],
        origin=f"{path.absolute().parent.name}/{path.name} {images[0].coco_url if images else ''}",
    )
    if 0 in [each.id for each in objects]:
        return table.warn("An annotation has id 0. It is scored like any other; pycocotools counts its TP as an FP.")
    return table


def _real_categories(content: _Labels) -> list[_Category]:
    """Without Roboflow's category 0, which only groups the others and often shares a real class's name."""
    groups = {category.supercategory for category in content.categories if category.id != 0}
    real = [category for category in content.categories if category.id != 0 or category.name not in groups]
    if len(real) < len(content.categories) and any(each.category_id == 0 for each in content.annotations):
        return content.categories
    return real


def _bboxes(objects: list[_Annotation], path: Path) -> list[Sequence[float]]:
    return [box if (box := each.bbox) and len(box) == 4 and box[2] else _outline_box(each, path) for each in objects]


def _outline_box(annotation: _Annotation, path: Path) -> Sequence[float]:
    """For an annotation whose `bbox` is missing or has no width."""
    try:
        points = list(chain.from_iterable(msgspec.json.decode(annotation.segmentation, type=list[list[float]])))
        left, top, right, bottom = bounding_box(points[::2], points[1::2])
    except (ValueError, RecursionError) as error:
        if annotation.bbox and len(annotation.bbox) == 4:
            return annotation.bbox
        where = f"{path}: an annotation of image {annotation.image_id}"
        raise Yolo3Error(f"{where} needs a `bbox` of four numbers, or a polygon") from error
    return left, top, right - left, bottom - top


def checked_areas(xywh: Doubles, path: Path) -> Doubles:
    if not max(xywh.max(initial=0), -xywh.min(initial=0)) <= LARGEST_NUMBER:
        row = np.argmin((np.abs(xywh) <= LARGEST_NUMBER).all(axis=1))
        raise Yolo3Error(f"{path}: box number {row + 1} is {xywh[row].tolist()}, which is not a place in an image")
    return xywh[:, 2] * xywh[:, 3]


def _distinct(names: list[str], ids: Sequence[ImageId]) -> list[str]:
    counts = Counter(names)
    return [
        name if counts[name] == 1 else relative_name(f"{name} ({id_})") for name, id_ in zip(names, ids, strict=True)
    ]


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


def likely_category_ids(used: Sequence[str], class_names: Sequence[str]) -> Sequence[int]:
    """The ids of a class list, in the numbering that covers most of the `used` ones: from 1, COCO's own, or from 0."""
    numberings = range(1, len(class_names) + 1), default_category_ids(class_names), range(len(class_names))
    return max(numberings, key=lambda ids: sum(int(name) in ids for name in used))


def box_records(table: BoxTable) -> Iterator[dict[str, Any]]:
    assert table.coco_image_ids is not None and table.coco_category_ids is not None
    columns = table.image_ids.tolist(), table.class_ids.tolist(), corners_to_xywh(table.boxes).round(8).tolist()
    for image, class_id, box in zip(*columns, strict=True):
        yield {"image_id": table.coco_image_ids[image], "category_id": table.coco_category_ids[class_id], "bbox": box}


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    """Difficult objects become crowds, the only objects that pycocotools ignores. Annotation ids start at 1."""
    assert table.image_sizes is not None and table.image_files is not None
    image_ids = table.coco_image_ids or default_image_ids(table.images)
    category_ids = table.coco_category_ids or default_category_ids(table.class_names)
    records = box_records(replace(table, coco_image_ids=image_ids, coco_category_ids=category_ids))
    areas = (box_areas(table.boxes).round(8) if table.mask_areas is None else table.mask_areas).tolist()
    groups = table.supercategories or [""] * len(category_ids)
    sizes = table.image_sizes.astype(int).tolist()
    content = msgspec.json.encode(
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
    yield FORMAT.file_name, content.decode()


FORMAT = Format(
    suffix=".json",
    recognise=recognise,
    read=read,
    write=write,
    file_name="instances.json",
    classes="listed names",
    ignored_as="crowd",
    has_image_sizes=True,
    never_read="segmentation masks, keypoints and licences",
)
