"""One decoded frame, and how it is to be shown."""

import threading
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from yolo3.io.images import Pixels

_own = threading.local()


def converter(purpose: str) -> VideoReformatter:
    """One for each thread, because setting one up takes longer than converting a frame."""
    return vars(_own).setdefault(purpose, VideoReformatter())


class SourceFrame:
    """`number` counts from 0. `time` and `duration` are in seconds."""

    def __init__(self, number: int, time: Fraction, duration: Fraction, decoded: av.VideoFrame) -> None:
        self.number, self.time, self.duration, self.decoded = number, time, duration, decoded
        self._pixels: Pixels | None = None
        matrix = decoded.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
        self.is_sideways = abs(b) > abs(a)
        self._mirrors = (b < 0, c < 0) if self.is_sideways else (d < 0, a < 0)

    @property
    def pixels(self) -> Pixels:
        """Upright RGB. It is converted on first use, so that the detector's threads share that work."""
        if self._pixels is None:
            options: Any = {"format": "rgb24", "src_color_range": self.decoded.color_range, "threads": 1}
            pixels = converter("to rgb").reformat(self.decoded, **options).to_ndarray()
            pixels = pixels.swapaxes(0, 1) if self.is_sideways else pixels
            self._pixels = np.ascontiguousarray(
                np.flip(pixels, tuple(np.flatnonzero(self._mirrors).tolist())), np.uint8
            )
        return self._pixels
