"""Flip, scale, shift, colour and mosaic, applied to an image and its boxes together."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolo3.inference.letterbox import GREY, shrink
from yolo3.io.images import Pixels
from yolo3.structures.boxes import Doubles, Indices, box_areas
from yolo3.training.targets import Kind

_SCALE, _ASPECT = 1.35, 1.15  # up or down by at most these factors
_SHIFT = 0.1  # of the canvas
_HUE, _SATURATION, _BRIGHTNESS = 0.015, 1.5, 1.35
_MIN_VISIBLE = 0.35
_MIN_SIDE = 2


class Sample(NamedTuple):
    pixels: Pixels  # at the scale at which detection would see it
    objects: Doubles  # left, top, right, bottom, class, kind


def augment(samples: Sequence[Sample], size: tuple[int, int], random: np.random.Generator, flip: bool = True) -> Sample:
    """One sample on a canvas of (height, width), or four as a mosaic."""
    canvas = np.full((*size, 3), GREY, np.uint8)
    whole = np.array([0, 0, size[1], size[0]])
    regions = [whole]
    if len(samples) == 4:
        x, y = (whole[2:] * random.uniform(0.3, 0.7, 2)).astype(int)
        regions = list(np.array([(0, 0, x, y), (x, 0, size[1], y), (0, y, x, size[0]), (x, y, size[1], size[0])]))
    zoom = 0.75 if len(samples) == 4 else 1.0
    pairs = zip(samples, regions, strict=True)
    objects = np.concatenate([_paste(sample, canvas, region, zoom, flip, random) for sample, region in pairs])
    return Sample(canvas, objects)


def _factor(limit: float, random: np.random.Generator) -> float:
    return limit ** random.uniform(-1, 1)


def _paste(
    sample: Sample, canvas: Pixels, region: Indices, zoom: float, flip: bool, random: np.random.Generator
) -> Doubles:
    """Draw the sample into a region of the canvas, and return the objects that can be seen there."""
    pixels, objects = sample.pixels, sample.objects.copy()
    original = np.array(pixels.shape[1::-1])
    if flip and random.random() < 0.5:
        pixels = np.asarray(cv2.flip(pixels, 1))
        objects[:, [0, 2]] = original[0] - objects[:, [2, 0]]
    zoom *= min(1, *(canvas.shape[1::-1] / original)) ** 0.5  # what is too large for the canvas is partly cut off
    scale = zoom * _factor(_SCALE, random) * _factor(_ASPECT, random) ** np.array([0.5, -0.5])
    resized = np.maximum(1, (original * scale).round().astype(int))
    pixels = shrink(pixels, resized.tolist())

    extent = region[2:] - region[:2]
    offset = region[:2] + ((extent - resized) * random.random(2) + extent * random.uniform(-_SHIFT, _SHIFT, 2)).astype(
        int
    )
    start, stop = np.maximum(offset, region[:2]), np.minimum(offset + resized, region[2:])
    if (stop <= start).any():
        return objects[:0]
    (left, top), (right, bottom) = start - offset, stop - offset
    canvas[start[1] : stop[1], start[0] : stop[0]] = _recolour(pixels[top:bottom, left:right], random)

    moved = objects[:, :4] * np.tile(resized / original, 2) + np.tile(offset, 2)
    objects[:, :4] = visible = np.clip(moved, np.tile(start, 2), np.tile(stop, 2))
    sides = (visible[:, 2:] - visible[:, :2]).min(axis=1)
    unclear = (box_areas(visible) < _MIN_VISIBLE * box_areas(moved)) | (sides < _MIN_SIDE)
    objects[unclear & (objects[:, 5] == Kind.POSITIVE), 5] = Kind.IGNORED
    return objects[sides > 0]


def _recolour(pixels: Pixels, random: np.random.Generator) -> Pixels:
    levels = np.arange(256)
    hues = (levels + round(180 * random.uniform(-_HUE, _HUE))) % 180
    scaled = [np.minimum(levels * _factor(limit, random), 255) for limit in (_SATURATION, _BRIGHTNESS)]
    table = np.dstack([hues, *scaled]).astype(np.uint8)
    return np.asarray(cv2.cvtColor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB))
