"""Runs a network over labelled images, for the commands that judge a model by its mAP."""

from collections.abc import Sequence
from pathlib import Path

from yolo3.inference.detector import YOLO
from yolo3.models.network import Network
from yolo3.structures.detections import Detections

_MIN_SCORE = 0.005


def detect_for_scoring(network: Network, names: Sequence[str], paths: Sequence[Path]) -> dict[str, Detections]:
    yolo = YOLO(network, score=_MIN_SCORE, many_images=True)
    return dict(zip(names, yolo.map(yolo.detect, paths), strict=True))
