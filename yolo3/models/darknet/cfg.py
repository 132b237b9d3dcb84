"""Darknet's `.cfg` files: a reader that refuses what it would get wrong, and a writer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec

from yolo3.errors import Yolo3Error
from yolo3.io.files import numbered_lines, read_text
from yolo3.models.layers import (
    Activation,
    Convolutional,
    Dropout,
    Layer,
    LayerError,
    MaxPool,
    Route,
    Shortcut,
    Upsample,
    Yolo,
)
from yolo3.models.network import Network

T = TypeVar("T")

_MAX_BYTES = 4 << 20
_ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool"}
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


@dataclass
class _Section:
    """The keys are taken out as they are read, so what remains was not understood."""

    path: Path
    kind: str
    line: int
    options: dict[str, tuple[int, str]] = field(default_factory=dict)

    def error(self, reason: str, line: int | None = None) -> Yolo3Error:
        return Yolo3Error(f"{self.path}:{line or self.line}: [{self.kind}] {reason}")

    def take(self, key: str, parse: Callable[[str], T], default: T | None = None) -> T:
        if key not in self.options:
            if default is None:
                raise self.error(f"needs a value for {key}")
            return default
        line, text = self.options.pop(key)
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(f"{key}={text} is not a valid value", line) from error

    def choice(self, key: str, choices: tuple[str, ...], default: str) -> Any:
        line, text = self.options.pop(key, (self.line, default))
        if text not in choices:
            raise self.error(f"{key}={text} is not implemented; use one of {', '.join(choices)}", line)
        return text

    def refuse_the_rest(self, stride: int | None) -> None:
        neutral = _NEUTRAL_VALUES | {"stride_x": str(stride), "stride_y": str(stride)}
        for key, (line, text) in self.options.items():
            if key not in _TRAINING_KEYS and text.removesuffix(".0") != neutral.get(key):
                raise self.error(f"{key}={text} is not implemented, and ignoring it could change the output", line)


def read_cfg(path: Path, encoding: str = "utf-8") -> Network:
    """The network that a cfg describes, without class names or weights."""
    sections = _sections(path, encoding)
    if not sections or sections[0].kind != "net":
        raise Yolo3Error(f"{path}: is not a Darknet cfg, which starts with [net]")
    net, *rest = sections
    network = Network(
        tuple(_layer(section, index) for index, section in enumerate(rest)),
        size=(net.take("height", int, 416), net.take("width", int, 416)),
        resize="letterbox" if net.take("letter_box", int, 1) else "stretch",
        channels=int(net.choice("channels", ("3", "1"), "3")),
    )
    try:
        network.check()
    except LayerError as error:
        raise rest[error.index].error(str(error)) from error
    except ValueError as error:
        raise Yolo3Error(f"{path}: {error}") from error
    return network


def _sections(path: Path, encoding: str) -> list[_Section]:
    sections: list[_Section] = []
    for number, raw in numbered_lines(read_text(path, encoding, _MAX_BYTES)):
        line = "".join(raw.replace(";", "#").partition("#")[0].lower().split())
        if line.startswith("["):
            kind = line.strip("[]")
            sections.append(_Section(path, _ALIASES.get(kind, kind), number))
        elif "=" in line and sections:
            key, _, value = line.partition("=")
            sections[-1].options.setdefault(key, (number, value))  # Darknet reads the first of two
        elif line:
            expected = "[section] or key=value" if sections else "[net], with which a Darknet cfg starts"
            raise Yolo3Error(f"{path}:{number}: found {raw[:40]!r}, expected {expected}")
    return sections


def _layer(section: _Section, index: int) -> Layer:
    def absolute(text: str) -> int:
        return int(text) + index if int(text) < 0 else int(text)

    take = section.take
    layer: Layer
    match section.kind:
        case "convolutional":
            size, padding = take("size", int, 1), take("padding", int, 0)
            layer = Convolutional(
                take("filters", int, 1),
                size,
                take("stride", int, 1),
                size // 2 if take("pad", int, 0) else padding,
                take("groups", int, 1),
                bool(take("batch_normalize", int, 0)),
                section.choice("activation", get_args(Activation), "logistic"),
            )
        case "shortcut":
            layer = Shortcut(take("from", absolute), section.choice("activation", get_args(Activation), "linear"))
        case "route":
            layer = Route(take("layers", _each(absolute)), take("groups", int, 1), take("group_id", int, 0))
        case "maxpool":
            stride = take("stride", int, 1)
            size = take("size", int, stride)
            layer = MaxPool(size, stride, take("padding", int, size - 1))
        case "upsample":
            layer = Upsample(take("stride", int, 2))
        case "dropout":
            layer = Dropout(take("probability", float, 0.2))
        case "yolo":
            anchors = take("anchors", parse_anchors)
            layer = Yolo(
                take("classes", int, 20),
                anchors,
                take("mask", _each(int), tuple(range(min(take("num", int, len(anchors)), len(anchors) + 1)))),
                take("scale_x_y", float, 1.0),
                section.choice("nms_kind", ("default", "greedynms", "diounms"), "default"),
                take("beta_nms", float, 0.6),
            )
        case _:
            raise section.error(
                "is not implemented; a cfg may hold convolutional, shortcut, route, maxpool, upsample, dropout and yolo"
            )
    section.refuse_the_rest(getattr(layer, "stride", None))
    try:
        return msgspec.convert(msgspec.to_builtins(layer), type(layer))
    except msgspec.ValidationError as error:
        raise section.error(f"has a value out of range: {error}") from error


def _each(parse: Callable[[str], int]) -> Callable[[str], tuple[int, ...]]:
    return lambda text: tuple(parse(part) for part in text.split(",") if part)


def parse_anchors(text: str) -> tuple[tuple[float, float], ...]:
    """Width and height pairs, separated by commas or white space. Raises ValueError."""
    numbers = [float(part) for part in text.replace(",", " ").split()]
    if not numbers or not all(0 < number < float("inf") for number in numbers):
        raise ValueError("anchors are positive numbers")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def format_anchors(anchors: tuple[tuple[float, float], ...]) -> str:
    return ", ".join(f"{width:.10g},{height:.10g}" for width, height in anchors)


def format_cfg(network: Network) -> str:
    height, width = network.size
    net = {"batch": 1, "subdivisions": 1, "width": width, "height": height, "channels": network.channels}
    blocks = [_block("net", net | {"letter_box": int(network.resize == "letterbox")})]
    blocks += [_block(type(layer).__name__.lower(), _keys(layer, index)) for index, layer in enumerate(network.layers)]
    return "\n".join(blocks)


def _block(kind: str, keys: dict[str, Any]) -> str:
    return f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items() if value is not None)


def _keys(layer: Layer, index: int) -> dict[str, Any]:
    """A layer's keys. None marks one that is at Darknet's default."""
    match layer:
        case Convolutional():
            return {
                "batch_normalize": 1 if layer.batch_normalize else None,
                "filters": layer.filters,
                "size": layer.size,
                "stride": layer.stride,
                **({"pad": 1} if layer.padding == layer.size // 2 else {"padding": layer.padding}),
                "groups": layer.groups if layer.groups > 1 else None,
                "activation": layer.activation,
            }
        case Shortcut():
            return {"from": layer.source - index, "activation": layer.activation}
        case Route():
            groups = {"groups": layer.groups, "group_id": layer.group_id} if layer.groups > 1 else {}
            return {"layers": ",".join(str(source - index) for source in layer.sources), **groups}
        case MaxPool():
            padding = None if layer.padding == layer.size - 1 else layer.padding
            return {"size": layer.size, "stride": layer.stride, "padding": padding}
        case Yolo():
            nms = {} if layer.nms_kind == "default" else {"nms_kind": layer.nms_kind, "beta_nms": layer.beta_nms}
            return {
                "mask": ",".join(map(str, layer.mask)),
                "anchors": format_anchors(layer.anchors),
                "classes": layer.classes,
                "num": len(layer.anchors),
                "scale_x_y": None if layer.scale_x_y == 1 else layer.scale_x_y,
                **nms,
            }
    return msgspec.structs.asdict(layer)
