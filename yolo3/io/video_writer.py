"""Writes H.264 in MP4, which browsers play, with a source's frame times and sound."""

from collections import deque
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.io.images import Pixels
from yolo3.io.video import VideoSource
from yolo3.io.video_frames import SourceFrame, converter
from yolo3.io.video_sound import SoundWriter

_USUAL_TICK = Fraction(1, 90_000)
_X264 = {
    "preset": "veryfast",
    "crf": "23",
    "bf": "0",
}  # with reordered frames, players lose a variable rate's last ones
_RGB, _BT709, _BT601, _BT2020 = 0, 1, 5, 9  # FFmpeg's numbers for colour spaces


def as_encodable(pixels: Pixels, like: SourceFrame) -> av.VideoFrame:
    """In the source's own colours. An odd side gets its last row or column again; browsers need even ones."""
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
        self._sound = SoundWriter(self._file, source) if source.audio else None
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
            self._sound.write(until=np.inf if with_remaining_sound else -np.inf)
            self._sound.finish()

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
    if not (source.video and source.video.codec_context.name == "h264" and source.sizes):
        return {}
    seconds, rate, _ = source.sizes
    buffered_seconds = min(seconds / 2, 5)
    limits = {"maxrate": rate * (1.85 - buffered_seconds / seconds), "bufsize": rate * buffered_seconds}
    return {name: str(int(np.clip(bits, 1000, 1e9))) for name, bits in limits.items()}
