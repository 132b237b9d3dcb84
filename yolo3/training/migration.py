"""Resumes the checkpoints of version 0.1.0, which did not use a data set's own splits."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from yolo3.datasets.layout import Layout
from yolo3.datasets.splitting import content_ids
from yolo3.errors import Yolo3Error
from yolo3.training.checkpoint import read_checkpoint
from yolo3.training.data import Examples, checked_examples, data_digest
from yolo3.training.splits import hold_out, validation_set, with_one_class_list

log = logging.getLogger(__name__)


def examples_of_checkpoint(
    checkpoint: Path, layout: Layout, split: Path | None, validation: Path | None, seed: int
) -> tuple[Examples, Examples] | None:
    """The images that an earlier version chose, if that is what the checkpoint was trained on."""
    if not checkpoint.is_file() or (saved := read_checkpoint(checkpoint)).version > 1:
        return None
    with suppress(Yolo3Error):
        examples = _earlier_examples(layout, split, validation, seed)
        if data_digest(*examples) == saved.job.get("data"):
            log.info("Going on with the images that an earlier yolo3 chose for this run.")
            return examples
    return None


def _earlier_examples(
    layout: Layout, split: Path | None, validation: Path | None, seed: int
) -> tuple[Examples, Examples]:
    is_darknet = layout.path.suffix.lower() == ".data"
    data = layout.read(split or ("train" if is_darknet else None))
    training = checked_examples(data, content_ids(data.image_paths))
    if not validation and not (is_darknet and "val" in layout.splits):
        return with_one_class_list(layout, *hold_out(training, seed, with_copies=False))
    held_out = validation_set(layout, validation or Path("val"))
    validating = checked_examples(held_out, content_ids(held_out.image_paths))
    reserved = set(validating.paths)
    return with_one_class_list(
        layout, training.keep(np.flatnonzero([path not in reserved for path in training.paths])), validating
    )
