"""Brings labels and detections onto one list of images and one list of classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo3.datasets.formats import coco
from yolo3.datasets.ground_truth import Labels
from yolo3.datasets.image_names import in_pixels, labels_in_pixels, pair_images, with_image_sizes
from yolo3.datasets.reading import is_numbered
from yolo3.datasets.results import Results
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import standard_classes
from yolo3.io.image_sets import result_names
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_classes

_FILE_FOR_EACH_IMAGE = ("txt", "yolo")


class Paired(NamedTuple):
    truth: BoxTable
    detections: BoxTable  # with the truth's `images` and `class_names`
    images_without_detections: int
    warnings: list[str]


def pair(labels: Labels, results: Results, needs_pixels: bool = False) -> Paired:
    truth, found = labels.table, results.table
    warnings = [*truth.warnings, *found.warnings]
    if results.run:
        truth = _part_given_to_detect(truth, results.run.files, warnings)
    found, missing = _onto_images(found, truth, results.by_ids, warnings)
    truth, found = _onto_classes(truth, found, _class_names(labels, results, warnings))

    # IoU is the same in fractions of the image as in pixels, so two normalised sides can do without the sizes.
    if truth.normalised != found.normalised or (truth.normalised and (needs_pixels or labels.image_folder)):
        why = "scoring boxes that are fractions of the image"
        truth = labels_in_pixels(truth, labels.image_folder, why)
        if found.normalised:
            truth = with_image_sizes(truth, labels.image_folder, why, needed=found.image_ids.tolist())
            assert truth.image_sizes is not None
            found = in_pixels(found, truth.image_sizes)
    return Paired(truth, found, missing, warnings)


def _part_given_to_detect(truth: BoxTable, given: list[str], warnings: list[str]) -> BoxTable:
    partners = np.array(pair_images(result_names(given), truth))
    kept = np.unique(partners[partners >= 0])
    if not len(kept):
        raise _nothing_pairs(given, truth)
    if len(kept) == len(truth.images):
        return truth
    warnings.append(
        f"detect was given {len(kept):,} of the {len(truth.images):,} labelled images; only those are scored."
    )
    return truth.keep_images(kept)


def _nothing_pairs(names: Sequence[str], truth: BoxTable) -> Yolo3Error:
    return Yolo3Error(
        f"no image of the detections ({listed(names, 3)}) is among the labelled ones ({listed(truth.images, 3)});"
        " check that both are of the same images and named alike"
    )


def _onto_images(found: BoxTable, truth: BoxTable, by_ids: bool, warnings: list[str]) -> tuple[BoxTable, int]:
    if by_ids and truth.coco_image_ids is not None:
        positions = {str(id_): position for position, id_ in enumerate(truth.coco_image_ids)}
        partners = [positions.get(name, -1) for name in found.images]
        if max(partners, default=0) < 0 and not all(name.isdecimal() for name in found.images):
            partners = pair_images(found.images, truth)  # some tools write file names as ids
    else:
        partners = pair_images(found.images, truth, by_number=by_ids)
    unlabelled = [name for name, partner in zip(found.images, partners, strict=True) if partner < 0]
    if unlabelled and len(unlabelled) == len(partners):
        raise _nothing_pairs(found.images, truth)
    if unlabelled:
        warnings.append(
            f"Not scored, not being among the labels: {counted(len(unlabelled), 'image')} ({listed(unlabelled, 3)})."
        )
    if partners != list(range(len(partners))):
        found = replace(found, image_ids=np.array(partners)[found.image_ids])
        found = found[found.image_ids >= 0] if unlabelled else found

    paired = set(partners)
    missing = [name for position, name in enumerate(truth.images) if position not in paired]
    if missing:
        lack = "detection file" if found.format in _FILE_FOR_EACH_IMAGE else "detections"
        warnings.append(
            f"No {lack} for {len(missing):,} of {counted(len(truth.images), 'image')} ({listed(missing, 3)});"
            " their objects count as missed."
        )
    return replace(found, images=truth.images, image_sizes=None, image_files=None, coco_image_ids=None), len(missing)


def _class_names(labels: Labels, results: Results, warnings: list[str]) -> Sequence[str]:
    """The detections' class names, with numbers looked up in whichever list applies."""
    truth, found = labels.table, results.table
    if not is_numbered(found):
        if is_numbered(truth) and found.class_names and set(found.class_names).isdisjoint(truth.class_names):
            raise Yolo3Error("the labels' classes are numbers, but the detections' are names; give --classes")
        return found.class_names
    if results.by_ids and truth.coco_category_ids is not None:
        known = dict(zip(truth.coco_category_ids, truth.class_names, strict=True))
    elif results.by_ids and results.class_list:
        numberings = range(1, len(results.class_list) + 1), coco.default_category_ids(results.class_list)
        ids = max(numberings, key=lambda ids: sum(int(name) in ids for name in found.class_names))
        known = dict(zip(ids, results.class_list, strict=True))
        warnings.append(f"Read the category ids as {listed((f'{id_} = {name}' for id_, name in known.items()), 3)}.")
    elif results.class_list and not (is_numbered(truth) and not labels.has_class_order):
        if found.format != "yolo" and set(found.class_names) <= set(results.class_list):
            return found.class_names
        known = dict(enumerate(results.class_list))
    elif is_numbered(truth) and not (found.format == "yolo" and labels.has_class_order):
        return found.class_names
    elif results.by_ids and -1 not in pair_classes(truth.class_names, standard_classes("coco")):
        known = dict(zip(coco.CATEGORY_IDS, standard_classes("coco"), strict=True))
        warnings.append("Read the category ids as COCO's own. If they count your classes from 1, give --classes.")
    elif labels.has_class_order:
        known = dict(enumerate(truth.class_names, 1 if results.by_ids else 0))
    elif not truth.class_names or not set(found.class_names).isdisjoint(truth.class_names):
        return found.class_names
    else:
        raise Yolo3Error(
            "the detections' classes are numbers, but the labels' are names; give the model's as --classes"
        )
    return [known.get(int(name), f"id {name}") for name in found.class_names]


def _onto_classes(truth: BoxTable, found: BoxTable, names: Sequence[str]) -> tuple[BoxTable, BoxTable]:
    """The labels' classes come first, in their spelling; then those that only the detector has."""
    classes = list(truth.class_names)
    partners = pair_classes(names, classes)
    for position, name in enumerate(names):
        if partners[position] < 0:
            partners[position] = len(classes)
            classes.append(name)
    same = partners == list(range(len(partners)))
    class_ids = found.class_ids if same else np.array(partners, np.int64)[found.class_ids]
    return replace(truth, class_names=classes), replace(found, class_names=classes, class_ids=class_ids)
