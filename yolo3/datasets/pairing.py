"""Brings labels and detections onto one list of images and one list of classes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.detection_classes import name_detection_classes
from yolo3.datasets.image_pairing import image_partners
from yolo3.datasets.results import Results
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Indices
from yolo3.structures.class_names import pair_classes

_FILE_FOR_EACH_IMAGE = ("txt", "yolo")


class TrainingImages(NamedTuple):
    """Those among the labelled images that the model was trained on, by the labels' names."""

    scored: list[str]
    left_out: list[str]


class Paired(NamedTuple):
    data: Dataset  # the images that are scored
    detections: BoxTable  # with the same `images` and `class_names`
    images_without_detections: int
    training_images: TrainingImages | None  # None if they are not known
    warnings: list[str]


def pair(
    data: Dataset,
    results: Results,
    needs_pixels: bool = False,
    include_training: bool = False,
    also_trained_on: Collection[str] = (),
) -> Paired:
    warnings = [*data.warnings, *results.table.warnings]
    partners = np.array(image_partners(data, results), np.int64)
    kept = _covered_images(data, results, partners, warnings)
    training = None
    if results.trained_on is not None or also_trained_on:
        kept, training = _held_out(data, results, partners, kept, include_training, set(also_trained_on))
    if results.run and results.image_folder:  # the boxes are in these files' pixels, whichever the labels name
        paths: list[Path | None] = [None] * len(data)
        for partner, file in zip(partners.tolist(), results.run.files, strict=True):
            if partner >= 0:
                paths[partner] = results.image_folder / file
        data = replace(data, known_paths=paths)
    if len(kept) < len(data):
        new_positions = np.full(len(data) + 1, -1)  # the last is for the partner -1
        new_positions[kept] = np.arange(len(kept))
        data, partners = data.keep_images(kept), new_positions[partners]
    found, missing = _onto_images(results, partners, data.table, warnings)
    naming = name_detection_classes(data.table, results)
    if naming.warning:
        warnings.append(naming.warning)
    truth, found = _onto_classes(data.table, found, naming.names)
    if results.run and (only := results.run.settings.only):
        names = [name for own, name in zip(results.table.class_names, naming.names, strict=True) if own in only]
        is_wanted = np.isin(truth.class_ids, pair_classes(names, truth.class_names))
        if not is_wanted.any():
            raise Yolo3Error(f"detect kept only {listed(only)}, and the labels have no such object; change its `only`")
        if not is_wanted.all():
            warnings.append(f"detect kept only {listed(only)}, so the other classes are not scored.")
            truth = truth[is_wanted]
    data = replace(data, table=truth)

    # IoU is the same in fractions of the image as in pixels, so two normalised sides can do without the sizes.
    if truth.normalised != found.normalised or (truth.normalised and (needs_pixels or all(data.image_paths))):
        why = "scoring boxes that are fractions of the image"
        data = data.in_pixels(why)
        if found.normalised:
            data = data.with_image_sizes(why, needed=found.image_ids)
            assert data.table.image_sizes is not None
            found = found.in_pixels(data.table.image_sizes)
    return Paired(data, found, missing, training, warnings)


def _covered_images(data: Dataset, results: Results, partners: Indices, warnings: list[str]) -> Indices:
    """A run records which images it was given. Other detections are assumed to cover all labelled images."""
    if len(partners) and partners.max() < 0:
        raise Yolo3Error(
            f"no image of the detections ({listed(results.images, 3)}) is among the labelled ones of {data}"
            f" ({listed(data.table.images, 3)}); check that both are of the same images and named alike"
        )
    unlabelled = [results.images[image] for image in np.flatnonzero(partners < 0).tolist()]
    if unlabelled and not data.split:
        images = f"{counted(len(unlabelled), 'image')} ({listed(unlabelled, 3)})"
        warnings.append(f"Not scored, because they are not among the labels: {images}.")
    if not results.lists_its_images:
        return np.arange(len(data))
    kept = np.unique(partners[partners >= 0])
    if len(kept) < len(data):
        warnings.append(f"detect was given {len(kept):,} of the {len(data):,} labelled images; only those are scored.")
    return kept


def _held_out(
    data: Dataset, results: Results, partners: Indices, kept: Indices, include_training: bool, also: set[str]
) -> tuple[Indices, TrainingImages]:
    """The images to score. The training images stay only if that is asked for, or if nothing else is left."""
    truth, seen = data.table, results.trained_on or ()
    is_trained = np.array([name in also for name in truth.images], bool)
    for name, partner in zip(results.images, partners.tolist(), strict=True):
        if partner >= 0 and name in seen:
            is_trained[partner] = True
    names = [truth.images[image] for image in kept[is_trained[kept]].tolist()]
    others = partners[(partners >= 0) & ~is_trained[partners]]
    if include_training or not np.isin(truth.image_ids[~truth.ignored], others).any():
        return kept, TrainingImages(names, [])
    return kept[~is_trained[kept]], TrainingImages([], names)


def _onto_images(results: Results, partners: Indices, truth: BoxTable, warnings: list[str]) -> tuple[BoxTable, int]:
    found = results.table
    if results.run:  # an image may have no row or file
        by_name = dict(zip(results.images, partners.tolist(), strict=True))
        partners = np.array([by_name.get(name, -1) for name in found.images], np.int64)
    if not np.array_equal(partners, np.arange(len(partners))):
        found = replace(found, image_ids=partners[found.image_ids])
        if partners.min() < 0:
            found = found[found.image_ids >= 0]

    paired = set(partners.tolist())
    missing = [name for position, name in enumerate(truth.images) if position not in paired]
    if missing:
        lack = "detection file" if found.format in _FILE_FOR_EACH_IMAGE else "detections"
        warnings.append(
            f"No {lack} for {len(missing):,} of {counted(len(truth.images), 'image')} ({listed(missing, 3)});"
            " their objects count as missed."
        )
    return replace(found, images=truth.images, image_sizes=None, image_files=None, coco_image_ids=None), len(missing)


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
