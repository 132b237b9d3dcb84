"""What `resume` needs: the weights, the optimiser and the history, in one file of plain arrays."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.io.files import atomic_path
from yolo3.models.keras.weights import darknet_kernel, keras_kernel
from yolo3.models.weights import BatchNorm, LayerWeights

CHECKPOINT_VERSION = 3


class Epoch(Struct):
    """One row of `history.csv`. `map` is the validation mAP."""

    epoch: int  # from 1
    loss: float
    map: float
    learning_rate: float
    seconds: float


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """Of equals, the latest."""
    return max(reversed(history), key=lambda epoch: epoch.map)


class _Header(Struct):
    version: int
    job: dict[str, Any]  # everything that must be the same to go on
    history: list[Epoch]
    first_version: int | None = None


class Checkpoint(NamedTuple):
    job: dict[str, Any]
    history: list[Epoch]
    weights: list[LayerWeights]
    optimiser: list[NDArray[Any]]
    version: int = CHECKPOINT_VERSION  # that it was read from
    first_version: int = CHECKPOINT_VERSION  # that the run began with; version 1 chose its images another way

    def save(self, path: Path) -> None:
        header = msgspec.json.encode(_Header(CHECKPOINT_VERSION, self.job, self.history, self.first_version))
        arrays: dict[str, Any] = {"header": np.frombuffer(header, np.uint8)}
        for group, items in (("weights", _as_arrays(self.weights)), ("optimiser", self.optimiser)):
            arrays |= {f"{group}_{number}": array for number, array in enumerate(items)}
        with atomic_path(path) as temporary:
            np.savez(temporary, **arrays)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = msgspec.json.decode(arrays["header"].tobytes(), type=_Header)
            if header.version > CHECKPOINT_VERSION:
                raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to resume it")
            weights = _as_weights([arrays[name] for name in arrays if name.startswith("weights")])
            optimiser = [arrays[name] for name in arrays if name.startswith("optimiser")]
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise Yolo3Error(f"{path}: is damaged ({error}); start a new run with last.keras as `model`") from error
    first_version = header.first_version or header.version
    return Checkpoint(header.job, header.history, weights, optimiser, header.version, first_version)


def _as_arrays(weights: list[LayerWeights]) -> list[NDArray[Any]]:
    """Each layer's arrays in the order of their names. A kernel has its axes in Keras's order."""
    arrays = []
    for kernel, bias, norm in weights:
        kernel = keras_kernel(kernel)
        arrays += [bias, norm.gamma, kernel, norm.mean, norm.variance] if norm else [bias, kernel]
    return arrays


def _as_weights(arrays: list[NDArray[Any]]) -> list[LayerWeights]:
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
