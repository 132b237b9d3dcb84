"""Joins the tables of a data set's parts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from yolo3.datasets.class_numbers import agree, in_class_order, joint_classes
from yolo3.errors import Yolo3Error, listed
from yolo3.structures.box_table import COLUMN_TYPES, BoxTable


def merge_tables(tables: Sequence[BoxTable], prefixes: Sequence[str]) -> BoxTable:
    """Classes are joined by name. COCO's ids are kept where they still mean one thing each."""
    if len(formats := {table.format for table in tables}) > 1:
        raise Yolo3Error(
            f"the splits' labels are in different formats ({listed(sorted(formats))}); convert them to one"
        )
    all_agree = all(agree(a.class_names, b.class_names) for a, b in combinations(tables, 2))
    one_numbering = all_agree and all(table.has_class_order for table in tables)
    classes = joint_classes(tables)
    tables = [in_class_order(table, classes) for table in tables]
    first, starts = tables[0], accumulate((len(table.images) for table in tables), initial=0)

    def rows(name: str) -> Any:
        columns = [getattr(table, name) for table in tables]
        if all(column is None for column in columns):
            return None
        pairs = zip(tables, columns, strict=True)
        return np.concatenate([np.zeros(len(table)) if column is None else column for table, column in pairs])

    sizes = [np.zeros((len(table.images), 2)) if table.image_sizes is None else table.image_sizes for table in tables]
    ids = [id_ for table in tables for id_ in table.coco_image_ids or ()]
    same_categories = all(table.coco_category_ids == first.coco_category_ids for table in tables)
    named = list(zip(prefixes, tables, strict=True))
    image_files = first.image_files
    if image_files:
        image_files = [prefix + file for prefix, table in named for file in table.image_files or ()]
    return replace(
        first,
        images=[prefix + name for prefix, table in named for name in table.images],
        image_ids=np.concatenate([table.image_ids + start for table, start in zip(tables, starts, strict=False)]),
        **{name: rows(name) for name in COLUMN_TYPES if name != "image_ids"},
        image_sizes=np.concatenate(sizes) if any(table.image_sizes is not None for table in tables) else None,
        image_files=image_files,
        coco_image_ids=ids if ids and len(set(ids)) == len(ids) else None,
        coco_category_ids=first.coco_category_ids if same_categories else None,
        has_class_order=one_numbering,
        warnings=tuple(dict.fromkeys(warning for table in tables for warning in table.warnings)),
    )
