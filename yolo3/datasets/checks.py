"""Finds the faults in a set of labels that would spoil training or scoring."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import combinations
from typing import NamedTuple

import numpy as np

from yolo3.datasets.class_numbers import agree
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.formats import LABEL_FORMATS, label_format
from yolo3.datasets.splitting import content_ids
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.images import read_size
from yolo3.io.listed_paths import short_path
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles, Grouped, overlapping_pairs, to_voc_pixels
from yolo3.structures.class_names import loose_name

_DUPLICATE_IOU = 0.95
_SIMILAR_SPELLING = 0.85


class Problem(NamedTuple):
    kind: str
    where: str
    detail: str


def check_labels(data: Dataset) -> list[Problem]:
    table = data.table
    sizes = np.zeros((len(table.images), 2)) if table.image_sizes is None else table.image_sizes.copy()
    problems = [
        Problem("class lists differ", conflict, "other tools will misread one of them")
        for conflict in data.class_conflicts
    ]
    if data.image_folders:
        problems += _check_images(data, sizes)
        problems += [
            Problem("no label file", name, "taken to have no objects; an empty file confirms that")
            for name in data.background_images
        ]
        problems += [Problem("no label file", name, "not part of the data set") for name in data.unlabelled_files]
    if table.seems_normalised:
        problems.append(Problem("normalised boxes", str(data.path), f"the {table.format} format takes pixels"))
    return [*problems, *_check_boxes(table, sizes), *_check_class_names(table)]


def _check_images(data: Dataset, sizes: Doubles) -> Iterator[Problem]:
    """Also replaces `sizes` with the files' own."""
    table, folders = data.table, listed(map(short_path, dict.fromkeys(data.image_folders)))
    for image, path in enumerate(data.image_paths):
        name = table.images[image]
        if path is None:
            yield Problem("missing image", name, f"no such image in {folders}")
            continue
        try:
            width, height, sideways = read_size(path)
        except Yolo3Error as error:
            yield Problem("unreadable image", name, str(error))
            continue
        stated = tuple(sizes[image].tolist())
        is_stated = any(stated) or table.format in ("voc", "coco")  # there a size of 0 breaks other tools
        if is_stated and stated != (width, height):
            mismatch = f"the labels say {stated[0]:g}x{stated[1]:g}, the image is {width}x{height}"
            if sideways and stated == (height, width):
                detail = f"{mismatch} when upright; tell detect to ignore EXIF for such labels"
                yield Problem("EXIF rotation", name, detail)
                continue
            yield Problem("wrong size", name, mismatch)
        sizes[image] = width, height


def _check_boxes(table: BoxTable, sizes: Doubles) -> Iterator[Problem]:
    in_voc_pixels = table.format in LABEL_FORMATS and "voc" in label_format(table.format).boxes
    written = to_voc_pixels(table.boxes) if in_voc_pixels else table.boxes
    # VOC's rule makes xmin = xmax one pixel wide, but such a box comes from a stray click.
    extent = (written[:, 2:] - written[:, :2]).min(axis=1)
    if table.normalised:  # without the image, a thousandth of it stands in for a pixel
        sizes = np.where(sizes > 0, sizes, 1000)
        table = table.in_pixels(sizes)
    limits = np.where(sizes > 0, sizes, np.inf)[table.image_ids]
    slack = 1 + 1e-6  # many tools count VOC's pixels from 0
    outside = (table.boxes[:, :2] < -slack).any(axis=1) | (table.boxes[:, 2:] > limits + slack).any(axis=1)

    boxes = Grouped(table.boxes, table.image_ids * len(table.class_names) + table.class_ids)
    pairs = overlapping_pairs(boxes, boxes, _DUPLICATE_IOU)
    repeated = np.isin(np.arange(len(table)), pairs.second[pairs.first < pairs.second])
    faults = {
        "empty box": extent == 0,
        "inverted box": extent < 0,
        "box outside the image": outside,
        "duplicate box": repeated,
    }
    for kind, flags in faults.items():
        for row in np.flatnonzero(flags):
            corners = " ".join(f"{value:g}" for value in written[row])
            image = table.images[table.image_ids[row]]
            yield Problem(kind, image, f"{table.class_names[table.class_ids[row]]} {corners}")


def _check_class_names(table: BoxTable) -> Iterator[Problem]:
    counts = np.bincount(table.class_ids, minlength=len(table.class_names))
    spellings = [loose_name(name).replace(" ", "").replace("-", "") for name in table.class_names]
    for a, b in combinations(range(len(spellings)), 2):
        if _nearly_equal(spellings[a], spellings[b]):
            where = f"{table.class_names[a]!r} and {table.class_names[b]!r}"
            yield Problem("near-duplicate class names", where, f"{counts[a]:,} and {counted(counts[b], 'object')}")


def _nearly_equal(a: str, b: str) -> bool:
    if a == b or (a.removesuffix("s") == b.removesuffix("s") and min(len(a), len(b)) > 2):
        return True
    if abs(len(a) - len(b)) > 1 or [c for c in a if c.isdigit()] != [c for c in b if c.isdigit()]:
        return False
    swapped = len(a) > 3 and sorted(a) == sorted(b) and sum(x != y for x, y in zip(a, b, strict=True)) == 2
    return swapped or (len(set(a) ^ set(b)) <= 2 and SequenceMatcher(None, a, b).ratio() > _SIMILAR_SPELLING)


def check_splits(splits: Mapping[str, Dataset]) -> list[Problem]:
    """Images that are in two splits, under one name or as copies of one file, and class numbers that differ."""
    holders: dict[object, dict[str, str]] = defaultdict(dict)
    for split, data in splits.items():
        for name, content in zip(data.table.images, content_ids(data.image_paths), strict=True):
            holders[content or name].setdefault(split, name)
    problems = []
    for names in holders.values():
        if len(names) > 1:
            copies = ", ".join(f"{name} in {split}" for split, name in names.items())
            problems.append(Problem("image in two splits", next(iter(names.values())), copies))
    numbered = {
        split: data.class_names
        for split, data in splits.items()
        if data.table.has_class_order and label_format(data.table.format).classes == "numbers"
    }
    return problems + [
        Problem("class lists differ", f"{a} and {b}", f"{listed(numbered[a])} against {listed(numbered[b])}")
        for a, b in combinations(numbered, 2)
        if not agree(numbered[a], numbered[b])
    ]
