"""The files that a training run leaves."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from yolo3.datasets.split_lists import list_text
from yolo3.errors import Yolo3Error
from yolo3.io.files import write_atomically
from yolo3.io.output_folder import OutputFolder
from yolo3.models.keras.keras_file import save_keras
from yolo3.models.network import Network
from yolo3.training.checkpoint import Epoch
from yolo3.training.data import Examples

BEST, LAST, CHECKPOINT, HISTORY, CURVES = "best.keras", "last.keras", "checkpoint.npz", "history.csv", "curves.png"
SPLITS = "splits"


def check_output(output: Path, resume: bool) -> None:
    """A trained model is never replaced by another run's."""
    if output.exists() and not output.is_dir():
        raise Yolo3Error(f"{output}: is a file; --output needs a folder")
    if resume and (output / CHECKPOINT).is_file():
        return
    if present := [name for name in (BEST, LAST, CHECKPOINT, HISTORY, CURVES) if (output / name).exists()]:
        remedy = "choose another --output" if resume else "give --resume to go on with it, or another --output"
        raise Yolo3Error(f"{output}: already holds {present[0]}; {remedy}")


def write_split_lists(output: Path, training: Examples, validation: Examples) -> None:
    folder = output / SPLITS
    lists = {"train.txt": list_text(training.paths, folder), "val.txt": list_text(validation.paths, folder)}
    OutputFolder.replace_all(folder, "split", lists)


def publish(network: Network, history: Sequence[Epoch], output: Path) -> bool:
    """Write the models, the history and its curves. Returns whether the latest epoch is the best."""
    from yolo3.training.plots import training_curves

    save_keras(network, output / LAST)
    if best := history[-1].map >= max(epoch.map for epoch in history):
        write_atomically(output / BEST, (output / LAST).read_bytes())
    rows = [Epoch.__struct_fields__, *map(msgspec.structs.astuple, history)]
    write_atomically(output / HISTORY, "".join(",".join(map(str, row)) + "\n" for row in rows).encode())
    write_atomically(output / CURVES, training_curves(history))
    return best
