"""`MeanAveragePrecision`: validation by mAP, as a Keras callback."""

from dataclasses import replace
from typing import Any

import numpy as np

from yolo3.datasets.class_numbers import extended, in_class_order, unknown_classes
from yolo3.datasets.dataset import Dataset
from yolo3.errors import Yolo3Error, listed
from yolo3.evaluation.curves import mean_average_precision
from yolo3.evaluation.matching import match
from yolo3.inference.detector import YOLO
from yolo3.inference.measuring import scoring_detector
from yolo3.models.keras.description import describe
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import network_of
from yolo3.models.network import Network
from yolo3.structures.box_table import BoxTable
from yolo3.training.data import Examples, as_examples
from yolo3.training.devices import undistributed


class MeanAveragePrecision(keras.callbacks.Callback):  # type: ignore[misc]
    """After each epoch, logs the VOC all-point mAP (0 to 1) that `detect` and `evaluate` would give.

    List it before the callbacks that read the figure, and give those `monitor="val_map", mode="max"`.

    Args:
        data: From `load_dataset`, such as `data["val"]`. Its classes are paired with the model's by name.
        iou: The overlap that a TP needs.
        name: The figure's name in the logs.
    """

    def __init__(self, data: Dataset | Examples, *, iou: float = 0.5, name: str = "val_map") -> None:
        super().__init__()
        if not 0 < iou <= 1:
            raise Yolo3Error(f"`iou` is {iou:g}, but must be above 0 and at most 1")
        self.iou, self.name = iou, name
        self._examples = as_examples(data)
        self._yolo: YOLO | None = None
        if self._examples.table.ignored.all():
            raise Yolo3Error("the validation images have no object to find, so there is no mAP to give")

    def on_train_begin(self, logs: Any = None) -> None:
        self._yolo, table = None, self._examples.table  # an interrupted `fit` may have left another model's
        unknown = unknown_classes(table, describe(self.model).class_names)
        if len(unknown) == len(np.unique(table.class_ids)):
            raise Yolo3Error(f"the model has none of the validation classes ({listed(unknown)})")

    def on_train_end(self, logs: Any = None) -> None:
        self._yolo = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        network = network_of(self.model)
        logs[self.name] = undistributed(lambda: self._score(network))

    def _score(self, network: Network) -> float:
        if not all(weights.is_finite() for weights in network.weights):
            return 0.0
        if self._yolo:  # on a GPU, a new engine would compile its graphs again
            self._yolo.take_weights(network)
        self._yolo = self._yolo or scoring_detector(network)
        return map_of(self._yolo, self._examples, self.iou)


def map_of(yolo: YOLO, examples: Examples, iou: float = 0.5) -> float:
    table = examples.table
    classes = extended(yolo.class_names, table.class_names)
    found = BoxTable.from_detections(dict(zip(table.images, yolo.detect(examples.paths), strict=True)))
    truth, found = in_class_order(table, classes), replace(found, class_names=classes)
    return mean_average_precision(match(truth, found, "voc", np.full(len(classes), iou)))
