"""Frames from a video file, a camera or a stream."""

import logging
import os
import time
import weakref
from collections import Counter, deque
from collections.abc import Generator
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property
from itertools import count
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, NamedTuple

import av
import cv2

from yolo3.errors import Yolo3Error
from yolo3.io.addresses import public_address, shown
from yolo3.io.files import PathLike
from yolo3.io.video_clock import Clock
from yolo3.io.video_frames import SourceFrame

log = logging.getLogger(__name__)

_DEFAULT_RATE = Fraction(25)
_TIMEOUT_SECONDS = 10
_SLACK_SECONDS = Fraction(1, 2)  # by which a whole file may fall short of its stated duration
Frames = Generator[SourceFrame]


class Sizes(NamedTuple):
    seconds: float
    video_rate: float  # in bits a second
    sound_rate: float


class VideoSource:
    """A source that does not know its length is live: it drops frames when the reader is too slow."""

    name: str
    is_live = True
    rate = _DEFAULT_RATE
    length: int | None = None  # in frames, perhaps only roughly
    is_avi = False
    start = Fraction(0)  # of the container's stamps
    container: Any = None
    video: Any = None  # PyAV's streams
    audio: Any = None
    sound: deque[av.Packet] | None = None  # set it to gather the audio's packets as the frames are read

    @cached_property
    def sizes(self) -> Sizes | None:
        return None

    def new_clock(self) -> Clock:
        return Clock(self.start, self.container.format.name)

    def frames(self) -> Frames:
        return _newest(self._every_frame()) if self.is_live else self._every_frame()

    def _every_frame(self) -> Frames:
        raise NotImplementedError


def open_video(source: PathLike | int) -> VideoSource:
    text = str(source)
    if os.path.isfile(text):  # noqa: PTH113 (an address may be too long for a Path)
        return _Container(str(Path(text).absolute()), is_file=True)
    if text.isdecimal() and len(text) < 5:
        return _Camera(int(text))
    if "://" in text:
        return _Container(text, is_file=False)
    raise Yolo3Error(f"{shown(text)}: no such file; give a video file, a camera number or a stream's address")


class _Camera(VideoSource):
    """Through OpenCV, because only that finds a camera by its number on every system."""

    def __init__(self, number: int) -> None:
        self.name, self._capture = f"camera {number}", cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise Yolo3Error(f"{self.name}: cannot be opened; is it connected, and not in use?")

    def _every_frame(self) -> Frames:
        start = None
        try:
            for number in count():
                is_read, pixels = self._capture.read()
                if not is_read:
                    return
                now = Fraction(time.perf_counter_ns(), 10**9)
                start = start or now
                yield SourceFrame(number, now - start, 1 / self.rate, av.VideoFrame.from_ndarray(pixels, "bgr24"))
        finally:
            self._capture.release()


class _Container(VideoSource):
    def __init__(self, address: str, is_file: bool) -> None:
        self.name = address if is_file else public_address(address)
        options = {"rtsp_flags": "prefer_tcp"} if address.lower().startswith("rtsp") else {}  # UDP loses packets
        timeout = None if is_file else _TIMEOUT_SECONDS
        try:
            self.container = av.open(address, container_options=options, timeout=timeout)
        except av.FFmpegError as error:  # its own text has the whole address, with any password
            raise Yolo3Error(f"{self.name}: cannot be opened as video: {error.strerror}") from None
        # Not at the last frame, since a writer still needs the streams, nor at exit, when a thread may be reading.
        weakref.finalize(self, self.container.close).atexit = False
        self.video, self.audio = map(self.container.streams.best, ("video", "audio"))
        if not self.video or not self.video.codec_context:
            raise Yolo3Error(f"{self.name}: has no video that can be decoded")
        if self.audio and not self.audio.codec_context:
            log.warning("%s: its sound is of an unknown kind, and is left out.", self.name)
            self.audio = None
        self._tick = Fraction(self.video.time_base)
        rate = self.video.average_rate or self.video.guessed_rate
        self.rate = Fraction(rate) if rate and 0 < rate <= 1000 else _DEFAULT_RATE
        self.start = Fraction(self.container.start_time or 0, av.time_base)
        self._seconds = Fraction(self.container.duration or 0, av.time_base)
        self.is_avi, self._is_file = self.container.format.name == "avi", is_file
        if "matroska" in self.container.format.name and self._seconds > self.start:  # it records where it ends
            self._seconds -= self.start
        if self.is_avi:  # FFmpeg shortens a cut AVI file's duration to what is left
            self._seconds = self.video.frames * self._tick
        self.length = self.video.frames or round(self._seconds * self.rate) or None
        self.is_live = not is_file and not self._seconds

    def _every_frame(self) -> Frames:
        clock = self.new_clock()
        with closing(self._decoded()) as frames:
            for number, frame in enumerate(frames):
                if frame is None:
                    log.warning("%s: frame %d is damaged, and is skipped.", self.name, number + 1)
                    continue
                stamp = frame.dts if frame.pts is None or self.is_avi else frame.pts
                yield SourceFrame(number, *self._timed(clock, stamp, frame.duration), frame)

    def _timed(self, clock: Clock, stamp: int | None, ticks: int | None) -> tuple[Fraction, Fraction]:
        """A frame's time and duration."""
        duration = ticks * self._tick if ticks and ticks > 0 else 1 / self.rate
        return clock.time_of(None if stamp is None else stamp * self._tick, duration), duration

    @cached_property
    def sizes(self) -> Sizes | None:
        """From a pass over the packets, since headers often lack the rates or misstate them."""
        if not self._is_file:
            return None
        clock, sizes = self.new_clock(), Counter[int]()
        with suppress(av.FFmpegError), av.open(self.name) as container:
            for packet in container.demux():
                sizes[packet.stream.index] += packet.size
                if packet.stream.index == self.video.index and packet.size:
                    self._timed(clock, packet.dts, packet.duration)
        seconds = float(max(clock.end, 1 / self.rate))
        rates = (8 * sizes[stream.index] / seconds if stream else 0 for stream in (self.video, self.audio))
        return Sizes(seconds, *rates)

    def _decoded(self) -> Generator[av.VideoFrame | None]:
        """None stands for a damaged frame."""
        with closing(self._packets()) as packets:
            for packet in packets:
                try:
                    yield from self.video.decode(packet)
                except av.FFmpegError:
                    yield None

    def _packets(self) -> Generator[av.Packet | None]:
        end, longest = Fraction(0), 1 / self.rate  # of any stream, since the sound may outlast the video
        try:
            for packet in self.container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = max(end, (stamp + (packet.duration or 0)) * Fraction(packet.time_base) - self.start)
                if packet.stream is self.video:
                    longest = max(longest, (packet.duration or 0) * self._tick)
                    yield packet
                elif packet.stream is self.audio and packet.size and self.sound is not None:
                    self.sound.append(packet)
        except av.FFmpegError as error:
            log.warning("%s broke off after %.1f s: %s.", self.name, end, error.strerror)
            yield None  # which makes the decoder give up the frames that it holds
            return
        if end < self._seconds - max(3 * longest, _SLACK_SECONDS):
            log.warning("%s ended after %.1f of its %.1f s; it may be cut short.", self.name, end, self._seconds)


def _newest(frames: Frames) -> Frames:
    newest: Queue[SourceFrame | None] = Queue()
    stop = Event()

    def read() -> None:
        try:
            with closing(frames):
                for frame in frames:
                    if stop.is_set():
                        return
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
