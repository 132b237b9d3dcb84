"""Writes H.264 in MP4, which browsers play, with a source's frame times and sound."""

import sys
from collections import deque
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import cv2
import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.io.images import Pixels
from yolo3.io.video import LONGEST_STEP_BACK, VideoSource
from yolo3.io.video_frames import SourceFrame, converter

_COPIED_SOUND = ("aac", "mp3", "mp3float")  # browsers play these in MP4
_USUAL_TICK = Fraction(1, 90_000)
_X264 = {
    "preset": "veryfast",
    "crf": "23",
    "bf": "0",
}  # with reordered frames, players lose a variable rate's last ones
_RGB, _BT709, _BT601, _BT2020 = 0, 1, 5, 9  # FFmpeg's numbers for colour spaces


def as_encodable(pixels: Pixels, like: SourceFrame) -> av.VideoFrame:
    """In the source's own colours. An odd side gets its last row again, since H.264 in browsers needs even ones."""
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:
        pixels = np.asarray(cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE))
    source = like.decoded
    matrix = source.colorspace if source.colorspace in (_BT709, _BT2020) else _BT601
    frame = converter("to yuv").reformat(
        av.VideoFrame.from_numpy_buffer(pixels, "rgb24"),
        format="yuv420p",
        dst_colorspace=matrix,
        dst_color_range="MPEG",
        threads=1,
    )
    frame.colorspace = _BT601 if source.format.is_rgb or source.colorspace == _RGB else source.colorspace
    frame.color_trc, frame.color_primaries = source.color_trc, source.color_primaries
    return frame


class VideoWriter:
    """Make it before the source's first frame is read, so that no sound is lost."""

    def __init__(self, path: Path, source: VideoSource) -> None:
        self._source = source
        self._file = av.open(str(path), "w", "mp4", container_options={"movflags": "+faststart"})
        tick = Fraction(source.video.time_base) if source.video else _USUAL_TICK
        self._tick = tick if tick.numerator == 1 and 1000 <= tick.denominator <= 100_000 else _USUAL_TICK
        self._video = self._file.add_stream("libx264", source.rate, _X264 | _size_limit(source), time_base=self._tick)
        self._sound = _Sound(self._file, source) if source.audio else None
        self._durations: deque[int] = deque()
        self._last_stamp = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, frame: av.VideoFrame, like: SourceFrame) -> None:
        """`frame` is from `as_encodable`. One of another size than the first is scaled to it."""
        if not self._video.codec_context.is_open:
            self._open(frame, like)
        frame.pts = self._last_stamp = max(round(like.time / self._tick), self._last_stamp + 1)
        frame.time_base = self._tick
        self._durations.append(max(1, round(like.duration / self._tick)))
        self._encode(frame)
        if self._sound:
            self._sound.write(until=like.time + like.duration)

    def finish(self, with_remaining_sound: bool) -> None:
        self._encode(None)
        if self._sound:
            self._sound.write(until=np.inf if with_remaining_sound else -np.inf, is_last=True)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.popleft()
            self._file.mux(packet)

    def _open(self, frame: av.VideoFrame, like: SourceFrame) -> None:
        source, codec = self._source, self._video.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.thread_type = frame.width, frame.height, "yuv420p", "FRAME"
        for name in ("colorspace", "color_range", "color_trc", "color_primaries"):
            setattr(codec, name, getattr(frame, name))
        if source.video and (aspect := source.video.sample_aspect_ratio):
            codec.sample_aspect_ratio = 1 / Fraction(aspect) if like.is_sideways else Fraction(aspect)
        try:
            codec.open()
        except av.FFmpegError as error:
            raise Yolo3Error(f"a {frame.width}x{frame.height} video cannot be written; give `no_draw=True`") from error


def _size_limit(source: VideoSource) -> dict[str, str]:
    """Less than twice an H.264 file's size. The encoder can spend its buffer once, and its rate in every second."""
    if not (source.video and source.seconds and source.video.codec_context.name == "h264"):
        return {}
    sound_rate = (source.audio and source.audio.codec_context.bit_rate) or 0
    rate = source.video.codec_context.bit_rate or max((source.container.bit_rate or 0) - sound_rate, 0)
    buffered_seconds = min(float(source.seconds) / 2, 5)
    most = rate * (1.85 - buffered_seconds / float(source.seconds))
    return (
        {"maxrate": str(max(int(most), 1000)), "bufsize": str(max(int(rate * buffered_seconds), 1000))} if rate else {}
    )


class _Sound:
    """Copied where browsers play it, and else encoded as AAC."""

    def __init__(self, file: Any, source: VideoSource) -> None:
        self._file, self._start, self._last_stamp = file, source.start, -sys.maxsize
        self._waiting = source.sound = deque[av.Packet]()
        codec = source.audio.codec_context
        self._is_copied = codec.name in _COPIED_SOUND
        if self._is_copied:
            self._stream = file.add_stream_from_template(source.audio)
        else:
            rates = av.Codec("aac", "w").audio_rates or [48_000]
            rate = min(rates, key=lambda each: abs(each - codec.sample_rate))
            self._stream = file.add_stream("aac", rate, layout="mono" if codec.layout.nb_channels == 1 else "stereo")

    def write(self, until: Fraction | float, is_last: bool = False) -> None:
        while self._waiting and self._time_of(self._waiting[0]) < until:
            packet = self._waiting.popleft()
            if packet.pts is not None:
                tick = Fraction(packet.time_base)
                if (back := self._last_stamp * tick - self._time_of(packet)) > LONGEST_STEP_BACK:
                    self._start -= back + (packet.duration or 1) * tick
                packet.pts = packet.dts = round(self._time_of(packet) / tick)
                if packet.pts <= self._last_stamp:  # the muxer refuses a clock that goes back
                    continue
                self._last_stamp = packet.pts
            self._file.mux(self._converted(packet))
        if is_last and not self._is_copied:
            self._file.mux(self._stream.encode(None))

    def _time_of(self, packet: Any) -> Fraction:
        return (packet.pts or 0) * Fraction(packet.time_base) - self._start

    def _converted(self, packet: Any) -> list[av.Packet]:
        if self._is_copied:
            packet.stream = self._stream
            return [] if packet.pts is None else [packet]
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            return []
        return [encoded for frame in frames for encoded in self._stream.encode(frame)]
