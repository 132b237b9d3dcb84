"""A whole set of images: read, detect, draw and write, several at a time."""

import logging
import os
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Protocol

from yolo3.datasets.detection_writers import DetectionWriter, Target, coco_ids
from yolo3.datasets.loading import ChosenImages
from yolo3.errors import Yolo3Error, counted
from yolo3.inference.runs.processing import Processed
from yolo3.inference.runs.recording import recording
from yolo3.io.image_sets import result_names
from yolo3.io.listed_paths import relative_path
from yolo3.io.runs import Run
from yolo3.parallel import with_progress

log = logging.getLogger(__name__)


class Workers(Protocol):
    """A `Processor` in this process, or a `Cluster` of them."""

    def new_run(self, source: str) -> Run: ...

    def files(self, paths: Iterable[Path]) -> Generator[Processed | str, None, None]:
        """Each file's result, in order."""


def detect_images(
    workers: Workers, chosen: ChosenImages, output: Path, resume: bool = False, coco_labels: Path | None = None
) -> Run:
    """Write the detections, the drawn images and `run.json` into `output`. An unreadable image is skipped."""
    images = chosen.images
    source = images.folder.absolute()
    if source.resolve().is_relative_to((output / "images").resolve()):
        raise Yolo3Error(f"{images.folder}: is where the drawn images go; choose another --output")
    run, names = workers.new_run(str(source)), result_names(images.files)
    run.images, run.source_from_output = images.files, relative_path(source, output)
    if chosen.dataset:
        run.dataset, run.split = relative_path(chosen.dataset, source), chosen.split
    if run.settings.format == "coco":
        run.coco_image_ids, run.coco_category_ids = coco_ids(names, run.classes, coco_labels)
    elif coco_labels:
        raise Yolo3Error("--coco-ids goes with --format coco")
    targets = list(map(Target, names, images.files, run.coco_image_ids or [0] * len(names)))
    categories = hash(tuple(run.coco_category_ids or ()))

    def stamp(target: Target) -> str:
        try:
            status = os.stat(f"{source}/{target.file}")  # noqa: PTH116 (a Path for each of a million files is slow)
        except (OSError, ValueError):
            return ""
        return f"{target.name} {target.coco_id} {categories} {status.st_size} {status.st_mtime_ns}"

    writer = DetectionWriter(run.settings.format, run.classes, run.coco_category_ids)
    with recording(output, run, writer, targets, map(stamp, targets) if resume else None) as recorder:
        left = [position for position in range(len(targets)) if not recorder.is_done(position)]
        if len(left) < len(targets):
            log.info("Resuming: %s of %s are done.", f"{len(targets) - len(left):,}", counted(len(targets), "image"))
        with closing(workers.files(source / targets[position].file for position in left)) as results:
            for result, position in zip(with_progress(results, len(left)), left, strict=True):
                if isinstance(result, str):
                    log.error("%s", result)
                recorder.add(position, targets[position], stamp(targets[position]), result)
        recorder.finish()
    return run
