"""keras-yolo3's annotation file: `path left,top,right,bottom,class ...`, one image a line, in VOC's pixels."""

import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from yolo3.datasets.formats.record import Format, ReadOptions
from yolo3.errors import Yolo3Error
from yolo3.io.files import numbered_lines, read_text
from yolo3.io.image_sets import IMAGE_SUFFIXES, below_common_folder, result_names
from yolo3.io.listed_paths import locate_listed
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import from_voc_pixels, to_voc_pixels

_NUMBER = r"-?\d{1,15}(?:\.\d*)?(?:e-\d+|e\+?0?\d)?"
_BOX = re.compile(rf"{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER},\d{{1,15}}(?:\.0*)?")


def recognise(head: str) -> bool:
    return bool(re.search(rf'\.\w{{3,4}}"?[ \t]+{_NUMBER},{_NUMBER},', head))


def read(folder: Path, files: Sequence[str], options: ReadOptions) -> BoxTable:
    path = folder / files[0]
    positions: dict[str, int] = {}
    image_ids: list[int] = []
    rows = array("d")
    for number, line in numbered_lines(read_text(path, options.encoding)):
        fields = line.split()
        boxes = []
        while len(fields) > 1 and _BOX.fullmatch(fields[-1]):  # from the right, so that a path may hold spaces
            boxes.append(fields.pop().split(","))
        name = line.rsplit(None, len(boxes))[0]
        if not name.strip('"').lower().endswith(IMAGE_SUFFIXES):
            raise Yolo3Error(
                f"{path}:{number}: found {fields[-1][:60]!r}, but a line is: image.jpg left,top,right,bottom,class ..."
            )
        image = positions.setdefault(locate_listed(name, path), len(positions))
        image_ids += [image] * len(boxes)
        rows.extend(float(number) for box in reversed(boxes) for number in box)
    values = np.array(rows).reshape(-1, 5)
    corners, class_numbers = np.hsplit(values, [4])
    numbers, class_ids = np.unique(class_numbers.ravel(), return_inverse=True)
    images = below_common_folder(list(positions))
    names = result_names(images.files)
    classes = [f"{number:.0f}" for number in numbers]
    return BoxTable(
        names,
        classes,
        np.array(image_ids),
        class_ids,
        from_voc_pixels(corners),
        image_files=images.files,
        image_folder=images.folder,
    )


def write(table: BoxTable) -> Iterator[tuple[str, str]]:
    """Corners are rounded, because keras-yolo3 reads whole numbers only."""
    assert table.image_files is not None
    values = np.column_stack([to_voc_pixels(table.boxes).round(), table.class_ids]).astype(int)
    lines = []
    for path, rows in zip(table.image_files, table.rows_by_image(), strict=True):
        boxes = [",".join(map(str, box)) for box in values[rows].tolist()]
        lines.append(" ".join([path, *boxes]) + "\n")
    yield FORMAT.file_name, "".join(lines)


FORMAT = Format(
    suffix=".txt",
    recognise=recognise,
    read=read,
    write=write,
    file_name="annotations.txt",
    boxes="whole voc pixels",
    classes="numbers",
    image_paths="absolute",
)
