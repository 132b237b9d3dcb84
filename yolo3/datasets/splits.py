"""Split files: one image a line."""

import re
from pathlib import Path

import numpy as np

from yolo3.datasets.image_names import pair_images
from yolo3.errors import Yolo3Error
from yolo3.io.files import numbered_lines, read_text
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Indices

_FLAG = re.compile(r"\s+(-1|0|1)$")  # VOC's lists for one class have one after each name


def find_split(split: Path, labels: Path) -> Path:
    lists = labels.absolute().parent / "ImageSets" / "Main"
    for candidate in (split, lists / split, lists / f"{split}.txt"):
        if candidate.is_file():
            return candidate
    raise Yolo3Error(f"{split}: no such split; give a file with one image a line, or the name of one in {lists}")


def images_in_split(split: Path, table: BoxTable, encoding: str) -> Indices:
    lines = {line.strip('"').replace("\\", "/"): number for number, line in numbered_lines(read_text(split, encoding))}
    if not lines:
        raise Yolo3Error(f"{split}: lists no images")
    partners = pair_images(list(lines), table)
    if -1 in partners:
        lines = {_FLAG.sub("", line): lines[line] for line in lines} if all(map(_FLAG.search, lines)) else lines
        partners = pair_images(list(lines), table, by_number=table.format == "coco")
    if unknown := [(line, number) for (line, number), at in zip(lines.items(), partners, strict=True) if at < 0]:
        raise Yolo3Error(
            f"{split}:{unknown[0][1]}: there are no labels for {unknown[0][0][:200]!r}"
            f" ({len(unknown)} of the {len(lines)} listed images have none); is it this data set's split?"
        )
    return np.unique(partners)
