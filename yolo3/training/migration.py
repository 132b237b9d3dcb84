"""Resumes the runs of version 0.1.0, which did not use a data set's own splits, and letterboxed more models."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo3.datasets.discovery import find_layout, undescribed_layout
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.layout import Layout
from yolo3.datasets.places import voc_year
from yolo3.datasets.splitting import content_ids
from yolo3.errors import Yolo3Error
from yolo3.models.heads.head import Resize
from yolo3.models.keras.keras_file import read_keras
from yolo3.training.checkpoint import read_checkpoint
from yolo3.training.data import Examples, checked_examples, data_digest
from yolo3.training.output import CHECKPOINT, LAST
from yolo3.training.splits import hold_out, validation_set, with_one_class_list

log = logging.getLogger(__name__)


def resize_of_run(output: Path) -> Resize | None:
    """What the run was started with, whatever the default is now."""
    with suppress(Yolo3Error, OSError):
        if (output / CHECKPOINT).is_file():
            return read_keras(output / LAST).resize
    return None


def examples_of_checkpoint(
    checkpoint: Path, data: Path, options: ReadOptions, split: Path | None, validation: Path | None, seed: int
) -> tuple[Examples, Examples] | None:
    """The images that an earlier version chose, if that is what the checkpoint was trained on."""
    if not checkpoint.is_file() or (saved := read_checkpoint(checkpoint)).first_version > 1:
        return None
    with suppress(Yolo3Error):
        layout = undescribed_layout(voc_year(data, split), options) if data.is_dir() else find_layout(data, options)
        training, held_out = (
            _with_classes(part, saved.job["classes"]) for part in _earlier_examples(layout, split, validation, seed)
        )
        if data_digest(training, held_out) == saved.job["data"]:
            log.info("Going on with the images that an earlier yolo3 chose for this run.")
            return training, held_out
    return None


def _earlier_examples(
    layout: Layout, split: Path | None, validation: Path | None, seed: int
) -> tuple[Examples, Examples]:
    is_darknet = layout.path.suffix.lower() == ".data"
    data = layout.read(split or ("train" if is_darknet else None))
    backgrounds = set(data.background_images)  # they came after all the others
    is_background = [name in backgrounds or name.partition("/")[2] in backgrounds for name in data.table.images]
    data = data.keep_images(np.argsort(is_background, kind="stable"))
    training = checked_examples(data, content_ids(data.image_paths))
    if not validation and not (is_darknet and "val" in layout.splits):
        return with_one_class_list(layout.path, layout.options, *hold_out(training, seed, with_copies=False))
    held_out = validation_set(layout, validation or Path("val"))
    validating = checked_examples(held_out, content_ids(held_out.image_paths))
    reserved = set(validating.paths)
    training = training.keep(np.flatnonzero([path not in reserved for path in training.paths]))
    return with_one_class_list(layout.path, layout.options, training, validating)


def _with_classes(examples: Examples, names: list[str]) -> Examples:
    """Roboflow's category 0 was a class then. Where it shared a name, both had their ids after it."""
    table = examples.table
    plain = {re.sub(r" \(\d+\)$", "", name): position for position, name in enumerate(names)}
    positions = [
        names.index(name) if name in names else plain.get(name, own) for own, name in enumerate(table.class_names)
    ]
    return replace(examples, table=replace(table, class_names=names, class_ids=np.array(positions)[table.class_ids]))
