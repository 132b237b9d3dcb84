"""From what the user names to a `Network` that is ready to run."""

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypedDict, get_args

from yolo3.errors import Yolo3Error, counted
from yolo3.io.class_lists import read_class_names, standard_classes
from yolo3.io.files import MODEL_DATA, PathLike, numbered_lines, read_text
from yolo3.models.anchors import Anchors, format_anchors, parse_anchors
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.darknet.cfg import read_cfg
from yolo3.models.darknet.weights import open_weights, read_header
from yolo3.models.exported import SAVED_GRAPH, exported, read_litert, read_savedmodel
from yolo3.models.heads.head import Resize
from yolo3.models.keras.keras_file import KERAS_SUFFIXES, read_keras
from yolo3.models.keras.weights import network_of
from yolo3.models.network import Network
from yolo3.models.onnx.onnx_file import read_onnx
from yolo3.models.pretrained import OFFICIAL, fetch, recognise

log = logging.getLogger(__name__)

STARTER = MODEL_DATA / "starter.keras"
MODEL_SUFFIXES = (*KERAS_SUFFIXES, ".onnx", ".tflite")  # any other file is taken for Darknet weights
_LOCAL_DEFAULTS = (Path("model_data/yolo.keras"), Path("model_data/yolo.h5"))
_STANDARD_SETS = {80: "coco", 20: "voc"}


class KerasModel(Protocol):
    """A `keras.Model`, named without the seconds that importing Keras takes."""

    layers: list[Any]


ModelLike = PathLike | KerasModel | Network


class ModelOptions(TypedDict, total=False):
    """The keywords that override what a model records.

    Args:
        cfg: The Darknet cfg of a `.weights` file. By default the one of the same name beside it.
        classes: A file of class names, one a line.
        anchors: A file of width,height pairs, or the pairs themselves. They count input pixels, or for YOLOv2 cells.
        size: The input size, as one number or (height, width).
        resize: "letterbox" or "stretch".
        encoding: The encoding of the text files, such as "gbk". By default "utf-8".
    """

    cfg: PathLike | None
    classes: PathLike | None
    anchors: PathLike | Anchors | None
    size: int | tuple[int, int] | None
    resize: Resize | None
    encoding: str


def is_keras_model(model: object) -> bool:
    return hasattr(model, "layers") and not isinstance(model, Network)


def load_network(
    model: ModelLike | None = None,
    *,
    cfg: PathLike | None = None,
    classes: PathLike | None = None,
    anchors: PathLike | Anchors | None = None,
    size: int | tuple[int, int] | None = None,
    resize: Resize | None = None,
    encoding: str = "utf-8",
) -> Network:
    """A model by name, a `.keras`, `.h5`, `.weights` or exported file, or a Keras model. See `ModelOptions`."""
    if model is None or isinstance(model, str | os.PathLike):
        described = read_cfg(Path(cfg), encoding) if cfg else None
        name, path = _locate(model, may_fall_back=not (cfg or classes or anchors))
        network = replace(_read_file(name, path, described, encoding), name=name)
        if not exported(network) and path.suffix.lower() not in MODEL_SUFFIXES and path.with_suffix(".names").is_file():
            classes = classes or path.with_suffix(".names")
        if not (resize or network.resize_is_known):
            network = _with_resize_of_its_writer(network, path)
    elif cfg:
        raise Yolo3Error("a model in memory records its own layers, so it takes no `cfg`")
    elif isinstance(model, Network):
        network = model
    else:
        network = network_of(model)
        network = replace(network, weights=[weights.checked(network.name) for weights in network.weights])
    given, network = network, with_overrides(network, anchors, size, resize, encoding)
    _require_room_for_changes(given, network)
    return replace(network, class_names=class_names_of(network, classes, encoding))


def _read_file(name: str, path: Path, described: Network | None, encoding: str) -> Network:
    if (path / SAVED_GRAPH).is_file() or path.suffix.lower() in (".onnx", ".tflite") or path.name == SAVED_GRAPH:
        if described:
            raise Yolo3Error(f"{path}: an exported model records its own layers, so it takes no `cfg`")
        if path.exists():
            return read_exported(path)
    if not path.is_file() and name in ARCHITECTURES:
        raise Yolo3Error(
            f"{name}: has no weights to download; give a .weights file as `model`, or train with `from_scratch=True`"
        )
    if inner := next(path.glob(f"*/{SAVED_GRAPH}"), None):
        raise Yolo3Error(f"{name}: holds SavedModels in folders of their own; give one of them, such as {inner.parent}")
    if not path.is_file():
        raise Yolo3Error(f"{name}: no such model file; the named models are {', '.join(OFFICIAL)} and starter")
    if path.suffix.lower() in KERAS_SUFFIXES:
        return read_keras(path, described)
    return _read_darknet(path, described, encoding)


def read_exported(path: Path) -> Network:
    if path.is_dir() or path.name == SAVED_GRAPH:
        return read_savedmodel(path if path.is_dir() else path.parent)
    return read_onnx(path) if path.suffix.lower() == ".onnx" else read_litert(path)


def _require_room_for_changes(given: Network, changed: Network) -> None:
    """What is inside a finished graph cannot be overridden."""
    if not (graph := exported(given)) or graph.runs_on_openvino:
        return
    if (graph.recipe.decode or graph.recipe.nms) and changed.anchors != given.anchors:
        raise Yolo3Error(f"{given.name}: has its anchors inside; export it again with those `anchors`")
    if graph.recipe.resizes and (changed.size, changed.resize) != (given.size, given.resize):
        raise Yolo3Error(f"{given.name}: resizes each image itself; export it again with that `size` and `resize`")


def _locate(model: PathLike | None, may_fall_back: bool) -> tuple[str, Path]:
    """The model's name and file. Only the default may fall back to the starter."""
    name = os.fspath(model or next(filter(Path.is_file, _LOCAL_DEFAULTS), "yolov3"))
    if name not in OFFICIAL:
        return name, STARTER if name == "starter" else Path(name)
    try:
        return name, fetch(OFFICIAL[name])
    except Yolo3Error as error:
        if model or not may_fall_back:
            raise
        log.warning("Running the small starter model (VOC's 20 classes) instead of YOLOv3: %s.", error)
        return "starter", STARTER


def with_overrides(
    network: Network,
    anchors: PathLike | Anchors | None = None,
    size: int | tuple[int, int] | None = None,
    resize: Resize | None = None,
    encoding: str = "utf-8",
) -> Network:
    if size is not None:
        height, width = size if isinstance(size, Iterable) else (size, size)
        network = network.with_size((int(height), int(width)))
    if anchors:
        network = network.with_anchors(_read_anchors(anchors, network, encoding))
    if resize not in (None, *get_args(Resize)):
        raise Yolo3Error(f"resize is {resize!r}, but must be 'letterbox' or 'stretch'")
    return replace(network, resize=resize, resize_is_known=True) if resize else network


def _read_darknet(path: Path, described: Network | None, encoding: str) -> Network:
    read_header(path)  # names an HTML page and its like before a cfg is asked for
    if not described and path.with_suffix(".cfg").is_file():
        described = read_cfg(path.with_suffix(".cfg"), encoding)
    official = recognise(path)
    network = described or (official.network() if official else None)
    if network is None:
        raise Yolo3Error(f"{path}: is not one of the official files, so it needs its cfg; give `cfg`")
    weights = open_weights(path, network)
    if official:
        network = replace(official.correct(network), class_names=standard_classes("coco"))
        if described:
            log.info(
                "Recognised the official %s weights: using COCO's class names, an input of %d, and the masks they were"
                " trained with (%s).",
                official.name,
                network.size[0],
                network.masks_in_words,
            )
    return replace(network, weights=weights)


def _with_resize_of_its_writer(network: Network, path: Path) -> Network:
    """For a cfg without `letter_box`. Its own `resize` then follows from the kind of head."""
    reason = "Darknet does with this kind of head"
    if network.resize == "letterbox" and path.suffix.lower() in MODEL_SUFFIXES:
        reason = "keras-yolo3 does"
    elif network.resize == "letterbox":
        header = read_header(path)
        reason = f"by the Darknet that wrote these weights (header {header})"
        network = replace(network, resize="letterbox" if header.may_letterbox else "stretch")
    done = "letterboxed" if network.resize == "letterbox" else "stretched"
    log.info("The cfg has no letter_box, so images are %s, as %s; `resize` changes that.", done, reason)
    return replace(network, resize_is_known=True)


def require_anchors(network: Network) -> Network:
    if not network.anchors:
        raise Yolo3Error(f"{network.name}: is a YOLOv1 model, which has no anchors")
    return network


def _read_anchors(given: PathLike | Anchors, network: Network, encoding: str) -> Anchors:
    require_anchors(network)
    if isinstance(given, str | os.PathLike):
        path, text = str(given), " ".join(line for _, line in numbered_lines(read_text(Path(given), encoding)))
    else:
        path, text = "`anchors`", format_anchors(given)
    try:
        anchors = parse_anchors(re.sub(r"(?i)^anchors\s*=", "", text))
    except ValueError as error:
        raise Yolo3Error(f"{path}: needs pairs of positive numbers, like 10,13, 16,30, 33,23") from error
    if len(anchors) != len(network.anchors):
        raise Yolo3Error(f"{path}: has {counted(len(anchors), 'anchor')}, but the model has {len(network.anchors)}")
    unit = max(network.anchor_unit)
    if unit > 1 and max(map(max, anchors)) * unit > 2 * max(network.size):
        raise Yolo3Error(f"{path}: looks like pixels, but YOLOv2 counts its anchors in cells; divide them by {unit:g}")
    return anchors


def class_names_of(network: Network, path: PathLike | None, encoding: str) -> tuple[str, ...]:
    count = network.class_count
    if path:
        names = read_class_names(Path(path), encoding)
        if len(names) != count:
            raise Yolo3Error(f"{path}: has {counted(len(names), 'name')}, but the model has {counted(count, 'class')}")
        return names
    if len(network.class_names) == count:
        return network.class_names
    if data_set := _STANDARD_SETS.get(count):
        log.info("The model has %d classes, so they get %s's names; `classes` gives others.", count, data_set.upper())
        return standard_classes(data_set)
    log.info("The classes are numbered from 0 to %d; `classes` gives them names.", count - 1)
    return tuple(map(str, range(count)))
