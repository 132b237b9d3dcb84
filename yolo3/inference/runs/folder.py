"""A whole set of images: read, detect, draw and write, several at a time."""

import logging
import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Protocol

from yolo3.datasets.detection_writers import DetectionWriter, Target, coco_ids
from yolo3.datasets.loading import ChosenImages
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.inference.runs.recording import Journal, Processed, recording
from yolo3.inference.runs.run_folder import earlier_sources, run_folder
from yolo3.io.files import has_file
from yolo3.io.image_sets import result_names
from yolo3.io.listed_paths import relative_path
from yolo3.io.runs import Run
from yolo3.parallel import with_progress

log = logging.getLogger(__name__)


class Workers(Protocol):
    """A `Processor` in this process, or a `Cluster` of them."""

    def new_run(self, source: str) -> Run: ...

    def files(self, paths: Iterable[Path]) -> Generator[Processed | str]:
        """Each file's result, in order."""


def detect_images(
    workers: Workers,
    chosen: ChosenImages,
    output: Path,
    resume: bool = False,
    coco_labels: Path | None = None,
    force: bool = False,
) -> Run:
    """Write the detections, the drawn images and `run.json` into `output`. An image that fails is skipped."""
    if resume and chosen.images.listed_paths:
        chosen = chosen._replace(images=chosen.images.below(next(earlier_sources(output), chosen.images.folder)))
    run = _new_run(workers, chosen, output)
    if coco_labels and run.settings.format != "coco":
        raise Yolo3Error("`coco_ids` goes with `format='coco'`")
    source = Path(run.source)
    with run_folder(output, run, resume, force) as place:
        journal = Journal(place.path) if place.earlier else None
        unseen = _unseen_images(place.earlier, journal, source) if place.earlier and journal else {}
        run.images = sorted({*run.images, *unseen})
        names = result_names(run.images)
        if run.settings.format == "coco":
            run.coco_image_ids, run.coco_category_ids = coco_ids(names, run.classes, coco_labels)
        targets = list(map(Target, names, run.images, run.coco_image_ids or [0] * len(names), strict=True))
        stamp = _Stamps(source, run, unseen)

        shifted = [each.file for each in targets if unseen.get(each.file) and unseen[each.file] != stamp(each)]
        if shifted and not force:
            raise Yolo3Error(
                f"{source}: {counted(len(shifted), 'finished image')} cannot be seen now ({listed(shifted, 3)}), and"
                " new images would change their names or ids; bring them back,"
                " or drop their results with `force=True`"
            )

        writer = DetectionWriter(run.settings.format, run.classes, run.coco_category_ids)
        with recording(place, run, writer, targets) as recorder:
            if journal:
                recorder.resume(targets, [journal.finished.get(stamp(target), -1) for target in targets], unseen)
            del journal
            left = [position for position in range(len(targets)) if not recorder.is_done(position)]
            if len(left) < len(targets):
                done = len(targets) - len(left)
                log.info("Resuming: %s of %s are done.", f"{done:,}", counted(len(targets), "image"))
            if kept := [each.file for at, each in enumerate(targets) if each.file in unseen and recorder.is_done(at)]:
                images = counted(len(kept), "image")
                log.warning("Kept the results of %s that cannot be seen now (%s).", images, listed(kept, 3))
            with closing(workers.files(source / targets[position].file for position in left)) as results:
                for result, position in zip(with_progress(results, len(left)), left, strict=True):
                    recorder.add(position, targets[position], stamp(targets[position]), result)
            recorder.finish()
    return run


def _new_run(workers: Workers, chosen: ChosenImages, output: Path) -> Run:
    images = chosen.images
    source = images.folder.absolute()
    for folder, content in (("images", "drawn images"), ("crops", "crops")):
        if source.resolve().is_relative_to((output / folder).resolve()):
            raise Yolo3Error(f"{images.folder}: is where the {content} go; choose another `output`")
    run = workers.new_run(str(source))
    run.images, run.broken_links = images.files, list(images.broken_links)
    run.source_from_output = relative_path(source, output)
    if chosen.dataset:
        run.dataset, run.split = relative_path(chosen.dataset, source), chosen.split
    return run


def _unseen_images(earlier: Run, journal: Journal, source: Path) -> dict[str, str]:
    """The earlier run's images that are not there now, as on a disk that is not mounted, with their last stamps.

    One that had failed is left out, because deleting a damaged image is how people fix that.
    """
    stamps = {file: journal.last_stamps.get(file, "") for file in earlier.images if not has_file(source, file)}
    return {file: stamp for file, stamp in stamps.items() if stamp is not None}


class _Stamps:
    """A target's stamp changes whenever its result would."""

    def __init__(self, source: Path, run: Run, unseen: Mapping[str, str]) -> None:
        self._source, self._unseen = source, unseen
        self._categories = hash(tuple(run.coco_category_ids or ()))

    def __call__(self, target: Target) -> str:
        try:
            status = os.stat(f"{self._source}/{target.file}")  # noqa: PTH116 (a Path for each of a million files is slow)
            state = f"{status.st_size} {status.st_mtime_ns}"
        except OSError, ValueError:
            state = " ".join(self._unseen.get(target.file, "").split(" ")[-2:])
        return f"{target.name} {target.coco_id} {self._categories} {state}"
