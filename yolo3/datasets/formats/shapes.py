"""Collects the shapes that a reader finds, as their bounding boxes."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from math import cos, hypot, radians, sin
from typing import Any
from unicodedata import normalize

import numpy as np

from yolo3.datasets.formats.text_rows import sort_labels
from yolo3.errors import listed
from yolo3.io.image_sets import result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import LARGEST_NUMBER

Box = Sequence[float]

_ROW = np.dtype([("image", float), ("class", float), ("box", float, 4), ("difficult", float), ("crowd", float)])


def bounding_box(xs: Sequence[float], ys: Sequence[float]) -> Box:
    if not sum(map(abs, xs)) + sum(map(abs, ys)) <= LARGEST_NUMBER or len(xs) != len(ys):
        raise ValueError("a point is not a place in an image")
    return min(xs), min(ys), max(xs), max(ys)


def rotated_box(box: Box, degrees: float, pivot: Sequence[float]) -> Box:
    """The bounding box of a box that is turned clockwise on the screen."""
    if not degrees:
        return box
    c, s = cos(radians(degrees)), sin(radians(degrees))
    corners = [(x - pivot[0], y - pivot[1]) for x in box[::2] for y in box[1::2]]
    return bounding_box([pivot[0] + c * x - s * y for x, y in corners], [pivot[1] + s * x + c * y for x, y in corners])


def ellipse_box(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Box:
    c, s = cos(radians(degrees)), sin(radians(degrees))
    reach_x, reach_y = hypot(radius_x * c, radius_y * s), hypot(radius_x * s, radius_y * c)
    return x - reach_x, y - reach_y, x + reach_x, y + reach_y


def relative_name(file_name: str) -> str:
    """A relative path that cannot lead out of a folder."""
    if "/" not in file_name and "\\" not in file_name and ":" not in file_name:
        return file_name.strip() if file_name.strip(". ") else ""
    return "/".join(part for part in re.split(r"[/\\:]", file_name.strip()) if part.strip("."))


class TableBuilder:
    """Its methods raise ValueError, to which the reader adds the file and the line."""

    def __init__(self) -> None:
        self._classes: dict[str, int] = {}
        self._rows = array("d")  # one `_ROW` for each box
        self._sizes = array("d")  # a width and a height for each image
        self._skipped = Counter[str]()
        self.files: list[str] = []

    def add_image(self, file: str, width: float = 0, height: float = 0) -> int:
        known = min(width, height) > 0 and width + height <= LARGEST_NUMBER
        self._sizes.extend((width, height) if known else (0, 0))
        self.files.append(relative_name(file))
        return len(self.files) - 1

    def add_box(self, image: int, class_name: str, box: Box, difficult: bool = False, crowd: bool = False) -> None:
        if not (name := normalize("NFC", " ".join(class_name.split()))):
            raise ValueError("an object has no class")
        if not sum(map(abs, box)) <= LARGEST_NUMBER:
            raise ValueError(f"{list(box)} is not a place in an image")
        self._rows.extend((image, self._classes.setdefault(name, len(self._classes)), *box, difficult, crowd))

    def skip(self, kind: str) -> None:
        """Notes a shape that cannot be used, such as a point or a line."""
        self._skipped[kind] += 1

    def build(self, images: Sequence[str] | None = None, **fields: Any) -> BoxTable:
        """The images are named after their files, unless `images` names them."""
        images = result_names(self.files) if images is None else images
        if "" in images:
            raise ValueError("an image has no file name")
        if len(set(images)) < len(images):
            raise ValueError(f"{Counter(images).most_common(1)[0][0][:200]} is listed twice")
        rows = np.frombuffer(self._rows, _ROW).copy()
        sizes = np.array(self._sizes).reshape(-1, 2)
        class_names, class_ids = sort_labels(list(self._classes), rows["class"].astype(np.int64))
        table = BoxTable(
            images,
            class_names,
            rows["image"].astype(np.int64),
            class_ids,
            rows["box"],
            difficult=rows["difficult"] > 0,
            crowd=rows["crowd"] > 0 if rows["crowd"].any() else None,
            image_sizes=sizes if sizes.any() else None,
            image_files=self.files,
            **fields,
        )
        plain = {name: normalize("NFKC", name).casefold().rstrip(".") for name in class_names}
        counts = Counter(plain.values())
        if alike := sorted((name for name in class_names if counts[plain[name]] > 1), key=plain.__getitem__):
            table = table.warn(
                f"These names are nearly the same, but are read as separate classes: {listed(alike, 10)}."
            )
        kinds = listed(f"{kind}: {count:,}" for kind, count in self._skipped.items())
        return table.warn(f"Left out the shapes that have no box or no class ({kinds}).") if kinds else table
