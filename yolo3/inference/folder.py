"""A whole set of images: read, detect, draw and write, several at a time."""

import logging
import time
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.datasets.detection_writers import DetectionWriter
from yolo3.detections import Detections
from yolo3.drawing import draw_detections
from yolo3.errors import Yolo3Error, require_fraction
from yolo3.image_sets import ImageSet
from yolo3.images import read_picture
from yolo3.inference.yolo import YOLO
from yolo3.output_folder import OutputFolder
from yolo3.parallel import ordered_map, with_progress
from yolo3.runs import RUN_FILE, Failure, Run, Settings, encode_record

log = logging.getLogger(__name__)


_JPEG_QUALITY = 90


class _Processed(NamedTuple):
    found: Detections
    shown: Detections
    size: tuple[int, int]
    sideways: bool
    best_score: float


def detect_images(
    yolo: YOLO,
    images: ImageSet,
    output: Path,
    *,
    min_score: float = 0.005,
    file_format: str = "txt",
    draw: bool = True,
    ignore_exif: bool = False,
    coco_ids: Path | None = None,
) -> Run:
    """Write the detections, the drawn pictures and `run.json` into `output`. An unreadable image is skipped."""
    require_fraction("--min-score", min_score)
    shown_scores = yolo.class_scores
    kept_scores = shown_scores if yolo.thresholds else np.minimum(shown_scores, min_score)
    writer = DetectionWriter(file_format, images.files, yolo.class_names, coco_ids)
    run = Run(
        detector=yolo.setup,
        official_weights=yolo.network.official,
        settings=Settings(
            score=yolo.score,
            min_score=float(kept_scores.min()),
            max_detections=yolo.max_detections,
            format=file_format,
            ignore_exif=ignore_exif,
            thresholds=dict(zip(yolo.class_names, shown_scores.tolist(), strict=True)) if yolo.thresholds else None,
        ),
        source=str(images.folder.absolute()),
        classes=yolo.class_names,
        images=images.files,
        coco_image_ids=writer.coco_image_ids,
        coco_category_ids=writer.coco_category_ids,
    )
    if images.folder.resolve().is_relative_to((output / "images").resolve()):
        raise Yolo3Error(f"{images.folder}: is where the drawn pictures go; choose another --output")
    pictures = [f"images/{name}.jpg" for name in writer.names] if draw else []
    folder = OutputFolder(output, "detect", [RUN_FILE, *writer.planned_files(), *pictures])
    folder.write(RUN_FILE, encode_record(run))

    def process(index: int) -> _Processed | Yolo3Error:
        try:
            pixels, sideways = read_picture(images.folder / images.files[index], ignore_exif)
        except Yolo3Error as error:
            return error
        proposals = yolo.propose(pixels, kept_scores)
        found = yolo.select(proposals, yolo.iou)
        shown = found[found.scores >= shown_scores[found.class_ids]]
        if draw:
            encoded = BytesIO()
            draw_detections(pixels, shown).save(encoded, "JPEG", quality=_JPEG_QUALITY)
            folder.write(pictures[index], encoded.getvalue())
        return _Processed(found, shown, proposals.placement.original, sideways, proposals.best_score)

    started = time.perf_counter()
    counts = np.zeros(len(yolo.class_names), int)
    # One thread more than the engine can use reads the next image while the others compute.
    results = ordered_map(process, range(len(images.files)), threads=yolo.engine.parallel_images + 1)
    with closing(results), writer.writing(folder) as write:
        for index, result in enumerate(with_progress(results, len(images.files))):
            if isinstance(result, Yolo3Error):
                log.error("%s", result)
                run.failures.append(Failure(images.files[index], str(result)))
                continue
            write(index, result.found if writer.keeps_scores else result.shown, result.size)
            counts += np.bincount(result.shown.class_ids, minlength=len(counts))
            run.best_score = max(run.best_score or 0, result.best_score)
            if result.sideways:
                run.sideways.append(images.files[index])
            if result.found.capped:
                run.capped.append(images.files[index])

    seconds = time.perf_counter() - started
    run.timings = {"seconds": round(seconds, 3), "images_per_second": round(len(images.files) / seconds, 2)}
    run.counts = {yolo.class_names[i]: int(counts[i]) for i in np.argsort(-counts, kind="stable") if counts[i]}
    run.finished = True
    folder.write(RUN_FILE, encode_record(run))
    return run
