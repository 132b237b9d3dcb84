"""YOLOv1 to YOLOv7 in Keras 3: convert Darknet weights, detect objects, score the detections, and fine-tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yolo3.version import __version__ as __version__

if TYPE_CHECKING:
    from yolo3 import layers as layers
    from yolo3.commands import anchors as anchors
    from yolo3.commands import labels as labels
    from yolo3.commands.app import app as app
    from yolo3.commands.combine import combine as combine
    from yolo3.commands.compare import compare as compare
    from yolo3.commands.convert import convert as convert
    from yolo3.commands.detect import detect as detect
    from yolo3.commands.evaluate import evaluate as evaluate
    from yolo3.commands.evaluate import write_report as write_report
    from yolo3.commands.export import export as export
    from yolo3.commands.probe import probe as probe
    from yolo3.commands.prune import prune as prune
    from yolo3.commands.quantize import quantize as quantize
    from yolo3.commands.thresholds import thresholds as thresholds
    from yolo3.commands.train import train as train
    from yolo3.datasets.dataset import Dataset as Dataset
    from yolo3.datasets.loading import load_dataset as load_dataset
    from yolo3.errors import Yolo3Error as Yolo3Error
    from yolo3.evaluation.result import Evaluation as Evaluation
    from yolo3.inference.detector import YOLO as YOLO
    from yolo3.models.keras.model import load_model as load_model
    from yolo3.structures.box_table import BoxTable as BoxTable
    from yolo3.structures.detections import Detections as Detections
    from yolo3.training.batches import Batches as Batches
    from yolo3.training.callbacks import MeanAveragePrecision as MeanAveragePrecision
    from yolo3.training.loss import YoloLoss as YoloLoss
    from yolo3.visualize.drawing import draw as draw

_HOMES = {
    "YOLO": "inference.detector",
    "Detections": "structures.detections",
    "draw": "visualize.drawing",
    "load_dataset": "datasets.loading",
    "Dataset": "datasets.dataset",
    "BoxTable": "structures.box_table",
    "load_model": "models.keras.model",
    "YoloLoss": "training.loss",
    "Batches": "training.batches",
    "MeanAveragePrecision": "training.callbacks",
    "convert": "commands.convert",
    "detect": "commands.detect",
    "evaluate": "commands.evaluate",
    "Evaluation": "evaluation.result",
    "write_report": "commands.evaluate",
    "thresholds": "commands.thresholds",
    "compare": "commands.compare",
    "combine": "commands.combine",
    "train": "commands.train",
    "prune": "commands.prune",
    "quantize": "commands.quantize",
    "export": "commands.export",
    "probe": "commands.probe",
    "app": "commands.app",
    "Yolo3Error": "errors",
}
_MODULES = {"layers": "layers", "anchors": "commands.anchors", "labels": "commands.labels"}

__all__ = [*_HOMES, *_MODULES, "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that each command pays only for the libraries it needs.
    if name in _MODULES:
        return import_module(f"yolo3.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"yolo3.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'yolo3' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
