"""Labels that have been checked and split for training."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yolo3.datasets.checks import check_labels
from yolo3.datasets.ground_truth import Labels, holds_labels, read_labels
from yolo3.datasets.image_names import labels_in_pixels, require_images, with_image_sizes
from yolo3.datasets.reading import ReadOptions, in_class_order, with_every_number
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.class_lists import read_class_names
from yolo3.io.darknet_data import data_entry, follow, is_data_file
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Indices

log = logging.getLogger(__name__)

_VALIDATION_SHARE = 0.1
_MAX_VALIDATION_IMAGES = 500
_FATAL = ("missing image", "unreadable image", "EXIF rotation", "normalised boxes")


@dataclass(frozen=True)
class Examples:
    table: BoxTable  # in pixels, with every image's size
    paths: list[Path]

    def keep(self, images: Indices) -> "Examples":
        return Examples(self.table.keep_images(images), [self.paths[image] for image in images])


def load_examples(
    data: Path, options: ReadOptions, split: Path | None, validation: Path | None, seed: int = 0
) -> tuple[Examples, Examples]:
    """The training and the validation set. `validation` is a split of `data`, or labels of its own."""
    own_labels = validation is not None and holds_labels(validation, options.encoding)
    if is_data_file(data):
        options = replace(options, classes=options.classes or data_entry(data, "names", options.encoding))
        listed_for_validation = None if validation else data_entry(data, "valid", options.encoding)
        data = follow(data, "train", options.encoding)
        if listed_for_validation and not listed_for_validation.samefile(data):
            validation, own_labels = listed_for_validation, True
    training = _checked(read_labels(data, options, split))
    if options.classes:
        classes = read_class_names(options.classes, options.encoding)
    else:
        classes = tuple(with_every_number(training.table).class_names)
    training = replace(training, table=in_class_order(training.table, classes))

    if validation is None:
        if len(training.paths) < 2:
            raise Yolo3Error(f"{data}: has one image, but training needs another to validate on")
        shuffled = np.random.default_rng(seed).permutation(len(training.paths))
        # Images with objects come first, so that both parts get some.
        has_objects = np.isin(shuffled, training.table.image_ids[~training.table.ignored])
        size = min(max(1, round(_VALIDATION_SHARE * len(shuffled))), _MAX_VALIDATION_IMAGES)
        chosen = shuffled[:size] if has_objects[:size].any() else shuffled[np.argmax(has_objects) :][:size]
        held_out, training = training.keep(np.sort(chosen)), training.keep(np.setdiff1d(shuffled, chosen))
    else:
        held_out = _checked(read_labels(validation, options) if own_labels else read_labels(data, options, validation))
        held_out = replace(held_out, table=in_class_order(held_out.table, classes))
        reserved = set(held_out.paths)
        free = np.flatnonzero([path not in reserved for path in training.paths])
        if split and len(free) < len(training.paths):
            log.warning(
                "Not training on %s of the validation split.", counted(len(training.paths) - len(free), "image")
            )
        training = training.keep(free)

    for name, part in (("training", training), ("validation", held_out)):
        if part.table.ignored.all():
            raise Yolo3Error(f"{data}: the {name} set has no usable object; see `yolo3 labels check`")
    return training, held_out


def _checked(labels: Labels) -> Examples:
    """Stops at faults that would teach wrong things, and leaves out boxes that teach nothing."""
    if labels.image_folder is None:
        raise Yolo3Error(f"{labels.path}: the images of these labels were not found; give --images")
    problems = check_labels(labels)
    if fatal := [problem for problem in problems if problem.kind in _FATAL]:
        first = fatal[0]
        raise Yolo3Error(
            f"{first.where}: {first.kind}: {first.detail} ({counted(len(fatal), 'such problem')});"
            " see `yolo3 labels check`"
        )
    if problems:
        kinds = Counter(problem.kind for problem in problems)
        log.warning(
            "The labels have faults (%s); see `yolo3 labels check`.", listed(f"{k}: {n}" for k, n in kinds.items())
        )

    table = with_image_sizes(replace(labels.table, image_sizes=None), labels.image_folder, "training")
    table = labels_in_pixels(table, labels.image_folder, "training")
    assert table.image_sizes is not None
    boxes = np.clip(table.boxes, 0, np.tile(table.image_sizes[table.image_ids], 2))
    usable = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 1
    if not usable.all():
        log.warning("Left out %s: empty, inverted or outside the image.", counted(int((~usable).sum()), "box"))
    paths = require_images(labels.table, labels.image_folder)
    return Examples(replace(table, boxes=boxes, box_areas=None)[usable], paths)
