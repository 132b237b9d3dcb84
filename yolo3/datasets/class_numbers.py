"""Classes that files give as numbers, and the lists that name them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets.formats import LABEL_FORMATS, label_format
from yolo3.datasets.formats.text_rows import sort_labels
from yolo3.errors import Yolo3Error, listed
from yolo3.io.class_lists import is_yaml
from yolo3.io.files import read_head
from yolo3.io.listed_paths import plain_path
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_classes

CLASS_LIST = "classes.txt"
_CLASS_LISTS = (
    CLASS_LIST,
    "obj.names",
    "classes.names",
    "_classes.txt",
    "_darknet.labels",
    "data.yaml",
    "dataset.yaml",
)
_MAX_CLASSES = 100_000


def is_numbered(table: BoxTable) -> bool:
    return bool(table.class_names) and all(name.isdecimal() and len(name) < 19 for name in table.class_names)


def has_bare_numbers(table: BoxTable) -> bool:
    """Whether the format gives its classes by position, and they still have numbers for names."""
    return is_numbered(table) and table.format in LABEL_FORMATS and label_format(table.format).classes == "numbers"


def class_list_in(folder: Path) -> Path | None:
    lists = filter(Path.is_file, (folder / name for name in _CLASS_LISTS))
    return next((path for path in lists if not is_yaml(path) or "names" in read_head(path, 1 << 20)), None)


def class_list_near(folder: Path) -> Path | None:
    """In the folder or just above it."""
    folder = plain_path(folder)
    places = [folder, folder.parent]
    if "labels" in (folder.name, folder.parent.name):
        places.append(folder.parent.parent)
    for place in places:
        if path := class_list_in(place):
            return path
    return None


def number_differently(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether a class that both lists have is at different positions. Renamed classes do not count."""
    return any(partner not in (-1, position) for position, partner in enumerate(pair_classes(names, others)))


def agree(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether one list is the start of the other."""
    count = min(len(names), len(others))
    return pair_classes(names[:count], others[:count]) == list(range(count))


def extended(order: Sequence[str], names: Sequence[str]) -> list[str]:
    """`order`, then the names that it lacks."""
    return [*order, *(name for name, partner in zip(names, pair_classes(names, order), strict=True) if partner < 0)]


def joint_classes(tables: Iterable[BoxTable]) -> list[str]:
    """Every table's classes: in their own order where they have one, or else sorted."""
    names: list[str] = []
    has_order = False
    for table in tables:
        names = extended(names, table.class_names)
        has_order |= table.has_class_order
    return names if has_order else sort_labels(names, np.empty(0, np.int64))[0]


def name_classes(table: BoxTable, names: Sequence[str], source: Path) -> BoxTable:
    """A table with numbered classes, with the names at those positions."""
    numbers = np.array([min(float(name), 2**62) for name in table.class_names], np.int64)
    if numbers.max(initial=0) >= len(names):
        image = table.images[table.image_ids[np.argmax(numbers[table.class_ids])]]
        raise Yolo3Error(
            f"{source}: {image} has class {numbers.max()}, but the class list runs from 0 to {len(names) - 1};"
            " give the right list as `classes`"
        )
    return replace(table, class_names=tuple(names), has_class_order=True, class_ids=numbers[table.class_ids])


def unknown_classes(table: BoxTable, class_names: Sequence[str]) -> list[str]:
    """The classes that have objects in the table, but are not among these names."""
    partners = pair_classes(table.class_names, class_names)
    return [table.class_names[class_id] for class_id in np.unique(table.class_ids) if partners[class_id] < 0]


def in_class_order(table: BoxTable, order: Sequence[str]) -> BoxTable:
    if tuple(table.class_names) == tuple(order):
        return table
    if unlisted := unknown_classes(table, order):
        raise Yolo3Error(
            f"the class list lacks {listed(unlisted)}, which the labels use; give `classes` with every name"
        )
    class_ids = np.array(pair_classes(table.class_names, order), np.int64)[table.class_ids]
    return replace(table, class_names=order, class_ids=class_ids, coco_category_ids=None, supercategories=None)


def with_every_number(table: BoxTable) -> BoxTable:
    """Classes that a format gives by position keep their numbers, so the unused numbers become classes too."""
    if not has_bare_numbers(table):
        return table
    largest = max(map(int, table.class_names))
    if largest >= _MAX_CLASSES:
        raise Yolo3Error(f"the labels have class {largest}, but the limit is {_MAX_CLASSES:,} classes")
    if table.has_class_order:
        return table
    return in_class_order(table, [str(number) for number in range(largest + 1)])
