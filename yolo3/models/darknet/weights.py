"""Darknet's `.weights` files: a short header, then every layer's floats in cfg order."""

import struct
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.layers.layer import LayerError
from yolo3.models.layers.weighted import Connected
from yolo3.models.network import DARKNET_EPSILON, Network
from yolo3.models.weights import LayerWeights, StoredWeights

_SHORT_HEADER, _LONG_HEADER = 16, 20
_FLOAT_ONE = 0x3F800000  # the bits of 1.0; the oldest files start with two smaller floats
_HTML_STARTS = (b"<!doctype", b"<html", b"<?xml", b"<head")
_OTHER_FILES = {
    _HTML_STARTS: "is an HTML page, not weights; download it again from another address",
    (b"version https://git-lfs",): "is a Git LFS pointer, not weights; run `git lfs pull` in its repository",
    (b"pk\x03\x04", b"\x1f\x8b"): "is an archive, a Keras model or a PyTorch model, not Darknet weights",
    (b"\x89hdf",): "is a Keras .h5 model, not Darknet weights; give it the suffix .h5",
}


class Header(NamedTuple):
    version: tuple[int, int, int]
    size: int

    @property
    def is_from_2015(self) -> bool:
        """Then it held a learning rate, a momentum and a decay in place of a version."""
        return max(self.version[:2]) > 1000

    @property
    def may_letterbox(self) -> bool:
        """Only pjreddie's Darknet letterboxes unasked. It writes 0.2.0, and wrote lower versions before it did so."""
        return self.version == (0, 2, 0)

    def __str__(self) -> str:
        return "from 2015" if self.is_from_2015 else ".".join(map(str, self.version))


def open_weights(path: Path, network: Network) -> StoredWeights:
    """The file's weights for `network`. A file that does not fit is named for what it is."""
    size, needed = path.stat().st_size, network.parameter_count
    header = read_header(path)
    if size == _SHORT_HEADER + 4 * needed and any(_start(path)[_SHORT_HEADER:_LONG_HEADER]):
        # A 32-bit build's: those four bytes are a weight, not the top half of a counter.
        header = header._replace(size=_SHORT_HEADER)
    if size != header.size + 4 * needed:
        raise Yolo3Error(f"{path}: {_misfit(size, header.size, network)}")
    return StoredWeights(path.absolute(), partial(_read, path.absolute(), header, network))


def open_backbone(path: Path, network: Network) -> list[LayerWeights] | None:
    """The weights of the network's first layers, if the file holds just those."""
    header = read_header(path)
    sizes = [header.size + 4 * total for total in accumulate(network.float_counts)][:-1]
    if path.stat().st_size not in sizes:
        return None
    return list(islice(_read(path, header, network), sizes.index(path.stat().st_size) + 1))


def read_header(path: Path) -> Header:
    start = _start(path)
    for signatures, reason in _OTHER_FILES.items():
        if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(signatures):
            raise Yolo3Error(f"{path}: {reason}")
    if len(start) < _LONG_HEADER:
        raise Yolo3Error(f"{path}: has only {counted(len(start), 'byte')}: a cut download; fetch it again")
    major, minor, revision = struct.unpack_from("<iii", start)
    if not (0 <= major <= _FLOAT_ONE and 0 <= minor <= _FLOAT_ONE):
        raise Yolo3Error(f"{path}: does not start with a Darknet weights header; is it the right file?")
    is_long = 10 * major + minor >= 2 and max(major, minor) < 1000
    return Header((major, minor, revision), _LONG_HEADER if is_long else _SHORT_HEADER)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _fitting_classes(floats: float, network: Network) -> int | None:
    """The class count at which `network` would have this many floats."""
    try:
        one, two = (network.with_classes(classes).parameter_count for classes in (1, 2))
    except LayerError:
        return None
    classes = 1 + (floats - one) / (two - one)
    return int(classes) if classes >= 1 and classes.is_integer() else None


def _misfit(size: int, header: int, network: Network) -> str:
    floats = (size - header) / 4
    totals = list(accumulate(network.float_counts))
    if classes := _fitting_classes(floats, network):
        head = network.heads[0].with_classes(classes)
        key = "output" if isinstance(network.layers[network.output_indices[0]], Connected) else "filters"
        return (
            f"this size fits {counted(classes, 'class')}, not {network.class_count}; use the cfg that it was trained"
            f" with (classes={classes}, and {key}={head.input_channels} before each [{head.kind()}])"
        )
    if floats in totals:
        return (
            f"holds only the first {totals.index(int(floats)) + 1} of {len(totals)} {network.weighted_noun}: a backbone"
            " only, made to start training; detection needs the full weights"
        )
    for name, build in ARCHITECTURES.items():
        if classes := _fitting_classes(floats, build()):
            return f"this size fits {name} with {counted(classes, 'class')}, not this cfg; use that model's cfg"
    needed = header + 4 * totals[-1]
    if size < needed:
        return f"has {size:,} of the {needed:,} bytes that the cfg needs: a cut download, or another network's weights"
    return f"has {size:,} bytes where the cfg needs {needed:,}; use the cfg that it was trained with"


def _read(path: Path, header: Header, network: Network) -> Iterator[LayerWeights]:
    with path.open("rb") as file:
        file.seek(header.size)
        for place in network.weighted_layers:
            arrays = {
                name: np.fromfile(file, "<f4", prod(shape)).reshape(shape) for name, shape in place.shapes.items()
            }
            if header.is_from_2015 and isinstance(place.layer, Connected):
                arrays["kernel"] = arrays["kernel"].reshape(-1, place.layer.output).T
            yield LayerWeights.by_name(**arrays).checked(path)


def encode_weights(network: Network) -> bytes:
    """Darknet's epsilon is fixed, so the difference to the network's goes into the variances."""
    # With the forks' header, a stretched model stays stretched beside a cfg that has no letter_box.
    revision = 5 if network.resize == "stretch" != network.heads[0].usual_resize else 0
    parts = [struct.pack("<iiiq", 0, 2, revision, 0)]
    for place, weights in zip(network.weighted_layers, network.weights, strict=True):
        arrays = weights.named()
        if weights.norm and network.epsilon != DARKNET_EPSILON:
            arrays["variance"] = weights.norm.variance + np.float32(network.epsilon - DARKNET_EPSILON)
        parts += [np.asarray(arrays[name], "<f4").tobytes() for name in place.shapes]
    return b"".join(parts)
