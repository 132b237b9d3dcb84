"""Runs a network over labelled images, for the commands that judge a model by its mAP."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yolo3.datasets.dataset import Dataset
from yolo3.evaluation.result import Evaluation
from yolo3.evaluation.scoring import score_detections
from yolo3.inference.detector import YOLO
from yolo3.io.thresholds_file import Thresholds
from yolo3.models.exported import Nms
from yolo3.models.network import Network
from yolo3.structures.detections import Detections

_MIN_SCORE = 0.005


def detect_for_scoring(
    network: Network, names: Sequence[str], paths: Sequence[Path], nms: Nms | None = None
) -> dict[str, Detections]:
    settings: dict[str, Any] = {}
    if nms:
        scores = dict(zip(network.class_names, (max(score, _MIN_SCORE) for score in nms.scores), strict=True))
        settings = {
            "iou": nms.iou,
            "max_detections": nms.max_detections,
            "thresholds": Thresholds(default=1, classes=scores),
        }
    yolo = YOLO(network, score=_MIN_SCORE, many_images=True, **settings)
    return dict(zip(names, yolo.detect(list(paths)), strict=True))


class LabelledImages:
    def __init__(self, data: Dataset) -> None:
        self.paths = data.require_images()
        self.data = data.in_pixels("scoring")

    def evaluate(self, network: Network, nms: Nms | None = None) -> Evaluation:
        """With `nms`, the network keeps only what a file with that NMS inside would."""
        return score_detections(self.data, detect_for_scoring(network, self.data.table.images, self.paths, nms))
