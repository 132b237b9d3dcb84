"""A JSON header and named lists of plain arrays in one `.npz` file, which is how a run is kept for `resume`."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.io.files import atomic_path
from yolo3.models.keras.weights import darknet_kernel, keras_kernel
from yolo3.models.weights import BatchNorm, LayerWeights


class _Versioned(msgspec.Struct):
    version: int


class StoredArrays(NamedTuple):
    arrays: Mapping[str, NDArray[Any]]

    def header[T](self, kind: type[T]) -> T:
        return msgspec.json.decode(self.arrays["header"].tobytes(), type=kind)

    def group(self, group: str) -> list[NDArray[Any]]:
        return [self.arrays[name] for name in self.arrays if name.startswith(group)]


def write_arrays(path: Path, header: msgspec.Struct, **groups: Sequence[NDArray[Any]]) -> None:
    arrays: dict[str, Any] = {"header": np.frombuffer(msgspec.json.encode(header), np.uint8)}
    for group, items in groups.items():
        arrays |= {f"{group}_{number}": array for number, array in enumerate(items)}
    with atomic_path(path) as temporary:
        np.savez(temporary, **arrays)


@contextmanager
def reading_arrays(path: Path, newest_version: int, remedy: str) -> Iterator[StoredArrays]:
    """Whatever cannot be made sense of in the block is reported as damage, with the `remedy`."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            if StoredArrays(arrays).header(_Versioned).version > newest_version:
                raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to resume it")
            yield StoredArrays(arrays)
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise Yolo3Error(f"{path}: is damaged ({error}); {remedy}") from error


def as_arrays(weights: Iterable[LayerWeights]) -> list[NDArray[Any]]:
    """Each layer's arrays in the order of their names. A kernel has its axes in Keras's order."""
    arrays = []
    for kernel, bias, norm in weights:
        kernel = keras_kernel(kernel)
        arrays += [bias, norm.gamma, kernel, norm.mean, norm.variance] if norm else [bias, kernel]
    return arrays


def as_weights(arrays: list[NDArray[Any]]) -> list[LayerWeights]:
    weights = []
    while arrays:
        norm = None
        if arrays[1].ndim > 1:
            bias, kernel, *arrays = arrays
        else:
            bias, gamma, kernel, mean, variance, *arrays = arrays
            norm = BatchNorm(gamma, mean, variance)
        weights.append(LayerWeights(darknet_kernel(kernel), bias, norm))
    return weights
