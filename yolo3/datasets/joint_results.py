"""Brings several detectors' results onto one list of images and one list of classes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.datasets.class_numbers import is_numbered
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.detection_classes import name_detection_classes
from yolo3.datasets.image_pairing import image_partners
from yolo3.datasets.results import Results
from yolo3.errors import Yolo3Error, listed
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Flags, Indices
from yolo3.structures.class_names import pair_classes

log = logging.getLogger(__name__)

_MOST_CLASSES = 100_000


class Side(NamedTuple):
    """One detector's results in the joint lists."""

    results: Results
    table: BoxTable
    positions: Indices  # of each of `results.images`
    sees: Flags  # for each joint image
    knows: Flags  # for each joint class
    by_ids: bool  # whether COCO's ids still stand for the images and any numbered classes


def join_results(all_results: Sequence[Results], labels: Dataset | None) -> list[Side]:
    """`labels` say what ids and class numbers mean. One model's numbers are never read by another's class list."""
    named_first = sorted(range(len(all_results)), key=lambda index: _preference(all_results[index]))
    first, places = all_results[named_first[0]], {}
    guide = labels.table if labels else BoxTable.without_boxes([], first.class_list or first.table.class_names)
    numbered = [each for each in all_results if each.by_ids and len(each.table) and not each.class_list]
    if not labels and len({each.table.image_files is None for each in numbered}) > 1:
        raise Yolo3Error("Ultralytics and COCO number their classes differently; give `ground_truth` to pair them")
    images: list[str] = []
    classes = _numbering(all_results, guide)
    for index in named_first:
        results = all_results[index]
        names = _class_names(results, guide)
        image_positions = _image_positions(results, labels, images)
        places[index] = image_positions, _add(names, pair_classes(names, classes), classes)
    return [_side(results, *places[index], images, classes, bool(labels)) for index, results in enumerate(all_results)]


def _preference(results: Results) -> tuple[bool, ...]:
    """Whose spelling of the names is used."""
    has_numbers = not results.class_list and (results.by_ids or is_numbered(results.table))
    return not results.table.class_names, has_numbers, not results.run


def _numbering(all_results: Sequence[Results], guide: BoxTable) -> list[str]:
    """Results that are all YOLO txt stay so, and each class must then keep its number."""
    tables = [results.table for results in all_results if len(results.table)]
    if not tables or not all(table.normalised for table in tables):
        return []
    if not is_numbered(guide):
        return list(guide.class_names)
    highest = max((int(name) for table in tables for name in table.class_names if name.isdecimal()), default=-1)
    return list(map(str, range(min(highest + 1, _MOST_CLASSES))))


def _class_names(results: Results, guide: BoxTable) -> Sequence[str]:
    try:
        naming = name_detection_classes(guide, results)
    except Yolo3Error as error:
        raise Yolo3Error(
            f"{results}: class numbers cannot be paired with names; give `classes` or `ground_truth`"
        ) from error
    if naming.warning:
        log.warning("%s: %s", results, naming.warning)
    return naming.names


def _image_positions(results: Results, labels: Dataset | None, images: list[str]) -> Indices:
    names, in_labels = results.images, image_partners(labels, results) if labels else []
    is_labelled = max(in_labels, default=-1) >= 0
    if labels:
        names = [labels.table.images[at] if at >= 0 else name for name, at in zip(names, in_labels, strict=True)]
    unplaced = Results(BoxTable.without_boxes(names), by_ids=results.by_ids and not is_labelled)
    partners = image_partners(Dataset.from_table(BoxTable.without_boxes(images)), unplaced)
    if images and names and max(partners) < 0 and not is_labelled:
        raise Yolo3Error(
            f"{results}: none of its images ({listed(names, 3)}) is among the others' ({listed(images, 3)});"
            " check that they are named alike, or give `ground_truth`"
        )
    return _add(names, partners, images)


def _add(names: Sequence[str], partners: list[int], joint: list[str]) -> Indices:
    """Each name's position in `joint`, to which those without a partner are added."""
    positions = np.array(partners, np.int64)
    new = np.flatnonzero(positions < 0)
    positions[new] = len(joint) + np.arange(len(new))
    joint += [names[position] for position in new.tolist()]
    return positions


def _side(
    results: Results,
    positions: Indices,
    class_positions: Indices,
    images: list[str],
    classes: list[str],
    has_labels: bool,
) -> Side:
    """A run records its images and classes. Other results cover all images, and the classes that occur in them."""
    found, run = results.table, results.run
    by_name = dict(zip(results.images, positions.tolist(), strict=True))
    image_ids = np.array([by_name.get(name, -1) for name in found.images], np.int64)[found.image_ids]
    table = BoxTable(images, classes, image_ids, class_positions[found.class_ids], found.boxes, found.scores)
    sees = np.full(len(images), not results.lists_its_images)
    failed = {failure.image for failure in run.failures} if run else set()
    sees[positions] = [file not in failed for file in run.files] if run else True
    only = run.settings.only if run else None
    knows = np.isin(np.arange(len(classes)), class_positions[[not only or name in only for name in found.class_names]])
    return Side(
        results,
        replace(table[image_ids >= 0], normalised=found.normalised),
        positions,
        sees,
        knows,
        results.by_ids and not has_labels,
    )


def in_pixels(sides: list[Side], labels: Dataset | None, folder: Path | None) -> list[Side]:
    """Fractions of the image stay so if every side has them."""
    if len({side.table.normalised for side in sides if len(side.table)}) < 2:
        return sides
    data = Dataset.from_table(BoxTable.without_boxes(sides[0].table.images), folder)
    if labels and labels.table.image_sizes is not None:
        partners = image_partners(labels, Results(data.table))
        data = replace(
            data, table=replace(data.table, image_sizes=np.vstack([labels.table.image_sizes, [0, 0]])[partners])
        )
    needed = np.concatenate([side.table.image_ids for side in sides if side.table.normalised])
    sizes = data.image_sizes("combining boxes that are fractions of the image", needed)
    return [side._replace(table=side.table.in_pixels(sizes)) if side.table.normalised else side for side in sides]
