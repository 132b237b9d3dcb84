"""Fitting an image to the network's input, and taking boxes back."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolo3.io.images import LoadedImage, Pixels
from yolo3.models.network import Network
from yolo3.models.preprocessing import GREY
from yolo3.structures.boxes import Doubles


class Placement(NamedTuple):
    """Where an image lies in the input. Every pair is (x, y)."""

    original: tuple[int, int]
    resized: tuple[int, int]
    offset: tuple[int, int]
    canvas: tuple[int, int]

    def restore(self, boxes: Doubles) -> Doubles:
        """Boxes in input pixels as boxes in the image, clipped to it."""
        scale = np.divide(self.original, self.resized)
        return np.clip((boxes.reshape(-1, 2, 2) - self.offset) * scale, 0, self.original).reshape(-1, 4)


def place(width: int, height: int, network: Network, short_sides: Sequence[float] | None = None) -> Placement:
    """A letterbox is padded only to the next multiple of the stride: a square would spend a quarter more on grey.

    With `short_sides`, it is padded to the first of those shares of the input that holds it, or else to the whole.
    """
    full = canvas = resized = network.size[::-1]

    def padded(side: int, whole: int) -> int:
        options = [side] if short_sides is None else [*(int(share * whole) for share in short_sides), whole]
        return next(length for each in options if (length := each + -each % network.stride) >= side)

    if network.resize == "letterbox":
        scale = min(full[0] / width, full[1] / height)
        resized = max(1, round(width * scale)), max(1, round(height * scale))
        if network.takes_any_size:
            canvas = padded(resized[0], full[0]), padded(resized[1], full[1])
    return Placement((width, height), resized, ((canvas[0] - resized[0]) // 2, (canvas[1] - resized[1]) // 2), canvas)


def shrink(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize to (width, height). Bilinear sampling skips pixels beyond a factor of two, so those are averaged first."""
    while min(pixels.shape[1] / size[0], pixels.shape[0] / size[1]) > 2:
        pixels = np.asarray(
            cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
        )
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))


def to_grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]


def prepare(
    image: LoadedImage, network: Network, short_sides: Sequence[float] | None = None, keeps_colour: bool = False
) -> tuple[Pixels, Placement]:
    placement = place(*image.size, network, short_sides)
    (width, height), (left, top) = placement.resized, placement.offset
    resized = shrink(image.pixels, placement.resized)
    if network.channels == 1 and not keeps_colour:
        resized = to_grey(resized)
    canvas = np.full((*placement.canvas[::-1], resized.shape[2]), GREY, np.uint8)
    canvas[top : top + height, left : left + width] = resized
    return canvas, placement
