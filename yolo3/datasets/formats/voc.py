"""PASCAL VOC XML: one file for each image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.datasets.formats.text_rows import format_number, sort_labels
from yolo3.errors import Yolo3Error
from yolo3.io.files import decode_text, read_bytes, without_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER, from_voc_pixels, to_voc_pixels

_MAX_BYTES = 64 << 20
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DIFFICULT = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def read(folder: Path, files: Sequence[str], encoding: str = "utf-8") -> BoxTable:
    """An image is named after its XML file, because `<filename>` goes stale when files are renamed."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False)
    positions: dict[str, int] = defaultdict(count().__next__)
    rows: list[tuple[float, ...]] = []
    sizes, image_files = np.zeros((len(files), 2)), [""] * len(files)
    for image, file in enumerate(files):
        path = f"{folder}/{file}"
        data = read_bytes(path, _MAX_BYTES).lstrip()
        if encoding != "utf-8":  # the user's word goes before the file's, which editors leave wrong
            data = re.sub(r"^<\?xml[^>]*>", "", decode_text(data, path, encoding)).encode()
        try:
            root = etree.fromstring(data, parser)
        except etree.XMLSyntaxError as error:
            remedy = "; give --encoding, such as gbk" if "encod" in error.msg.lower() else ""
            raise Yolo3Error(f"{path}:{error.lineno}: is not well-formed XML: {error.msg}{remedy}") from error
        if root.tag.lower() != "annotation":
            raise Yolo3Error(f"{path}: starts with <{root.tag}>, but VOC XML starts with <annotation>")
        for element in root.iterchildren(etree.Element):
            match element.tag.lower():
                case "object":
                    name, values = _object(element, path)
                    rows.append((image, positions[name], *values))
                case "size":
                    sizes[image] = _size(element)
                case "filename":
                    image_files[image] = (element.text or "").strip()
    table = np.array(rows).reshape(-1, 7)
    class_names, class_ids = sort_labels(list(positions), table[:, 1].astype(np.int64))
    return BoxTable(
        [without_suffix(file) for file in files],
        class_names,
        table[:, 0].astype(np.int64),
        class_ids,
        from_voc_pixels(table[:, 2:6]),
        difficult=table[:, 6] > 0,
        format="voc",
        image_sizes=sizes,
        image_files=image_files,
    )


def _children(element: Any) -> dict[str, Any]:
    """Direct children only: a `<part>` has a name and a box of its own."""
    return {str(child.tag).lower(): child for child in element}


def _object(element: Any, path: str) -> tuple[str, list[float]]:
    fields = _children(element)
    try:
        name = " ".join(fields["name"].text.split())
        corners = _children(fields["bndbox"])
        values = [float(corners[corner].text) for corner in _CORNERS]
    except (KeyError, AttributeError, TypeError, ValueError):
        name, values = "", []
    if not name or not sum(map(abs, values)) <= LARGEST_NUMBER:
        raise Yolo3Error(
            f"{path}:{element.sourceline}: an <object> needs a <name>, and a <bndbox> with a number in each of"
            " <xmin>, <ymin>, <xmax> and <ymax>"
        )
    flag = (fields["difficult"].text or "").strip().lower() if "difficult" in fields else ""
    if flag not in _DIFFICULT:
        raise Yolo3Error(f"{path}:{fields['difficult'].sourceline}: <difficult> is {flag!r}, but must be 0 or 1")
    return name, [*values, _DIFFICULT[flag]]


def _size(element: Any) -> tuple[float, float]:
    fields = _children(element)
    try:
        width, height = float(fields["width"].text), float(fields["height"].text)
    except (KeyError, TypeError, ValueError):
        return 0, 0
    return (width, height) if min(width, height) > 0 and width + height <= LARGEST_NUMBER else (0, 0)


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    from lxml import etree
    from lxml.builder import E

    def text(value: str) -> str:  # XML cannot hold control characters or stray bytes
        return "".join(character if character.isprintable() else "\ufffd" for character in value)

    assert table.image_sizes is not None and table.image_files is not None
    boxes, ignored = to_voc_pixels(table.boxes).tolist(), table.ignored
    for image, rows in enumerate(table.rows_by_image()):
        width, height = map(format_number, table.image_sizes[image])
        objects = [
            E.object(
                E.name(text(table.class_names[table.class_ids[row]])),
                E.difficult(str(int(ignored[row]))),
                E.bndbox(*(E(tag, format_number(value)) for tag, value in zip(_CORNERS, boxes[row], strict=True))),
            )
            for row in rows
        ]
        size = E.size(E.width(width), E.height(height), E.depth("3"))
        root = E.annotation(E.filename(text(table.image_files[image].rpartition("/")[2])), size, *objects)
        yield f"{table.images[image]}.xml", etree.tostring(root, encoding="unicode", pretty_print=True)
