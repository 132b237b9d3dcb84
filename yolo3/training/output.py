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
from yolo3.training.checkpoint import Epoch, best_epoch
from yolo3.training.data import Examples

BEST, LAST, CHECKPOINT, HISTORY, CURVES = "best.keras", "last.keras", "checkpoint.npz", "history.csv", "curves.png"
SPLITS = "splits"
_JOB, _LISTS = "train", ("train.txt", "val.txt")


def check_output(output: Path, resume: bool, force: bool = False) -> None:
    """A trained model cannot be made again, so another run replaces it only by force."""
    if output.exists() and not output.is_dir():
        raise Yolo3Error(f"{output}: is a file; `output` needs a folder")
    if not (resume and (output / CHECKPOINT).is_file()):
        why = "it is from an earlier training run" + ("" if resume else ", which `resume=True` would go on with")
        require_replaceable(
            [output / name for name in (BEST, LAST, CHECKPOINT, HISTORY, CURVES)], force, lambda _: False, why
        )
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


def publish(network: Network, history: Sequence[Epoch], lists: Mapping[str, bytes], output: Path) -> bool:
    """Write the models, the split lists, the history and its curves. Returns whether the latest epoch is the best."""
    from yolo3.training.plots import training_curves

    save_keras(network, output / LAST)
    if best := best_epoch(history) is history[-1]:
        write_atomically(output / BEST, (output / LAST).read_bytes())
    OutputFolder(output / SPLITS, _JOB).write_together(lists)
    rows = [Epoch.__struct_fields__, *map(msgspec.structs.astuple, history)]
    write_atomically(output / HISTORY, "".join(",".join(map(str, row)) + "\n" for row in rows).encode())
    write_atomically(output / CURVES, training_curves(history))
    return best
