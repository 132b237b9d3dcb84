"""Darknet's `.cfg` files: a reader that refuses what it would get wrong, and a writer."""

import logging
from pathlib import Path
from typing import Any

import msgspec

from yolo3.errors import Yolo3Error
from yolo3.io.files import numbered_lines, read_text
from yolo3.models.darknet.section import Section
from yolo3.models.heads.head import Head
from yolo3.models.layers.layer import Layer, LayerError
from yolo3.models.network import Network
from yolo3.models.registry import SECTION_TYPES

log = logging.getLogger(__name__)

_MAX_BYTES = 4 << 20
_ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool", "conn": "connected", "avg": "avgpool"}
_TRAINING_KEYS = frozenset(
    """stopbackward onlyforward dont_update burnin_update train_only_bn learning_rate assisted_excitation clip
    grad_centr dropblock dropblock_size_rel dropblock_size_abs jitter resize random max max_delta ignore_thresh
    truth_thresh iou_thresh iou_thresh_kind iou_loss iou_normalizer obj_normalizer cls_normalizer delta_normalizer
    uc_normalizer focal_loss label_smooth_eps objectness_smooth counters_per_class show_details""".split()  # noqa: SIM905
)
# Keys that we do not implement, with the value at which each does nothing.
_NEUTRAL_VALUES = {
    **dict.fromkeys(("binary", "xnor", "flipped", "antialiasing", "new_coords", "maxpool_depth", "dontload"), "0"),
    **dict.fromkeys(("dilation", "scale", "alpha", "beta"), "1"),
    "weights_type": "none",
}


def read_cfg(path: Path, encoding: str = "utf-8") -> Network:
    """The network that a cfg describes, without class names or weights."""
    sections = _sections(path, encoding)
    if not sections or sections[0].kind != "net":
        raise Yolo3Error(f"{path}: is not a Darknet cfg, which starts with [net]")
    net, *rest = sections
    layers = tuple(map(_layer, rest))
    resize_is_known = "letter_box" in net.options
    usually_letterboxed = all(layer.usual_resize == "letterbox" for layer in layers if isinstance(layer, Head))
    network = Network(
        layers,
        size=(net.take("height", int, 416), net.take("width", int, 416)),
        resize="letterbox" if net.take("letter_box", int, int(usually_letterboxed)) else "stretch",
        channels=int(net.choice("channels", ("3", "1"), "3")),
        resize_is_known=resize_is_known,
    )
    try:
        network.check()
    except LayerError as error:
        raise rest[error.index].error(str(error)) from error
    except ValueError as error:
        raise Yolo3Error(f"{path}: {error}") from error
    if doubtful := next((section for section in rest if section.warning), None):
        log.warning("%s", doubtful.error(doubtful.warning))
    return network


def _sections(path: Path, encoding: str) -> list[Section]:
    sections: list[Section] = []
    for number, raw in numbered_lines(read_text(path, encoding, _MAX_BYTES)):
        line = "".join(raw.replace(";", "#").partition("#")[0].lower().split())
        if line.startswith("["):
            kind = line.strip("[]")
            sections.append(Section(path, _ALIASES.get(kind, kind), number, index=len(sections) - 1))
        elif "=" in line and sections:
            key, _, value = line.partition("=")
            sections[-1].options.setdefault(key, (number, value))  # Darknet reads the first of two
        elif line:
            expected = "[section] or key=value" if sections else "[net], with which a Darknet cfg starts"
            raise Yolo3Error(f"{path}:{number}: found {raw[:40]!r}, expected {expected}")
    return sections


def _layer(section: Section) -> Layer:
    if section.kind not in SECTION_TYPES:
        raise section.error(f"is not implemented; a cfg may hold {', '.join(sorted(SECTION_TYPES))}")
    layer = SECTION_TYPES[section.kind].from_cfg(section)
    _refuse_unread_keys(section, layer)
    try:
        return msgspec.convert(msgspec.to_builtins(layer), type(layer))
    except msgspec.ValidationError as error:
        raise section.error(f"has a value out of range: {error}") from error


def _refuse_unread_keys(section: Section, layer: Layer) -> None:
    stride = str(getattr(layer, "stride", None))
    neutral = {**_NEUTRAL_VALUES, **layer.neutral_values, "stride_x": stride, "stride_y": stride}
    harmless = _TRAINING_KEYS.union(layer.training_keys)
    for key, (line, text) in section.options.items():
        if key not in harmless and text.removesuffix(".0") != neutral.get(key):
            raise section.error(f"{key}={text} is not implemented, and ignoring it could change the output", line)


def format_cfg(network: Network) -> str:
    height, width = network.size
    net = {"batch": 1, "subdivisions": 1, "width": width, "height": height, "channels": network.channels}
    blocks = [_block("net", net | {"letter_box": int(network.resize == "letterbox")})]
    blocks += [_block(layer.kind(), layer.cfg_keys(index)) for index, layer in enumerate(network.layers)]
    return "\n".join(blocks)


def _block(kind: str, keys: dict[str, Any]) -> str:
    return f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items() if value is not None)
