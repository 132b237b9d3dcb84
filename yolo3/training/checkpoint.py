"""What `resume` needs: the weights, the optimiser and the history, in one file of plain arrays."""

from collections.abc import Sequence
from math import sqrt
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.models.weights import LayerWeights
from yolo3.training.array_files import as_arrays, as_weights, reading_arrays, write_arrays

CHECKPOINT_VERSION = 4
_NOISE_OF_ONE_IMAGE = 0.15  # of the mAP from epoch to epoch; it falls with the root of the validation images


class Epoch(Struct):
    """One row of `history.csv`. `map` is the validation mAP, and `best` whether this epoch became `best.keras`."""

    epoch: int  # from 1
    loss: float
    map: float
    learning_rate: float
    seconds: float
    best: bool = False


def is_new_best(score: float, history: Sequence[Epoch], validation_images: int) -> bool:
    """A model that has trained longer is the better bet, unless an earlier one led by more than chance."""
    return all(score >= earlier.map - _NOISE_OF_ONE_IMAGE / sqrt(validation_images) for earlier in history)


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    return next(epoch for epoch in reversed(history) if epoch.best)


class _Header(Struct):
    version: int
    job: dict[str, Any]  # everything that must be the same to go on
    history: list[Epoch]
    first_version: int | None = None


class Checkpoint(NamedTuple):
    job: dict[str, Any]
    history: list[Epoch]
    weights: list[LayerWeights]
    average: list[LayerWeights]
    optimiser: list[NDArray[Any]]
    version: int = CHECKPOINT_VERSION  # that it was read from
    first_version: int = CHECKPOINT_VERSION  # that the run began with; version 1 chose its images another way

    def save(self, path: Path) -> None:
        header = _Header(CHECKPOINT_VERSION, self.job, self.history, self.first_version)
        weights, average = as_arrays(self.weights), as_arrays(self.average)
        write_arrays(path, header, weights=weights, average=average, optimiser=self.optimiser)


def read_checkpoint(path: Path) -> Checkpoint:
    with reading_arrays(path, CHECKPOINT_VERSION, "start a new run with last.keras as `model`") as stored:
        header = stored.header(_Header)
        weights, average = as_weights(stored.group("weights")), as_weights(stored.group("average"))
        optimiser = stored.group("optimiser")
    if header.version < 4:  # it kept no average, and the highest mAP was the best
        average = weights
        for count, epoch in enumerate(header.history):
            epoch.best = all(epoch.map >= earlier.map for earlier in header.history[:count])
    first_version = header.first_version or header.version
    return Checkpoint(header.job, header.history, weights, average, optimiser, header.version, first_version)


def require_same_job(output: Path, job: dict[str, Any], saved: dict[str, Any]) -> None:
    if changed := [name for name in job if job[name] != saved.get(name)]:
        words = " and ".join(changed).replace("model", "model, anchors, size or resize")
        raise Yolo3Error(f"{output}: was started with other {words}; resume it with the same options")
