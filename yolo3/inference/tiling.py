"""Overlapping tiles, for objects that vanish when a large image is shrunk to the input."""

import numpy as np

from yolo3.structures.boxes import Doubles, Flags

Window = tuple[int, int, int, int]  # left, top, right, bottom

_OVERLAP = 0.25
_EDGE = 0.01  # of the tile's side


def tile_windows(width: int, height: int, side: int) -> list[Window]:
    """Evenly spread, overlapping by at least a quarter. An image that fits one tile needs none."""

    def starts(length: int) -> list[int]:
        steps = int(np.ceil(max(length - side, 0) / (side * (1 - _OVERLAP))))
        return np.linspace(0, max(length - side, 0), steps + 1).round().astype(int).tolist()

    windows = [(x, y, min(x + side, width), min(y + side, height)) for y in starts(height) for x in starts(width)]
    return windows if len(windows) > 1 else []


def is_whole(boxes: Doubles, window: Window, width: int, height: int) -> Flags:
    """Whether a box keeps clear of the tile's inner edges. One that does not is a piece of an object.

    A small object lies whole in a neighbouring tile, and a large one is found in the whole image.
    """
    margin = _EDGE * max(window[2] - window[0], window[3] - window[1])
    is_image_edge = np.equal(window, (0, 0, width, height))
    gaps = np.hstack([boxes[:, :2] - window[:2], window[2:] - boxes[:, 2:]])  # to each of the tile's edges
    return np.asarray(((gaps > margin) | is_image_edge).all(axis=1))
