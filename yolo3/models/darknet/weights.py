"""Darknet's `.weights` files: a short header, then every convolution's floats in cfg order."""

import struct
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from math import prod
from pathlib import Path

import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.heads import Yolo
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import DARKNET_EPSILON, Network
from yolo3.models.weights import BatchNorm, LayerWeights, StoredWeights

_SHORT_HEADER, _LONG_HEADER = 16, 20
_HTML_STARTS = (b"<!doctype", b"<html", b"<?xml", b"<head")
_OTHER_FILES = {
    _HTML_STARTS: "is an HTML page, not weights; download it again from another address",
    (b"version https://git-lfs",): "is a Git LFS pointer, not weights; run `git lfs pull` in its repository",
    (b"pk\x03\x04", b"\x1f\x8b"): "is an archive, a Keras model or a PyTorch model, not Darknet weights",
    (b"\x89hdf",): "is a Keras .h5 model, not Darknet weights; give it the suffix .h5",
}


def open_weights(path: Path, network: Network) -> StoredWeights:
    """The file's weights for `network`. A file that does not fit is named for what it is."""
    size, needed = path.stat().st_size, network.parameter_count
    header = header_size(path)
    if size == _SHORT_HEADER + 4 * needed and any(_start(path)[_SHORT_HEADER:_LONG_HEADER]):
        header = _SHORT_HEADER  # a 32-bit build's: those four bytes are a weight, not the top half of a counter
    if size != header + 4 * needed:
        raise Yolo3Error(f"{path}: {_misfit(size, header, network)}")
    return StoredWeights(path.absolute(), partial(_read, path.absolute(), header, network))


def open_backbone(path: Path, network: Network) -> list[LayerWeights] | None:
    """The weights of the network's first convolutions, if the file holds just those."""
    header = header_size(path)
    sizes = [header + 4 * total for total in accumulate(network.float_counts)][:-1]
    if path.stat().st_size not in sizes:
        return None
    return list(islice(_read(path, header, network), sizes.index(path.stat().st_size) + 1))


def header_size(path: Path) -> int:
    start = _start(path)
    for signatures, reason in _OTHER_FILES.items():
        if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(signatures):
            raise Yolo3Error(f"{path}: {reason}")
    if len(start) < _LONG_HEADER:
        raise Yolo3Error(f"{path}: has only {counted(len(start), 'byte')}: a cut download; fetch it again")
    major, minor = struct.unpack_from("<ii", start)
    if not (0 <= major < 1000 and 0 <= minor < 1000):
        raise Yolo3Error(f"{path}: does not start with a Darknet weights header; is it the right file?")
    return _LONG_HEADER if 10 * major + minor >= 2 else _SHORT_HEADER


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _fitting_classes(floats: float, network: Network) -> int | None:
    """The class count at which `network` would have this many floats."""
    counts = iter(network.float_counts)
    per_class = per_filter = 0
    for layer in network.layers:
        if isinstance(layer, Convolutional):
            per_filter = next(counts) // layer.filters
        elif isinstance(layer, Yolo):
            per_class += per_filter * layer.anchor_count
    classes = network.class_count + (floats - network.parameter_count) / max(per_class, 1)
    return int(classes) if classes >= 1 and classes.is_integer() else None


def _misfit(size: int, header: int, network: Network) -> str:
    floats = (size - header) / 4
    totals = list(accumulate(network.float_counts))
    if classes := _fitting_classes(floats, network):
        filters = network.heads[0].with_classes(classes).channels
        return (
            f"this size fits {counted(classes, 'class')}, not {network.class_count}; use the cfg that it was trained"
            f" with (classes={classes}, and filters={filters} before each [yolo])"
        )
    if floats in totals:
        return (
            f"holds only the first {totals.index(int(floats)) + 1} of {len(totals)} convolutions: a backbone only, made"
            " to start training; detection needs the full weights"
        )
    for name, build in ARCHITECTURES.items():
        if classes := _fitting_classes(floats, build(80)):
            return f"this size fits {name} with {counted(classes, 'class')}, not this cfg; use that model's cfg"
    needed = header + 4 * totals[-1]
    if size < needed:
        return f"has {size:,} of the {needed:,} bytes that the cfg needs: a cut download, or another network's weights"
    return f"has {size:,} bytes where the cfg needs {needed:,}; use the cfg that it was trained with"


def _read(path: Path, header: int, network: Network) -> Iterator[LayerWeights]:
    with path.open("rb") as file:
        file.seek(header)
        for layer, inputs in network.convolutions:
            arrays = [np.fromfile(file, "<f4", prod(shape)).reshape(shape) for shape in layer.weight_shapes(inputs)]
            bias, *norm, kernel = arrays
            yield LayerWeights(kernel, bias, BatchNorm(*norm) if norm else None).checked(path)


def encode_weights(network: Network) -> bytes:
    """Darknet's epsilon is fixed, so the difference to the network's goes into the variances."""
    parts = [struct.pack("<iiiq", 0, 2, 0, 0)]
    for kernel, bias, norm in network.weights:
        if norm and network.epsilon != DARKNET_EPSILON:
            norm = norm._replace(variance=norm.variance + np.float32(network.epsilon - DARKNET_EPSILON))
        parts += [values.astype("<f4").tobytes() for values in (bias, *(norm or ()), kernel)]
    return b"".join(parts)
