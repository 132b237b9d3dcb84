"""A video: each frame's detections, their table, a drawn copy, and a window."""

import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import av
import numpy as np
from PIL import Image

from yolo3.datasets.detection_writers import DetectionWriter, Target
from yolo3.datasets.formats.coco import default_category_ids
from yolo3.errors import Yolo3Error, counted
from yolo3.inference.detector import frame_image
from yolo3.inference.proposing import Job
from yolo3.inference.runs.crops import cut_out
from yolo3.inference.runs.processing import Processor
from yolo3.inference.runs.recording import Processed, recording
from yolo3.inference.runs.run_folder import VIDEO_FILE, run_folder
from yolo3.inference.runs.video_table import TABLE_FILE, VideoTable
from yolo3.inference.tracking import Tracker
from yolo3.io.runs import Run, frame_name
from yolo3.io.video import VideoSource
from yolo3.io.video_frames import SourceFrame
from yolo3.io.video_writer import VideoWriter, as_encodable
from yolo3.parallel import with_progress
from yolo3.visualize.drawing import draw_detections


@dataclass
class _Done:
    frame: SourceFrame
    result: Processed
    drawn: Image.Image | None = None
    encodable: av.VideoFrame | None = None


def detect_video(
    processor: Processor,
    source: VideoSource,
    output: Path,
    show: Callable[[Image.Image], bool] | None = None,
    force: bool = False,
    track: bool = False,
) -> Run:
    """Ctrl-C or SIGTERM ends the run as the end of the video would. So does `show`, by returning False."""
    if Path(source.name).resolve() == (output / VIDEO_FILE).resolve():
        raise Yolo3Error(f"{source.name}: is where the drawn video goes; choose another `output`")
    tracker = Tracker(float(source.rate)) if track else None
    run, draw = processor.new_run(source.name), processor.settings.draw
    run.frames, run.trained_on, run.settings.track = 0, None, bool(track)
    if run.settings.format == "coco":
        run.coco_category_ids = default_category_ids(run.classes)

    writer = DetectionWriter(run.settings.format, run.classes, run.coco_category_ids)
    with (
        run_folder(output, run, force=force) as place,
        recording(place, run, writer, more_files=[TABLE_FILE, *[VIDEO_FILE] * draw]) as recorder,
        _stop_on_interrupt() as stop,
    ):
        with ExitStack() as stack:
            table = VideoTable(stack.enter_context(recorder.folder.growing(TABLE_FILE)), run.classes, bool(track))
            path = stack.enter_context(recorder.folder.writing(VIDEO_FILE)) if draw else None
            video = stack.enter_context(VideoWriter(path, source)) if path else None
            results = stack.enter_context(closing(_each_frame(processor, source, tracker, bool(show), stop)))
            for position, done in enumerate(with_progress(results, source.length, "frames")):
                number, name = done.frame.number, frame_name(done.frame.number)
                recorder.add(position, Target(name, f"{name}.jpg", number + 1), "", done.result)
                table.add(done.frame, done.result.shown)
                if video and done.encodable:
                    video.write(done.encodable, done.frame)
                run.dropped_frames += number - run.frames
                run.frames = number + 1
                if done.drawn and show and not show(done.drawn):
                    stop.set()
            if not run.frames:
                raise Yolo3Error(f"{source.name}: holds no frame that can be read")
            if video:
                video.finish(with_remaining_sound=not stop.is_set())
        run.stopped_early = stop.is_set()
        old = place.replaced if run.stopped_early and not source.is_live and not force else None
        if old and old.source == run.source and old.finished and not old.stopped_early:
            recorder.give_up(f"stopped after {counted(run.frames, 'frame')}")
        recorder.finish(table.counts)
    return run


def _each_frame(
    processor: Processor, source: VideoSource, tracker: Tracker | None, is_shown: bool, stop: threading.Event
) -> Generator[_Done]:
    """Detecting and drawing run on threads. Tracking lies between them, since it needs the frames in order."""
    yolo, settings = processor.yolo, processor.settings

    def detected(job: Job[SourceFrame]) -> _Done:
        return _Done(job.item, processor.processed(job))

    def tracked(done: _Done) -> _Done:
        if tracker:
            done.result = done.result._replace(shown=tracker.with_ids(done.result.shown, float(done.frame.time)))
        return done

    def rendered(done: _Done) -> _Done:
        pixels, shown = done.frame.pixels, done.result.shown
        if settings.crops:
            done.result = done.result._replace(crops=cut_out(pixels, shown))
        if is_shown or (settings.draw and len(shown)):
            done.drawn = draw_detections(pixels, shown)
        if settings.draw:
            done.encodable = as_encodable(np.asarray(done.drawn) if done.drawn else pixels, done.frame)
        return done

    with ExitStack() as stack:
        frames = takewhile(lambda _: not stop.is_set(), stack.enter_context(closing(source.frames())))
        found = yolo.each(frames, frame_image, detected, processor.kept_scores, with_pixels=True, live=source.is_live)
        results = map(tracked, stack.enter_context(closing(found)))
        has_work = settings.draw or settings.crops or is_shown
        yield from yolo.map(rendered, results, live=source.is_live) if has_work else results


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event, and a second one interrupts."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def on_interrupt(*_: object) -> None:
        stop.set()
        restore()

    before = {number: signal.signal(number, on_interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()
