"""Runs a network over labelled images, for the commands that judge a model by its mAP."""

from typing import Any

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.evaluation.result import Evaluation
from yolo3.evaluation.scoring import score_detections
from yolo3.inference.detector import YOLO
from yolo3.models.exported import Nms
from yolo3.models.network import Network

_MIN_SCORE = 0.005


def scoring_detector(network: Network, nms: Nms | None = None, gpu_num: int = 1) -> YOLO:
    settings: dict[str, Any] = {"iou": nms.iou} if nms else {}
    return YOLO(network, score=_MIN_SCORE, many_images=True, gpu_num=gpu_num, **settings)


class LabelledImages:
    def __init__(self, data: Dataset) -> None:
        self.paths = data.require_images()
        self.data = data.in_pixels("scoring")

    def evaluate(self, network: Network, nms: Nms | None = None) -> Evaluation:
        """With `nms`, the network keeps only what a file with that NMS inside would."""
        found = scoring_detector(network, nms).detect(list(self.paths))
        if nms:
            floors = np.array(nms.scores)
            found = [each[each.scores >= floors[each.class_ids]][: nms.max_detections] for each in found]
        return score_detections(self.data, dict(zip(self.data.table.images, found, strict=True)))
