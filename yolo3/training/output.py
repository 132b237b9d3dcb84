"""The files that a training run leaves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from yolo3.datasets.split_lists import list_text
from yolo3.errors import Yolo3Error
from yolo3.io.files import write_atomically
from yolo3.io.output_folder import OutputFolder
from yolo3.io.replacing import require_replaceable
from yolo3.models.keras.keras_file import is_ours, read_keras, save_keras
from yolo3.models.network import Network
from yolo3.training.checkpoint import Epoch
from yolo3.training.data import Examples

BEST, LAST, CHECKPOINT, HISTORY, CURVES = "best.keras", "last.keras", "checkpoint.npz", "history.csv", "curves.png"
SPLITS = "splits"
_TRAINING_FILES = (CHECKPOINT, BEST, LAST, HISTORY, CURVES)
_JOB, _LISTS = "train", ("train.txt", "val.txt")


def check_output(output: Path, resume: bool, force: bool = False, files: Sequence[str] = _TRAINING_FILES) -> None:
    """A trained model cannot be made again, so another run replaces it only by force. The checkpoint comes first."""
    if output.exists() and not output.is_dir():
        raise Yolo3Error(f"{output}: is a file; `output` needs a folder")
    if not (resume and (output / files[0]).is_file()):
        why = "it is from an earlier training run"
        if (output / files[0]).is_file():
            why += ", which `resume=True` would go on with"
        require_replaceable(sorted(output / name for name in files), force, lambda _: False, why)
    if (output / SPLITS).exists():
        OutputFolder(output / SPLITS, _JOB, force).require_room(_LISTS)


def require_own_models(output: Path, network: Network, force: bool) -> None:
    """A run that is resumed may replace its own models, but not one that was put in their place."""

    def is_own(path: Path) -> bool:
        try:
            found = read_keras(path)
        except Yolo3Error:
            return False
        return is_ours(path) and (found.layers, found.trained_on) == (network.layers, network.trained_on)

    require_replaceable([output / BEST, output / LAST], force, is_own, "it is not this run's model")


def split_lists(output: Path, training: Examples, validation: Examples) -> dict[str, bytes]:
    return {
        name: list_text(part.paths, output / SPLITS) for name, part in zip(_LISTS, (training, validation), strict=True)
    }


def publish(network: Network, history: Sequence[Epoch], lists: Mapping[str, bytes], output: Path) -> None:
    """Write the models, the split lists, the history and its curves."""
    from yolo3.training.plots import training_curves

    save_keras(network, output / LAST)
    if history[-1].best:
        write_atomically(output / BEST, (output / LAST).read_bytes())
    write_split_lists(output, lists)
    write_rows(output / HISTORY, [Epoch.__struct_fields__, *map(msgspec.structs.astuple, history)])
    write_atomically(output / CURVES, training_curves(history))


def write_split_lists(output: Path, lists: Mapping[str, bytes]) -> None:
    OutputFolder(output / SPLITS, _JOB).write_together(lists)


def write_rows(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """A CSV of numbers. A flag is 0 or 1."""
    lines = (",".join(str(int(cell) if isinstance(cell, bool) else cell) for cell in row) for row in rows)
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode())
