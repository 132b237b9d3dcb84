"""A video: each frame's detections, a drawn copy, and a window."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from yolo3.datasets.detection_writers import DetectionWriter, Target
from yolo3.datasets.formats.coco import default_category_ids
from yolo3.errors import Yolo3Error, counted
from yolo3.inference.detector import frame_image
from yolo3.inference.proposing import Job
from yolo3.inference.runs.processing import Processor
from yolo3.inference.runs.recording import Processed, recording
from yolo3.inference.runs.run_folder import VIDEO_FILE, run_folder
from yolo3.io.images import Pixels
from yolo3.io.runs import Run, frame_name
from yolo3.io.video import VideoSource
from yolo3.parallel import with_progress
from yolo3.visualize.drawing import draw_detections

log = logging.getLogger(__name__)


def detect_video(
    processor: Processor,
    source: VideoSource,
    output: Path,
    show: Callable[[Image.Image], bool] | None = None,
    force: bool = False,
) -> Run:
    """Ctrl-C ends the run as the end of the video would. So does `show`, by returning False."""
    if Path(source.name) == (output / VIDEO_FILE).absolute():
        raise Yolo3Error(f"{source.name}: is where the drawn video goes; choose another `output`")
    run, draw = processor.new_run(source.name), processor.settings.draw
    run.frames, run.trained_on = 0, None
    if run.settings.format == "coco":
        run.coco_category_ids = default_category_ids(run.classes)

    def finish(job: Job[tuple[int, Pixels]]) -> tuple[int, Processed, Image.Image | None]:
        number, pixels = job.item
        result = processor.processed(job)
        drawn = draw_detections(pixels, result.shown) if draw or show else None
        return number, result, drawn

    writer = DetectionWriter(run.settings.format, run.classes, run.coco_category_ids)
    with (
        run_folder(output, run, force=force) as place,
        recording(place, run, writer, more_files=[VIDEO_FILE] if draw else []) as recorder,
        _stop_on_interrupt() as stop,
    ):
        with ExitStack() as stack:
            frames = takewhile(lambda _: not stop.is_set(), stack.enter_context(closing(source.frames())))
            results = processor.yolo.each(
                frames, frame_image, finish, processor.kept_scores, with_pixels=True, live=source.is_live
            )
            stack.enter_context(closing(results))
            encode = None
            for position, (number, result, drawn) in enumerate(with_progress(results, source.length, "frames")):
                recorder.add(position, Target(frame_name(number), f"{frame_name(number)}.jpg", number + 1), "", result)
                if drawn and draw:
                    if encode is None:
                        path = stack.enter_context(recorder.folder.writing(VIDEO_FILE))
                        encode = stack.enter_context(_encoder(path, source.rate, drawn.size))
                    encode(drawn, number + 1 - run.frames)  # repeated for dropped frames, to keep the timing
                run.dropped_frames += number - run.frames
                run.frames = number + 1
                if drawn and show and not show(drawn):
                    stop.set()
        if not run.frames:
            raise Yolo3Error(f"{source.name}: holds no frame that can be read")
        run.stopped_early = stop.is_set()
        old = place.replaced if run.stopped_early and not source.is_live and not force else None
        if old and old.source == run.source and old.finished and not old.stopped_early:
            recorder.give_up(f"stopped after {counted(run.frames, 'frame')}")
        recorder.finish()
    return run


@contextmanager
def _encoder(path: Path, rate: float, size: tuple[int, int]) -> Iterator[Callable[[Image.Image, int], None]]:
    """MPEG-4, the one widely playable codec that every OpenCV wheel can write."""
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
    if not writer.isOpened():
        raise Yolo3Error(
            f"a {size[0]}x{size[1]} video at {rate:g} frames a second cannot be written; give `no_draw=True`"
        )
    written = 0

    def encode(image: Image.Image, times: int) -> None:
        nonlocal written
        frame = cv2.cvtColor(np.asarray(image if image.size == size else image.resize(size)), cv2.COLOR_RGB2BGR)
        for _ in range(times):
            writer.write(frame)
        written += times

    try:
        yield encode
    finally:
        writer.release()
    frames_in_file = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT)
    if frames_in_file != written:  # OpenCV hides write errors
        raise Yolo3Error(f"{path.parent}: the video could not be written whole; is the disk full?")


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, and a second one interrupts."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def on_interrupt(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, before)
