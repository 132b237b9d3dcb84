"""Frames from a video file, a camera or a stream."""

import logging
import os
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread

import cv2
import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.io.addresses import public_address, shown
from yolo3.io.files import PathLike
from yolo3.io.images import Pixels

log = logging.getLogger(__name__)

_DEFAULT_RATE = 25.0
_TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 10_000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 10_000]
_MAX_BAD_FRAMES = 100  # in a row, before a file counts as cut


class VideoSource:
    """A source that does not know its length is live: it drops frames when the reader is too slow."""

    def __init__(self, source: PathLike | int) -> None:
        text = str(source)
        is_file = os.path.isfile(text)  # noqa: PTH113 (an address may be too long for a Path)
        if is_file:
            self.name = str(Path(text).absolute())
            self._capture = cv2.VideoCapture(self.name, cv2.CAP_FFMPEG)
        elif text.isdecimal() and len(text) < 5:
            self.name = f"camera {text}"
            self._capture = cv2.VideoCapture(int(text))
        elif "://" in text:
            self.name = public_address(text)
            self._capture = cv2.VideoCapture(text, cv2.CAP_FFMPEG, _TIMEOUTS)
        else:
            raise Yolo3Error(f"{shown(text)}: no such file; give a video file, a camera number or a stream's address")
        if not self._capture.isOpened():
            raise Yolo3Error(f"{self.name}: cannot be opened as video; is it whole, and not in use?")
        rate, count = self._capture.get(cv2.CAP_PROP_FPS), self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.rate = rate if 0 < rate <= 1000 else _DEFAULT_RATE
        self.length = int(count) if 0 < count < 2**31 else None
        self.is_live = not is_file and self.length is None

    def frames(self) -> Generator[tuple[int, Pixels], None, None]:
        """Each frame's number in the source, from 0, and its RGB pixels."""
        frames = self._newest_frames() if self.is_live else self._every_frame(Event())
        for number, frame in frames:
            yield number, np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))

    def _every_frame(self, stop: Event) -> Generator[tuple[int, Pixels], None, None]:
        number = failures = 0
        try:
            while not stop.is_set():
                read, frame = self._capture.read()
                if not read:
                    failures += 1
                    expects_more = self.length is not None and number < self.length
                    if expects_more and failures <= _MAX_BAD_FRAMES:
                        continue
                    break
                if failures:
                    log.warning("%s: frame %d is damaged, and is skipped.", self.name, number + 1)
                yield number + failures, np.asarray(frame)
                number, failures = number + failures + 1, 0
        finally:
            self._capture.release()
        if self.length and number < self.length - 1:  # some containers only estimate the length
            log.warning("%s ended after %d of its %d frames; it may be cut short.", self.name, number, self.length)

    def _newest_frames(self) -> Generator[tuple[int, Pixels], None, None]:
        newest: Queue[tuple[int, Pixels] | None] = Queue()
        stop = Event()

        def read() -> None:
            try:
                for frame in self._every_frame(stop):
                    with suppress(Empty):
                        newest.get_nowait()
                    newest.put(frame)
            finally:
                newest.put(None)

        reader = Thread(target=read, daemon=True)
        reader.start()
        try:
            yield from iter(newest.get, None)
        finally:
            stop.set()
            reader.join(1)
