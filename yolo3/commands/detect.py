"""`detect`: a run over images or a video, into an output folder."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.loading import choose_images
from yolo3.errors import HEADLINES, Yolo3Error, counted, listed
from yolo3.inference.detector import YOLO
from yolo3.inference.engines import EngineName, Precision
from yolo3.inference.runs.cluster import cluster as ray_cluster
from yolo3.inference.runs.detection_run import DetectionRun
from yolo3.inference.runs.folder import detect_images
from yolo3.inference.runs.processing import Processor
from yolo3.io.files import PathLike, optional_path
from yolo3.io.runs import Run
from yolo3.io.thresholds_file import ThresholdsLike
from yolo3.models.loading import ModelLike, ModelOptions, is_keras_model, load_network

log, headline = logging.getLogger(__name__), logging.getLogger(HEADLINES)

OutputFormat = Literal["txt", "voc", "coco", "yolo", "comp4"]


def detect(
    images: PathLike | Sequence[PathLike] | Dataset | None = None,
    *,
    video: PathLike | int | None = None,
    split: PathLike | None = None,
    model: ModelLike | None = None,
    output: PathLike = "result",
    format: OutputFormat = "txt",
    coco_ids: PathLike | None = None,
    score: float = 0.3,
    min_score: float = 0.005,
    thresholds: ThresholdsLike | None = None,
    only: str | Collection[str] | None = None,
    iou: float = 0.45,
    max_detections: int = 10_000,
    tile: int | None = None,
    ignore_exif: bool = False,
    no_draw: bool = False,
    crops: bool = False,
    track: bool = False,
    show: bool = False,
    engine: EngineName = "auto",
    precision: Precision = "auto",
    gpu_num: int | None = None,
    cluster: str | None = None,
    resume: bool = False,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> DetectionRun:
    """Find objects in images or a video, and write the detections, the drawn images and `run.json`.

    An image that cannot be read does not stop the run; it is listed in the result's `failures`. To get detections in
    memory, use `YOLO.detect`.

    Args:
        images: A folder, an image, a list of images or a file with one, a `data.yaml`, or a `Dataset`. By default a
            `data.yaml` gives its `val` split, and a `Dataset` all its images.
        video: In place of `images`: a file, a camera's number or a stream's address.
        split: Only these images of a data set: a split's name, or a file that lists them.
        model: A model's name or file, or a Keras model.
        output: The folder to write into.
        format: The format of the detections: "txt", "voc", "coco", "yolo" or "comp4".
        coco_ids: COCO labels whose image and category ids the format "coco" should use.
        score: The lowest score that is drawn and counted.
        min_score: The lowest score that is written. mAP needs the low ones.
        thresholds, only, iou, max_detections, tile, engine, precision: As in `YOLO`.
        ignore_exif: Do not turn the images upright.
        no_draw: Write no images or video.
        crops: Save each object at full resolution, in a folder for its class.
        track: Give each object in the video an id. It needs the `track` extra.
        show: Show the video in a window.
        gpu_num: How many GPUs to use. By default one, or all of a cluster's.
        cluster: A Ray cluster's address, or "local" to start one here.
        resume: Skip the images that the last run finished.
        force: Also replace files that cannot be made again.
    """
    if (images is None) == (video is None):
        raise Yolo3Error("give either `images` or `video`")
    if (show or track) and video is None:
        raise Yolo3Error(f"`{'show' if show else 'track'}` goes with `video`")
    for name, value in {"split": split, "resume": resume, "cluster": cluster, "coco_ids": coco_ids}.items():
        if value and images is None:
            raise Yolo3Error(f"`{name}` goes with `images`")
    if format not in get_args(OutputFormat):
        raise Yolo3Error(f"`format` is {format!r}, but must be one of {listed(get_args(OutputFormat))}")
    if (gpu_num or 0) < 0:
        raise Yolo3Error("`gpu_num` cannot be negative")

    make_yolo = partial(
        YOLO,
        load_network(model) if is_keras_model(model) else model,  # plain arrays can be sent to a worker
        score=score,
        iou=iou,
        thresholds=thresholds,
        only=only,
        max_detections=max_detections,
        tile=tile,
        engine=engine,
        precision=precision,
        gpu_num=0 if gpu_num == 0 else 1,
        **options,
    )
    settings = {
        "min_score": min_score,
        "file_format": format,
        "draw": not no_draw,
        "ignore_exif": ignore_exif,
        "crops": crops,
    }
    make_processor = partial(_processor, make_yolo, settings)
    if images is None:
        assert video is not None
        return _finished(_detect_video(make_processor, video, Path(output), show, force, track), Path(output))

    chosen = choose_images(images, split, options.get("encoding", "utf-8"))
    if chosen.split and not split and not isinstance(images, Dataset):
        log.info("Running on the split %s; `split` chooses another.", chosen.split)
    make = partial(make_processor, len(chosen.images.files) > 1)
    address = cluster or ("local" if (gpu_num or 0) > 1 else None)
    with ray_cluster(address, make, gpu_num) if address else nullcontext(make()) as workers:
        headline.info("Model: %s", workers)
        run = detect_images(workers, chosen, Path(output), resume, optional_path(coco_ids), force)
    return _finished(run, Path(output))


def _processor(make_yolo: Callable[..., YOLO], settings: dict[str, Any], many_images: bool) -> Processor:
    return Processor(make_yolo(many_images=many_images), **settings)


def _detect_video(
    make_processor: Callable[[bool], Processor],
    video: PathLike | int,
    output: Path,
    show: bool,
    force: bool,
    track: bool,
) -> Run:
    from yolo3.apps.window import frame_window
    from yolo3.inference.runs.video import detect_video
    from yolo3.io.video import open_video

    source = open_video(video)
    processor = make_processor(not source.is_live)
    headline.info("Model: %s", processor)
    with frame_window() if show else nullcontext() as show_frame:
        return detect_video(processor, source, output, show_frame, force, track)


def _finished(run: Run, output: Path) -> DetectionRun:
    if run.capped:
        images, cap = counted(len(run.capped), "image"), counted(run.settings.max_detections, "detection")
        log.warning("%s had more than %s (%s); `max_detections` raises the cap.", images, cap, listed(run.capped, 3))
    return DetectionRun.of(run, output)
