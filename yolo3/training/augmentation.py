"""Flip, scale, shift, colour and mosaic, applied to an image and its boxes together."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolo3.inference.letterbox import shrink
from yolo3.io.images import Pixels
from yolo3.models.preprocessing import GREY
from yolo3.structures.boxes import Indices, box_areas
from yolo3.training.targets import Kind, Objects

MOSAIC_IMAGES = 4
_MOSAIC_ZOOM = 0.75
_SCALE, _ASPECT = 1.35, 1.15  # up or down by at most these factors
_SHIFT = 0.1  # of the canvas
_HUE, _SATURATION, _BRIGHTNESS = 0.015, 1.5, 1.35
_MIN_VISIBLE = 0.35
_MIN_SIDE = 2


class Sample(NamedTuple):
    pixels: Pixels
    objects: Objects


def centre(sample: Sample, size: tuple[int, int]) -> Sample:
    """The whole sample in the middle of a canvas of (height, width), shrunk if it is too large."""
    canvas = np.full((*size, 3), GREY, np.uint8)
    room, original = np.array(size[::-1]), np.array(sample.pixels.shape[1::-1])
    resized = np.maximum(1, (original * min(1, *(room / original))).round().astype(int))
    (left, top), (width, height) = (room - resized) // 2, resized
    canvas[top : top + height, left : left + width] = shrink(sample.pixels, resized.tolist())
    boxes = sample.objects.boxes * np.tile(resized / original, 2) + (left, top, left, top)
    return Sample(canvas, sample.objects._replace(boxes=boxes))


def augment(samples: Sequence[Sample], size: tuple[int, int], random: np.random.Generator, flip: bool = True) -> Sample:
    """One sample on a canvas of (height, width), or four as a mosaic."""
    canvas, (height, width) = np.full((*size, 3), GREY, np.uint8), size
    regions, zoom = [(0, 0, width, height)], 1.0
    if len(samples) == MOSAIC_IMAGES:
        x, y = ((width, height) * random.uniform(0.3, 0.7, 2)).astype(int)
        regions, zoom = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)], _MOSAIC_ZOOM
    parts = []
    for sample, region in zip(samples, regions, strict=True):
        if flip and random.random() < 0.5:
            sample = _mirror(sample)
        parts.append(_paste(sample, canvas, np.array(region), zoom, random))
    return Sample(canvas, Objects(*(np.concatenate(column) for column in zip(*parts, strict=True))))


def _factor(limit: float, random: np.random.Generator) -> float:
    return limit ** random.uniform(-1, 1)


def _mirror(sample: Sample) -> Sample:
    width = sample.pixels.shape[1]
    left, top, right, bottom = sample.objects.boxes.T
    boxes = np.column_stack([width - right, top, width - left, bottom])
    return Sample(np.asarray(cv2.flip(sample.pixels, 1)), sample.objects._replace(boxes=boxes))


def _paste(sample: Sample, canvas: Pixels, region: Indices, zoom: float, random: np.random.Generator) -> Objects:
    """Draw the sample into a region of the canvas, and return the objects that can be seen there."""
    pixels, objects = sample
    original = np.array(pixels.shape[1::-1])  # every pair here is (x, y)
    zoom *= min(1, *(canvas.shape[1::-1] / original)) ** 0.5  # what is too large is partly shrunk, and partly cut off
    scale = zoom * _factor(_SCALE, random) * _factor(_ASPECT, random) ** np.array([0.5, -0.5])
    resized = np.maximum(1, (original * scale).round().astype(int))
    pixels = shrink(pixels, resized.tolist())

    extent = region[2:] - region[:2]
    shift = (extent - resized) * random.random(2) + extent * random.uniform(-_SHIFT, _SHIFT, 2)
    offset = region[:2] + shift.astype(int)
    start, stop = np.maximum(offset, region[:2]), np.minimum(offset + resized, region[2:])
    if (stop <= start).any():
        return objects.where(np.arange(0))
    (left, top), (right, bottom) = start - offset, stop - offset
    canvas[start[1] : stop[1], start[0] : stop[0]] = _recolour(pixels[top:bottom, left:right], random)

    moved = objects.boxes * np.tile(resized / original, 2) + np.tile(offset, 2)
    visible = np.clip(moved, np.tile(start, 2), np.tile(stop, 2))
    sides = (visible[:, 2:] - visible[:, :2]).min(axis=1)
    is_unclear = (box_areas(visible) < _MIN_VISIBLE * box_areas(moved)) | (sides < _MIN_SIDE)
    kinds = np.where(is_unclear & (objects.kinds == Kind.POSITIVE), Kind.IGNORED, objects.kinds)
    return Objects(visible, objects.class_ids, kinds).where(sides > 0)


def _recolour(pixels: Pixels, random: np.random.Generator) -> Pixels:
    levels = np.arange(256)
    hues = (levels + round(180 * random.uniform(-_HUE, _HUE))) % 180
    scaled = [np.minimum(levels * _factor(limit, random), 255) for limit in (_SATURATION, _BRIGHTNESS)]
    table = np.dstack([hues, *scaled]).astype(np.uint8)
    return np.asarray(cv2.cvtColor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB))
