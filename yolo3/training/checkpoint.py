"""What `--resume` needs: the weights, the optimiser and the history, in one file of plain arrays."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.io.files import atomic_path

CHECKPOINT_VERSION = 2  # a run that began at version 1 stays there, because its images were chosen another way


class Epoch(Struct):
    epoch: int  # from 1
    loss: float
    map: float
    learning_rate: float
    seconds: float


class _Header(Struct):
    version: int
    job: dict[str, Any]  # everything that must be the same to go on
    history: list[Epoch]


class Checkpoint(NamedTuple):
    job: dict[str, Any]
    history: list[Epoch]
    weights: list[NDArray[Any]]
    optimiser: list[NDArray[Any]]
    version: int = CHECKPOINT_VERSION

    def save(self, path: Path) -> None:
        header = np.frombuffer(msgspec.json.encode(_Header(self.version, self.job, self.history)), np.uint8)
        groups = {"weights": self.weights, "optimiser": self.optimiser}
        arrays: dict[str, Any] = {
            f"{group}_{i}": each for group, items in groups.items() for i, each in enumerate(items)
        }
        with atomic_path(path) as temporary:
            np.savez(temporary, header=header, **arrays)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = msgspec.json.decode(arrays["header"].tobytes(), type=_Header)
            if header.version > CHECKPOINT_VERSION:
                raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to resume it")
            weights, optimiser = (
                [arrays[name] for name in arrays if name.startswith(group)] for group in ("weights", "optimiser")
            )
            return Checkpoint(header.job, header.history, weights, optimiser, header.version)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise Yolo3Error(f"{path}: is damaged ({error}); start anew from last.keras with `model`") from error
