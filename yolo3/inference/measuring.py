"""Runs a network over labelled images, for the commands that judge a model by its mAP."""

from collections.abc import Sequence
from pathlib import Path

from yolo3.inference.detector import YOLO
from yolo3.models.network import Network
from yolo3.structures.box_table import BoxTable

_MIN_SCORE = 0.005


def detect_for_scoring(network: Network, names: Sequence[str], paths: Sequence[Path]) -> BoxTable:
    yolo = YOLO(network, score=_MIN_SCORE, many_images=True)
    return BoxTable.from_detections(dict(zip(names, yolo.map(yolo.detect, paths), strict=True)))
