"""Runs a network over labelled images, for the commands that judge a model by its mAP."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.evaluation.result import Evaluation
from yolo3.evaluation.scoring import score_detections
from yolo3.inference.detector import YOLO
from yolo3.models.exported import Nms
from yolo3.models.network import Network
from yolo3.structures.detections import Detections

_MIN_SCORE = 0.005


def detect_for_scoring(
    network: Network, names: Sequence[str], paths: Sequence[Path], nms: Nms | None = None
) -> dict[str, Detections]:
    settings: dict[str, Any] = {"iou": nms.iou} if nms else {}
    yolo = YOLO(network, score=_MIN_SCORE, many_images=True, **settings)
    found = yolo.detect(list(paths))
    if nms:
        floors = np.array(nms.scores)
        found = [each[each.scores >= floors[each.class_ids]][: nms.max_detections] for each in found]
    return dict(zip(names, found, strict=True))


class LabelledImages:
    def __init__(self, data: Dataset) -> None:
        self.paths = data.require_images()
        self.data = data.in_pixels("scoring")

    def evaluate(self, network: Network, nms: Nms | None = None) -> Evaluation:
        """With `nms`, the network keeps only what a file with that NMS inside would."""
        return score_detections(self.data, detect_for_scoring(network, self.data.table.images, self.paths, nms))
