"""`prune`: a narrower, faster model for the same classes."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from yolo3.commands.inputs import read_options, require_data
from yolo3.datasets.class_numbers import in_class_order, unknown_classes
from yolo3.datasets.dataset import Dataset
from yolo3.errors import Yolo3Error, listed, require_choice
from yolo3.inference.engines import Precision
from yolo3.io.files import PathLike
from yolo3.io.output_folder import exclusive
from yolo3.models.loading import ModelLike, ModelOptions, load_network
from yolo3.models.network import Network
from yolo3.training.data import Examples
from yolo3.training.output import BEST, check_output
from yolo3.training.pruning.plan import PruningPlan
from yolo3.training.pruning.progress import PRUNING_FILES, Figures
from yolo3.training.splits import choose_examples

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Pruning:
    """A finished pruning run. It can be given wherever a model's path is taken.

    Attributes:
        best: The file of the pruned model, or of a copy of the original if nothing could be won.
        before, after: The `Figures` of the original and of that model.
    """

    best: Path
    before: Figures
    after: Figures

    @property
    def speedup(self) -> float:
        """How many times as fast the network was measured to be."""
        return self.before.seconds / self.after.seconds

    def __fspath__(self) -> str:
        return str(self.best)

    def __repr__(self) -> str:
        return (
            f"<Pruning: {self.speedup:.2f}x, validation mAP {self.before.map:.2%} to {self.after.map:.2%}, {self.best}>"
        )


def prune(
    model: ModelLike,
    data: PathLike | Dataset,
    *,
    output: PathLike = "pruned",
    speedup: float | None = None,
    max_loss: float | None = None,
    split: PathLike | None = None,
    val_split: PathLike | Dataset | None = None,
    images: PathLike | None = None,
    data_format: str | None = None,
    steps: int | None = None,
    batch_size: int = 8,
    learning_rate: float = 2e-3,
    no_flip: bool = False,
    seed: int = 0,
    precision: Precision = "auto",
    resume: bool = False,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> Pruning:
    """Remove whole channels from a trained model, and fine-tune what is left.

    Args:
        model: A model's name or file, or a Keras model, which is copied and not changed.
        data: A data set's path, or a `Dataset`. Usually the one that the model was trained on.
        output: The folder for the model, the rounds' figures and the checkpoint.
        speedup: Stop when the network is this many times as fast.
        max_loss: The most points of validation mAP to lose. By default 1.5, or with `speedup` any number.
        steps: The batches of fine-tuning after each cut. By default an epoch, but from 100 to 1,000.
        split, val_split, images, data_format, batch_size, learning_rate, no_flip, seed, precision: As in `train`.
        resume: Go on after the last finished round.
        force: Replace an earlier run.
    """
    output = Path(output)
    plan = PruningPlan(speedup, max_loss, steps, batch_size, learning_rate, not no_flip, seed)
    require_choice("precision", precision, Precision)
    if isinstance(model, str | os.PathLike) and Path(model).resolve() == (output / BEST).resolve():
        raise Yolo3Error(f"{model}: would be replaced while the run still needs it; choose another `output`")
    check_output(output, resume, force, PRUNING_FILES)
    require_data(data)
    network = load_network(model, **options)
    network = replace(network, weights=list(network.weights))
    reading = read_options(data_format, images, options)
    training, validation = choose_examples(data, reading, split, val_split, seed, network.trained_on)
    _check_classes(network, training)

    from yolo3.training.pruning.search import Search

    with exclusive(output):
        progress = Search(network, training, validation, plan, precision).run(output, resume, force)
    if speedup and progress.speedup < speedup:
        log.warning("The speed-up of %g was not reached.", speedup)
    return Pruning(output / BEST, progress.original, progress.figures)


def _check_classes(network: Network, training: Examples) -> None:
    if unknown := unknown_classes(training.table, network.class_names):
        raise Yolo3Error(f"{network.name}: has no class {listed(unknown)}; train it on these labels first")
    labelled = set(in_class_order(training.table, network.class_names).class_ids.tolist())
    if absent := [name for class_id, name in enumerate(network.class_names) if class_id not in labelled]:
        log.warning("The labels have no %s, so the pruned model will forget those.", listed(absent))
