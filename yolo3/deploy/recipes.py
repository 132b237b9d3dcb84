"""From the options of `export` and `quantize` to a format and a `Recipe`."""

from pathlib import Path
from typing import Literal, NamedTuple, get_args

from msgspec import structs

from yolo3.errors import Yolo3Error, listed
from yolo3.inference.detector import YOLO
from yolo3.io.thresholds_file import ThresholdsLike, as_thresholds
from yolo3.models.exported import Nms, Recipe
from yolo3.models.network import Network

Format = Literal["darknet", "keras", "onnx", "litert", "savedmodel"]
Precision = Literal["float32", "float16", "int8"]

_SUFFIXES: dict[str, Format] = {
    ".weights": "darknet",
    ".keras": "keras",
    ".h5": "keras",
    ".onnx": "onnx",
    ".tflite": "litert",
}
_MOST_DETECTIONS = 10_000


class GraphOptions(NamedTuple):
    decode: bool = False
    nms: bool = False
    score: float = 0.3
    iou: float = 0.45
    max_detections: int = 300
    thresholds: ThresholdsLike | None = None
    fixed_size: bool = False


def format_of(path: Path, to: Format | None = None) -> Format:
    """A file is later known by its suffix, so the two must agree."""
    by_suffix = _SUFFIXES.get(path.suffix.lower())
    if to not in (None, *get_args(Format)):
        raise Yolo3Error(f"`to` is {to!r}, but must be one of {', '.join(get_args(Format))}")
    if to == "savedmodel" and by_suffix:
        raise Yolo3Error(f"{path}: a SavedModel is a folder, so its name must not end in {path.suffix}")
    if to == "savedmodel":
        return to
    if not by_suffix or to not in (None, by_suffix):
        suffixes = " or ".join(suffix for suffix, each in _SUFFIXES.items() if to in (None, each))
        or_a_folder = "" if to else "; for a folder, give `to='savedmodel'`"
        raise Yolo3Error(f"{path}: the name must end in {suffixes}{or_a_folder}")
    return by_suffix


def make_recipe(network: Network, to: Format, options: GraphOptions, precision: Precision = "float32") -> Recipe:
    given = [name for name, value in options._asdict().items() if value != GraphOptions._field_defaults[name]]
    if given and to in ("darknet", "keras"):
        raise Yolo3Error(f"`{given[0]}` goes with an .onnx, .tflite or SavedModel output")
    if options.decode and options.nms:
        raise Yolo3Error("give either `decode=True` or `nms=True`, which decodes too")
    if not options.nms and (unused := [f"`{name}`" for name in given if name not in ("decode", "fixed_size")]):
        raise Yolo3Error(f"{listed(unused)} would have no effect without `nms=True`")
    if precision == "float16" and to != "litert":
        raise Yolo3Error("`precision='float16'` goes with a .tflite output")
    return Recipe(
        decode=bool(options.decode),
        nms=_nms(network, options) if options.nms else None,
        precision=precision,
        fixed_size=bool(options.fixed_size) or to == "litert",
    )


def _nms(network: Network, options: GraphOptions) -> Nms:
    if options.max_detections > _MOST_DETECTIONS:
        raise Yolo3Error(f"`max_detections` is {options.max_detections}, and the limit is {_MOST_DETECTIONS:,}")
    settings = {name: getattr(options, name) for name in ("score", "iou", "max_detections")}
    if thresholds := as_thresholds(options.thresholds):  # the engine that they were picked on is not the file's anyway
        settings["thresholds"] = structs.replace(thresholds, detector=None)
    yolo = YOLO(network, gpu_num=0, **settings)  # it checks them, and that the thresholds are for these weights
    return Nms(tuple(yolo.class_scores.tolist()), yolo.iou, yolo.max_detections)
