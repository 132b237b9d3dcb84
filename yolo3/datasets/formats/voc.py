"""PASCAL VOC XML: one file for each image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.datasets.formats.parsing import read_xml, xml_parser, xml_text
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.shapes import bounding_box
from yolo3.datasets.formats.text_rows import format_number, sort_labels
from yolo3.errors import Yolo3Error
from yolo3.io.files import without_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER, from_voc_pixels, to_voc_pixels

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("truncated", "occluded")
_ROW = np.dtype(
    [("image", float), ("class", float), ("box", float, 4), ("difficult", float), *((flag, float) for flag in _FLAGS)]
)
_DIFFICULT = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def recognise(head: str) -> bool:
    return bool(re.search(r"(?i)<annotation[\s>/]", head))


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    """An image is named after its XML file, because `<filename>` goes stale when files are renamed."""
    from lxml import etree

    parser = xml_parser()
    positions: dict[str, int] = defaultdict(count().__next__)
    rows: list[tuple[float, ...]] = []  # one `_ROW` for each object
    sizes, image_files = np.zeros((len(files), 2)), [""] * len(files)
    for image, file in enumerate(files):
        path = f"{folder}/{file}"
        for element in read_xml(path, options.encoding, parser, "annotation").iterchildren(etree.Element):
            match element.tag.lower():
                case "object" if len(element):  # some tools write <object/> for an image without objects
                    name, values = _object(element, path)
                    rows.append((image, positions[name], *values))
                case "size":
                    sizes[image] = _size(element)
                case "filename":
                    image_files[image] = (element.text or "").strip()
    objects = np.array(rows, float).ravel().view(_ROW)
    class_names, class_ids = sort_labels(list(positions), objects["class"].astype(np.int64))
    truncated, occluded = (objects[flag] > 0 if objects[flag].any() else None for flag in _FLAGS)
    return BoxTable(
        [without_suffix(file) for file in files],
        class_names,
        objects["image"].astype(np.int64),
        class_ids,
        from_voc_pixels(objects["box"]),
        difficult=objects["difficult"] > 0,
        image_sizes=sizes,
        image_files=image_files,
        truncated=truncated,
        occluded=occluded,
    )


def _children(element: Any) -> dict[str, Any]:
    """Direct children only: a `<part>` has a name and a box of its own."""
    return {str(child.tag).lower(): child for child in element}


def _object(element: Any, path: str) -> tuple[str, list[float]]:
    fields = _children(element)
    try:
        name = " ".join(fields["name"].text.split())
        if "polygon" in fields and not len(fields.get("bndbox", ())):
            values = _polygon_box(fields["polygon"])
        else:
            values = _corners(fields["bndbox"])
    except KeyError, AttributeError, TypeError, ValueError:
        name, values = "", []
    if not name or not sum(map(abs, values)) <= LARGEST_NUMBER:
        raise Yolo3Error(
            f"{path}:{element.sourceline}: an <object> needs a <name>, and a <bndbox> with a number in each of"
            " <xmin>, <ymin>, <xmax> and <ymax>, or a <polygon>"
        )
    flag = (fields["difficult"].text or "").strip().lower() if "difficult" in fields else ""
    if flag not in _DIFFICULT:
        raise Yolo3Error(f"{path}:{fields['difficult'].sourceline}: <difficult> is {flag!r}, but must be 0 or 1")
    return name, [*values, _DIFFICULT[flag], _is_set(fields.get("truncated")), _is_set(fields.get("occluded"))]


def _is_set(flag: Any) -> bool:
    return flag is not None and (text := flag.text or "0") != "0" and text.strip().lower() in ("1", "true")


def _corners(box: Any) -> list[float]:
    if len(box) == 4:  # nearly every file has them in this order, and a lookup for each box is slow
        left, top, right, bottom = box
        if (left.tag, top.tag, right.tag, bottom.tag) == _CORNERS:
            return [float(left.text), float(top.text), float(right.text), float(bottom.text)]
    corners = _children(box)
    return [float(corners[corner].text) for corner in _CORNERS]


def _polygon_box(polygon: Any) -> list[float]:
    """Its points are <x1>, <y1>, <x2> and so on, or each a <pt> with <x> and <y>."""
    tagged = [(str(each.tag).lower().rstrip("0123456789"), each.text) for each in polygon.iter()]
    xs = [float(text) for tag, text in tagged if tag == "x"]
    ys = [float(text) for tag, text in tagged if tag == "y"]
    return list(bounding_box(xs, ys))


def _size(element: Any) -> tuple[float, float]:
    fields = _children(element)
    try:
        width, height = float(fields["width"].text), float(fields["height"].text)
    except KeyError, TypeError, ValueError:
        return 0, 0
    return (width, height) if min(width, height) > 0 and width + height <= LARGEST_NUMBER else (0, 0)


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    from lxml import etree
    from lxml.builder import E

    assert table.image_sizes is not None and table.image_files is not None
    boxes, ignored = to_voc_pixels(table.boxes).tolist(), table.ignored
    for image, rows in enumerate(table.rows_by_image()):
        width, height = map(format_number, table.image_sizes[image])
        objects = [
            E.object(
                E.name(xml_text(table.class_names[table.class_ids[row]])),
                E.difficult(str(int(ignored[row]))),
                E.bndbox(*(E(tag, format_number(value)) for tag, value in zip(_CORNERS, boxes[row], strict=True))),
            )
            for row in rows
        ]
        size = E.size(E.width(width), E.height(height), E.depth("3"))
        root = E.annotation(E.filename(xml_text(table.image_files[image].rpartition("/")[2])), size, *objects)
        yield f"{table.images[image]}.xml", etree.tostring(root, encoding="unicode", pretty_print=True)


FORMAT = Format(
    suffix=".xml",
    recognise=recognise,
    read=read,
    write=write,
    boxes="voc pixels",
    ignored_as="difficult",
    has_image_sizes=True,
    never_read="pose, truncation, occlusion and <part> boxes",
)
