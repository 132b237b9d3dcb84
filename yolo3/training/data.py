"""Labels that have been checked for training."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yolo3.datasets.checks import check_labels
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.splitting import content_ids
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Indices

log = logging.getLogger(__name__)

_FATAL = ("missing image", "unreadable image", "EXIF rotation", "normalised boxes")
_WARNED_OF = ("no label file", "class lists differ")


@dataclass(frozen=True)
class Examples:
    table: BoxTable  # in pixels, with every image's size
    paths: list[Path]
    content_ids: list[str]

    def keep(self, images: Indices) -> Examples:
        kept = images.tolist()
        return Examples(
            self.table.keep_images(images), [self.paths[i] for i in kept], [self.content_ids[i] for i in kept]
        )


def data_digest(training: Examples, validation: Examples) -> str:
    """What a checkpoint knows its data by."""
    digest = hashlib.sha256()
    for table in (training.table, validation.table):
        digest.update(ascii(list(table.images)).encode() + table.boxes.tobytes() + table.class_ids.tobytes())
    return digest.hexdigest()


def as_examples(data: Dataset | Examples) -> Examples:
    if isinstance(data, Examples):
        return data
    if not isinstance(data, Dataset) or not len(data):
        raise Yolo3Error(f"got {data!r:.60}; give a data set with images, from yolo3.load_dataset")
    return checked_examples(data, content_ids(data.image_paths))


def checked_examples(data: Dataset, contents: list[str | None]) -> Examples:
    """Raises at faults that would spoil the training, and leaves out boxes that have no area."""
    if not data.image_folders:
        raise Yolo3Error(f"{data.path}: the images of these labels were not found; give `images`")
    problems = check_labels(data)
    if fatal := [problem for problem in problems if problem.kind in _FATAL]:
        first = fatal[0]
        raise Yolo3Error(
            f"{first.where}: {first.kind}: {first.detail} ({counted(len(fatal), 'such problem')});"
            " see `yolo3 labels check`"
        )
    if unlabelled := data.unlabelled_files:
        log.warning("Left out %s with no label file (%s).", counted(len(unlabelled), "image"), listed(unlabelled, 3))
    if kinds := Counter(problem.kind for problem in problems if problem.kind not in _WARNED_OF):
        faults = listed(f"{kind}: {count}" for kind, count in kinds.items())
        log.warning("The labels have faults (%s); see `yolo3 labels check`.", faults)

    paths = data.require_images()
    data = replace(data, table=replace(data.table, image_sizes=None), known_paths=data.image_paths)
    table = data.with_image_sizes("training").in_pixels("training").table
    assert table.image_sizes is not None
    boxes = np.clip(table.boxes, 0, np.tile(table.image_sizes[table.image_ids], 2))
    usable = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 1
    if not usable.all():
        log.warning("Left out %s: empty, inverted or outside the image.", counted(int((~usable).sum()), "box"))
    return Examples(replace(table, boxes=boxes, box_areas=None)[usable], paths, [each or "" for each in contents])
