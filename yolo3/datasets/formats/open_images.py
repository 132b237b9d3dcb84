"""Open Images' CSV: a row for each box, in fractions of the image, with ids such as /m/01g317 for classes."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from yolo3.datasets.formats.csv_rows import CsvRows, as_text, csv_text, find_header, from_text
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.shapes import TableBuilder
from yolo3.datasets.formats.text_rows import format_number, sort_labels
from yolo3.errors import Yolo3Error
from yolo3.io.files import read_text
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_FRACTION

_REQUIRED = {name: (name.lower(),) for name in ("ImageID", "LabelName", "XMin", "YMin", "XMax", "YMax")}
_OPTIONAL = {"IsGroupOf": ("isgroupof",)}
_HEADER = (
    "ImageID Source LabelName Confidence XMin XMax YMin YMax IsOccluded IsTruncated IsGroupOf IsDepiction IsInside"
)
_DESCRIPTIONS = ("*class-descriptions*.csv", "metadata/classes.csv")
_CLASS_ID = re.compile(r"/[mg]/\w+")


def recognise(head: str) -> bool:
    return find_header(head.splitlines(), _REQUIRED) is not None


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    """A box around a group of objects is a crowd."""
    rows, builder = CsvRows(folder / files[0], options.encoding, _REQUIRED, _OPTIONAL), TableBuilder()
    positions: dict[str, int] = {}
    for image_id, name, *corners, group in rows:
        if not image_id:
            raise rows.error("has no ImageID")
        if image_id not in positions:
            positions[image_id] = builder.add_image(from_text(image_id))
        box = [rows.number(cell) for cell in corners]
        if max(box) > LARGEST_FRACTION:
            raise rows.error(f"has a corner at {max(box):g}, but Open Images' corners are fractions of the image")
        try:
            builder.add_box(positions[image_id], from_text(name), box, crowd=group.lower() in ("1", "1.0", "true"))
        except ValueError as error:
            raise rows.error(str(error)) from error
    try:
        table = builder.build(normalised=True)
    except ValueError as error:
        raise Yolo3Error(f"{folder / files[0]}: {error}") from error
    return _with_readable_classes(replace(table, image_files=None), folder, options.encoding)


def _with_readable_classes(table: BoxTable, folder: Path, encoding: str) -> BoxTable:
    if not any(map(_CLASS_ID.fullmatch, table.class_names)):
        return table
    places = (folder, folder.absolute().parent)
    path = next((path for place in places for pattern in _DESCRIPTIONS for path in sorted(place.glob(pattern))), None)
    if path is None:
        return table.warn("The classes are Open Images' ids; put its class-descriptions CSV beside the labels.")
    known = {}
    for line in read_text(path, encoding).splitlines():
        if match := re.match(rf'"?({_CLASS_ID.pattern})"?([,;\t])', line):
            known[match[1]] = next(csv.reader([line[:1000]], delimiter=match[2]))[-1].strip()
    names = [known.get(class_id) or class_id for class_id in table.class_names]
    counts = Counter(names)  # a few ids share a name
    names = [
        name if counts[name] == 1 else f"{name} ({id_})" for name, id_ in zip(names, table.class_names, strict=True)
    ]
    class_names, class_ids = sort_labels(names, table.class_ids)
    return replace(table, class_names=class_names, class_ids=class_ids)


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    fractions = table.in_fractions().boxes[:, [0, 2, 1, 3]].tolist()  # left, right, top, bottom
    columns = zip(table.image_ids.tolist(), table.class_ids.tolist(), fractions, table.ignored.tolist(), strict=True)
    lines: list[Sequence[object]] = [_HEADER.split()]
    for image, class_id, box, group in columns:
        image_id, name = as_text(table.images[image]), as_text(table.class_names[class_id])
        lines.append([image_id, "", name, 1, *map(format_number, box), -1, -1, int(group), -1, -1])  # -1 is unknown
    yield FORMAT.file_name, csv_text(lines)


FORMAT = Format(
    suffix=".csv",
    recognise=recognise,
    read=read,
    write=write,
    file_name="annotations-bbox.csv",
    boxes="fractions",
    ignored_as="crowd",
    has_empty_images=False,
    never_read="occlusion, truncation and the other flags",
)
