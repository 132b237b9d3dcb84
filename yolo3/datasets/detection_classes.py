"""Finds the class names of detections whose files give only class numbers.

Each rule is one possible meaning of the numbers. The rules are tried in the order of `_RULES`, and the first that
applies decides. "Category ids" are the numbers in COCO results (`Results.by_ids`).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from yolo3.datasets.class_numbers import is_numbered
from yolo3.datasets.formats import coco
from yolo3.datasets.results import Results
from yolo3.errors import Yolo3Error, listed
from yolo3.io.class_lists import standard_classes
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_classes


class Naming(NamedTuple):
    names: Sequence[str]  # one for each class of the detections
    warning: str = ""  # set where the meaning of the numbers is a guess


def name_detection_classes(truth: BoxTable, results: Results) -> Naming:
    found = results.table
    if not is_numbered(found):
        if is_numbered(truth) and found.class_names and set(found.class_names).isdisjoint(truth.class_names):
            raise Yolo3Error("the labels' classes are numbers, but the detections' are names; give `classes`")
        return Naming(found.class_names)
    for rule in _RULES:
        if naming := rule(truth, results):
            return naming
    raise Yolo3Error("the detections' classes are numbers, but the labels' are names; give the model's as `classes`")


def _category_ids_of_the_labels(truth: BoxTable, results: Results) -> Naming | None:
    """COCO results with COCO labels: both use the same category ids."""
    if not results.by_ids or truth.coco_category_ids is None:
        return None
    # Ultralytics, whose records have file names, numbers the classes itself and does not use the labels' ids.
    found = results.table
    has_unknown_ids = not set(map(int, found.class_names)) <= set(truth.coco_category_ids)
    if found.image_files and has_unknown_ids and _ids_fit_the_labels_list(truth, found):
        return None
    return Naming(_look_up(results, dict(zip(truth.coco_category_ids, truth.class_names, strict=True))))


def _category_ids_of_a_class_list(truth: BoxTable, results: Results) -> Naming | None:
    """COCO results whose ids number the detections' class list, or else the labels' class list."""
    if not results.by_ids:
        return None
    if results.class_list:
        class_list: Sequence[str] = results.class_list
    elif _ids_fit_the_labels_list(truth, results.table):
        class_list = truth.class_names
    else:
        return None
    ids = coco.likely_category_ids(results.table.class_names, class_list)
    names = dict(zip(ids, class_list, strict=True))
    examples = listed((f"{id_} = {name}" for id_, name in names.items()), 3)
    return Naming(_look_up(results, names), f"Read the category ids as {examples}.")


def _positions_in_the_detections_list(truth: BoxTable, results: Results) -> Naming | None:
    """The detections have a class list, and the numbers are positions in it."""
    found = results.table
    labels_have_only_numbers = is_numbered(truth) and not truth.has_class_order  # no name could match those
    if not results.class_list or labels_have_only_numbers:
        return None
    if found.format != "yolo" and set(found.class_names) <= set(results.class_list):
        return Naming(found.class_names)  # the list's names are themselves numbers, such as digits
    return Naming(_look_up(results, dict(enumerate(results.class_list))))


def _numbers_on_both_sides(truth: BoxTable, results: Results) -> Naming | None:
    """The labels' classes are numbers too, so equal numbers are the same class."""
    are_positions = results.table.format == "yolo" and truth.has_class_order  # YOLO txt never holds names
    if not is_numbered(truth) or are_positions:
        return None
    return Naming(results.table.class_names)


def _official_coco_ids(truth: BoxTable, results: Results) -> Naming | None:
    """COCO results with labels that have only classes of the COCO data set: the ids are that data set's."""
    if not results.by_ids:
        return None
    coco_classes = standard_classes("coco")
    if -1 in pair_classes(truth.class_names, coco_classes):
        return None
    return Naming(
        _look_up(results, dict(zip(coco.CATEGORY_IDS, coco_classes, strict=True))),
        "Read the category ids as COCO's own. If they count your classes from 1, give `classes`.",
    )


def _positions_in_the_labels_list(truth: BoxTable, results: Results) -> Naming | None:
    """The labels have a class list, and the numbers are positions in it. Category ids start at 1."""
    if not truth.has_class_order:
        return None
    first = 1 if results.by_ids else 0
    return Naming(_look_up(results, dict(enumerate(truth.class_names, first))))


def _numbers_that_are_names(truth: BoxTable, results: Results) -> Naming | None:
    """The labels use some of the same numbers as class names, or have no classes at all."""
    found = results.table
    if truth.class_names and set(found.class_names).isdisjoint(truth.class_names):
        return None
    return Naming(found.class_names)


_RULES = (
    _category_ids_of_the_labels,
    _category_ids_of_a_class_list,
    _positions_in_the_detections_list,
    _numbers_on_both_sides,
    _official_coco_ids,
    _positions_in_the_labels_list,
    _numbers_that_are_names,
)


def _ids_fit_the_labels_list(truth: BoxTable, found: BoxTable) -> bool:
    """Whether the labels have a list of names, and every id is a position in it, counted from 0 or from 1."""
    if not truth.has_class_order or is_numbered(truth):
        return False
    ids = [int(name) for name in found.class_names]
    first = 0 if 0 in ids else 1
    return max(ids) - first < len(truth.class_names)


def _look_up(results: Results, names: Mapping[int, str]) -> list[str]:
    return [names.get(int(number), f"id {number}") for number in results.table.class_names]
