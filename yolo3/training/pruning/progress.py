"""How far a pruning run has come, and the files that it leaves. One of them holds all that `resume` needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, structs

from yolo3.errors import Yolo3Error
from yolo3.io.replacing import require_replaceable
from yolo3.models.keras.keras_file import read_keras, save_keras
from yolo3.models.metadata import decode_metadata, encode_metadata
from yolo3.models.network import Network
from yolo3.training.array_files import as_arrays, as_weights, reading_arrays, write_arrays
from yolo3.training.checkpoint import require_same_job
from yolo3.training.output import BEST, write_rows, write_split_lists
from yolo3.training.pruning.cutting import Statistics, mixing_layers

PROGRESS_VERSION = 1
_CHECKPOINT, _ROUNDS = "pruning.npz", "rounds.csv"
PRUNING_FILES = (_CHECKPOINT, BEST, _ROUNDS)


class Figures(Struct, frozen=True):
    """What a model costs and how well it does.

    Attributes:
        seconds: The network's time for one image on this CPU.
        flops: For one image at the full input size.
        parameters: How many numbers it holds; each takes four bytes.
        map: The VOC all-point mAP on the validation images, from 0 to 1.
    """

    seconds: float
    flops: int
    parameters: int
    map: float

    def __str__(self) -> str:
        return f"{1000 * self.seconds:.2f} ms, {self.flops / 1e9:.3f} GFLOPs, validation mAP {100 * self.map:.2f}"


class Round(Struct, frozen=True):
    figures: Figures
    kept: bool
    weights_id: str


class Candidate(NamedTuple):
    network: Network
    statistics: Mapping[int, Statistics]


class _Header(Struct):
    version: int
    job: dict[str, Any]
    rounds: list[Round]
    steps_done: int
    finished: bool
    model: str


@dataclass
class Progress:
    job: dict[str, Any]  # everything that must be the same to go on
    rounds: list[Round]  # the first is the original
    best: Candidate  # of the last round that was kept
    steps_done: int = 0
    finished: bool = False

    @property
    def original(self) -> Figures:
        return self.rounds[0].figures

    @property
    def figures(self) -> Figures:
        """Those of `best`."""
        return next(each.figures for each in reversed(self.rounds) if each.kept)

    @property
    def speedup(self) -> float:
        return self.original.seconds / self.figures.seconds

    def save(self, output: Path) -> None:
        network, statistics = self.best
        model = encode_metadata(network)
        header = _Header(PROGRESS_VERSION, self.job, self.rounds, self.steps_done, self.finished, model)
        arrays = [array for each in statistics.values() for array in each]
        write_arrays(output / _CHECKPOINT, header, weights=as_arrays(network.weights), statistics=arrays)

    def publish(self, output: Path, lists: Mapping[str, bytes]) -> None:
        save_keras(self.best.network, output / BEST)
        write_split_lists(output, lists)
        rows = [(number, *structs.astuple(each.figures), each.kept) for number, each in enumerate(self.rounds)]
        write_rows(output / _ROUNDS, [("round", *Figures.__struct_fields__, "kept"), *rows])


def progress_to_resume(output: Path, job: dict[str, Any], force: bool) -> Progress | None:
    if not (path := output / _CHECKPOINT).is_file():
        return None
    with reading_arrays(path, PROGRESS_VERSION, "start a new run from best.keras, with another `output`") as stored:
        header, arrays = stored.header(_Header), stored.group("statistics")
        network = replace(decode_metadata(header.model, path), weights=as_weights(stored.group("weights")))
        numbers = [place.number for place in mixing_layers(network)]
        statistics = dict(zip(numbers, map(Statistics, arrays[::2], arrays[1::2], strict=True), strict=True))
    require_same_job(output, job, header.job)

    def is_own(model: Path) -> bool:
        try:
            return read_keras(model).weights_id() in {each.weights_id for each in header.rounds}
        except Yolo3Error:
            return False

    require_replaceable([output / BEST], force, is_own, "it is not this run's model")
    return Progress(header.job, header.rounds, Candidate(network, statistics), header.steps_done, header.finished)
