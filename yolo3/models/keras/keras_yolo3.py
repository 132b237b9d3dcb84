"""keras-yolo3's files record no anchors, masks or architecture. The kernels' shapes tell which network one holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from yolo3.errors import Yolo3Error, counted
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.heads.yolo import Yolo
from yolo3.models.layers.layer import Layer
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network
from yolo3.models.pretrained import OFFICIAL

KERAS_EPSILON = 1e-3
_THEIRS = ("yolov3", "yolov3-tiny", "yolov3-spp")


def network_of_kernels(shapes: Sequence[tuple[int, ...]], path: Path) -> Network:
    """`shapes` are (height, width, inputs, filters), in cfg order."""
    name = next((name for name in _THEIRS if len(ARCHITECTURES[name](1).weighted_layers) == len(shapes)), None)
    outputs = shapes[-1][3] if shapes else 0
    classes = OFFICIAL[name].network().anchored_heads[-1].classes_for(outputs) if name else None
    if not name or not classes:
        raise Yolo3Error(
            f"{path}: holds {counted(len(shapes), 'convolution')} with {outputs} outputs, but keras-yolo3's YOLOv3"
            " has 75 and its tiny model 13, with 3 * (5 + classes); give the model's cfg as `cfg`"
        )
    widths = iter(shape[3] for shape in shapes)
    layers: list[Layer] = []
    for layer in OFFICIAL[name].network().layers:  # keras-yolo3 always uses the masks of the official weights
        if isinstance(layer, Convolutional):
            layer = msgspec.structs.replace(layer, filters=next(widths))
        elif isinstance(layer, Yolo):
            layer = layer.with_classes(classes)
        layers.append(layer)
    network = replace(OFFICIAL[name].network(), layers=tuple(layers))
    try:
        network.check()
    except ValueError as error:
        raise Yolo3Error(
            f"{path}: its kernels do not form a {name} ({error}); give the model's cfg as `cfg`"
        ) from error
    return network
