"""Chooses the class list for labels that give their classes as numbers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yolo3.datasets import class_numbers
from yolo3.datasets.formats import label_format
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.sources import Source
from yolo3.datasets.split_names import other_splits
from yolo3.errors import Yolo3Error
from yolo3.io.class_lists import read_class_names
from yolo3.io.ledger import unchanged_files
from yolo3.io.listed_paths import short_path
from yolo3.structures.box_table import BoxTable


def with_class_names(table: BoxTable, source: Source, options: ReadOptions) -> tuple[BoxTable, str]:
    """The table with named classes, and a warning if another list numbers these classes differently."""
    given = options.classes or source.class_list
    if label_format(source.format).classes != "numbers":
        if options.classes and class_numbers.is_numbered(table) and table.coco_category_ids is None:
            names = read_class_names(options.classes, options.encoding)
            if not set(table.class_names) <= set(names):
                return class_numbers.name_classes(table, names, source.path), ""
        return table, ""

    own = class_numbers.class_list_in(source.folder)
    path = given or _class_list_near(source)
    if not path:
        return table, ""
    names = read_class_names(path, options.encoding)
    if not own:
        return class_numbers.name_classes(table, names, source.path), ""
    if not given:
        table = class_numbers.name_classes(table, names, source.path)
        for other in filter(None, map(class_numbers.class_list_in, other_splits(source.folder))):
            if not class_numbers.agree(names, read_class_names(other, options.encoding)):
                return replace(table, has_class_order=False), _conflict(own, other)
        return table, ""

    own_names = _names_if_readable(own, options.encoding)
    if not class_numbers.number_differently(own_names, names):
        return class_numbers.name_classes(table, names, source.path), ""
    if own.name not in unchanged_files(source.folder, "labels"):
        raise Yolo3Error(f"{_conflict(own, given)}; remove the one that these labels were not made with")
    # We wrote that list together with these files, so it is the right one for them.
    table = class_numbers.name_classes(table, own_names, source.path)
    return class_numbers.in_class_order(table, class_numbers.extended(names, own_names)), _conflict(own, given)


def _class_list_near(source: Source) -> Path | None:
    if path := class_numbers.class_list_near(source.folder):
        return path
    folders = {file.rpartition("/")[0] for file in source.files}
    if len(folders) == 1:  # all files are in one subfolder, as in Darknet's data/obj
        return class_numbers.class_list_near(source.folder / folders.pop())
    return None


def _names_if_readable(path: Path, encoding: str) -> Sequence[str]:
    """A list that the user has overridden may be invalid."""
    try:
        return read_class_names(path, encoding)
    except Yolo3Error:
        return ()


def _conflict(*lists: Path) -> str:
    return f"{' and '.join(sorted(map(short_path, lists)))} number the classes differently"
