"""The TensorFlow Object Detection CSV: a row for each box, in VOC's pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from yolo3.datasets.formats.csv_rows import CsvRows, as_text, csv_text, find_header, from_text
from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.datasets.formats.shapes import TableBuilder
from yolo3.datasets.formats.text_rows import format_number
from yolo3.errors import Yolo3Error
from yolo3.io.image_sets import IMAGE_SUFFIXES
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import from_voc_pixels, to_voc_pixels

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_REQUIRED = {
    "filename": ("filename", "file", "image", "imagename", "imagepath"),
    "class": ("class", "label", "classname"),
    **{corner: (corner,) for corner in _CORNERS},
}
_OPTIONAL = {"width": ("width",), "height": ("height",), "score": ("score", "confidence")}


def recognise(head: str) -> bool:
    return find_header(head.splitlines(), _REQUIRED) is not None


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    """A row with nothing but the file's name and size is an image without objects."""
    rows, builder = CsvRows(folder / files[0], options.encoding, _REQUIRED, _OPTIONAL), TableBuilder()
    positions: dict[str, int] = {}
    for file, name, *corners, width, height, score in rows:
        if score and rows.number(score) != 1:
            raise rows.error("has a score, so this file holds detections, not labels")
        if not file:
            raise rows.error("has no file name")
        if not (name or any(corners) or width or file.lower().endswith(IMAGE_SUFFIXES)):
            raise rows.error(f"found {file[:60]!r}, which is neither a box nor an image")
        if file not in positions:
            positions[file] = builder.add_image(from_text(file), rows.number(width or "0"), rows.number(height or "0"))
        if name or any(corners):
            try:
                builder.add_box(positions[file], from_text(name), [rows.number(cell) for cell in corners])
            except ValueError as error:
                raise rows.error(str(error)) from error
    try:
        table = builder.build()
    except ValueError as error:
        raise Yolo3Error(f"{folder / files[0]}: {error}") from error
    return replace(table, boxes=from_voc_pixels(table.boxes))


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    assert table.image_sizes is not None and table.image_files is not None
    boxes, names = to_voc_pixels(table.boxes).tolist(), list(map(as_text, table.class_names))
    lines = [["filename", "width", "height", "class", *_CORNERS]]
    for image, rows in enumerate(table.rows_by_image()):
        about = [as_text(table.image_files[image]), *map(format_number, table.image_sizes[image])]
        lines += [[*about, names[table.class_ids[row]], *map(format_number, boxes[row])] for row in rows]
    yield FORMAT.file_name, csv_text(lines)


FORMAT = Format(
    suffix=".csv",
    recognise=recognise,
    read=read,
    write=write,
    file_name="annotations.csv",
    boxes="voc pixels",
    has_image_sizes=True,
    has_empty_images=False,  # TensorFlow's own scripts fail on a row without a box
)
