"""Anchors: the box sizes that a head starts from, as (width, height) in input pixels."""

import numpy as np

from yolo3.structures.boxes import Doubles

Anchors = tuple[tuple[float, float], ...]


def parse_anchors(text: str) -> Anchors:
    """Width and height pairs, separated by commas or white space. Raises ValueError."""
    numbers = [float(part) for part in text.replace(",", " ").split()]
    if not numbers or not all(0 < number < float("inf") for number in numbers):
        raise ValueError("anchors are positive numbers")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def format_anchors(anchors: Anchors) -> str:
    return ", ".join(f"{width:.10g},{height:.10g}" for width, height in anchors)


def shape_iou(sizes: Doubles, anchors: Doubles) -> Doubles:
    """(sizes, anchors): the IoU of boxes that share a centre."""
    shared = np.minimum(sizes[:, :1], anchors[:, 0]) * np.minimum(sizes[:, 1:], anchors[:, 1])
    return shared / (sizes.prod(axis=1)[:, None] + anchors.prod(axis=1) - shared)
