"""YOLOv3 in Keras 3: convert Darknet weights, detect objects, score the detections."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yolo3.version import __version__

__all__ = [
    "YOLO",
    "BoxTable",
    "Dataset",
    "Detections",
    "Evaluation",
    "Yolo3Error",
    "__version__",
    "evaluate",
    "load_dataset",
]

if TYPE_CHECKING:
    from yolo3.datasets.dataset import Dataset
    from yolo3.datasets.loading import load_dataset
    from yolo3.errors import Yolo3Error
    from yolo3.evaluation.result import Evaluation
    from yolo3.evaluation.scoring import evaluate
    from yolo3.inference.detector import YOLO
    from yolo3.structures.box_table import BoxTable
    from yolo3.structures.detections import Detections

_HOMES = {
    "YOLO": "inference.detector",
    "BoxTable": "structures.box_table",
    "Detections": "structures.detections",
    "Dataset": "datasets.dataset",
    "load_dataset": "datasets.loading",
    "Evaluation": "evaluation.result",
    "Yolo3Error": "errors",
    "evaluate": "evaluation.scoring",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that each command pays only for the libraries it needs.
    if name not in _HOMES:
        raise AttributeError(f"module 'yolo3' has no attribute {name!r}")
    return getattr(import_module(f"yolo3.{_HOMES[name]}"), name)
