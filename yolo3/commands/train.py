"""`train`: the fine-tuning recipe, from labels to a folder of models."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from yolo3.commands.inputs import read_options, require_data
from yolo3.datasets.dataset import Dataset
from yolo3.errors import HEADLINES, require_choice
from yolo3.inference.engines import Precision
from yolo3.io.files import PathLike, optional_path
from yolo3.io.output_folder import exclusive
from yolo3.models.heads.head import BoxLoss
from yolo3.models.loading import ModelLike, ModelOptions
from yolo3.models.start import load_source, starting_point
from yolo3.training.anchors import better_anchors
from yolo3.training.checkpoint import Epoch, best_epoch
from yolo3.training.migration import examples_of_checkpoint, resize_of_run
from yolo3.training.output import BEST, CHECKPOINT, LAST, check_output
from yolo3.training.plan import Plan
from yolo3.training.splits import choose_examples

headline = logging.getLogger(HEADLINES)


@dataclass(frozen=True, repr=False)
class Training:
    """A finished training run.

    Attributes:
        best: The file of the latest model that no earlier one beats on the validation images by more than chance.
        last: The file of the last epoch's model.
        history: Each epoch's `epoch`, `loss`, `map`, `learning_rate`, `seconds` and `best`.
    """

    best: Path
    last: Path
    history: list[Epoch]

    @property
    def best_epoch(self) -> Epoch:
        """The entry of `history` that `best` is from."""
        return best_epoch(self.history)

    def __repr__(self) -> str:
        best = self.best_epoch
        return f"<Training: validation mAP {best.map:.2%} in epoch {best.epoch} of {len(self.history)}, {self.best}>"


def train(
    data: PathLike | Dataset,
    model: ModelLike | None = None,
    *,
    output: PathLike = "trained",
    split: PathLike | None = None,
    val_split: PathLike | Dataset | None = None,
    images: PathLike | None = None,
    data_format: str | None = None,
    from_scratch: bool = False,
    epochs: int | None = None,
    batch_size: int = 8,
    learning_rate: float = 2e-3,
    frozen_epochs: int | None = None,
    freeze: int = 0,
    box_loss: BoxLoss = "ciou",
    no_flip: bool = False,
    no_mosaic: bool = False,
    seed: int = 0,
    precision: Precision = "auto",
    callbacks: Sequence[Any] | None = None,
    verbose: int = 2,
    resume: bool = False,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> Training:
    """Fine-tune a model on labelled images, or train one from random weights.

    Args:
        data: A data set's path, or a `Dataset`.
        model: A model's name or file, a Darknet backbone or cfg, or a Keras model, which is copied and not changed.
        output: The folder for the models, the history and the checkpoint.
        split: The training images: a split's name, or a file that lists them. By default `train`.
        val_split: A split, a list, or labels of their own. By default `val`, or else a tenth of the training images.
        images: The folder of the images, where it is not near the labels.
        data_format: The labels' format, where the files are ambiguous.
        from_scratch: Take the model's layers, but not its weights.
        epochs: By default 20, and more for under 180 images.
        batch_size: The images in a batch, on each device.
        learning_rate: The peak learning rate, for new layers.
        frozen_epochs: How many epochs train only the heads. By default 15% of them.
        freeze: Never train the loaded layers before this layer number.
        box_loss: As in `YoloLoss`.
        no_flip: For objects whose left and right matter, such as text.
        no_mosaic: Never put four images into one.
        seed: The random seed for the split, the new weights and the augmentation.
        precision: "float32", or "auto" for 16 bits where that is faster.
        callbacks: Keras callbacks. They see one run over all the epochs, with `val_map` in the logs. At the end of an
            epoch, their model holds the averaged weights that it was measured on.
        verbose: As in Keras's `fit`.
        resume: Go on after the last finished epoch.
        force: Replace an earlier run.
    """
    output = Path(output)
    plan = Plan(epochs, batch_size, learning_rate, frozen_epochs, freeze, box_loss, not no_flip, not no_mosaic, seed)
    require_choice("precision", precision, Precision)
    check_output(output, resume, force)
    require_data(data)
    reading = read_options(data_format, images, options)
    options["classes"] = None  # those are the labels' classes, not the model's
    if resume:
        options["resize"] = options.get("resize") or resize_of_run(output)
    source = load_source(model, not from_scratch, **options)

    examples = None
    if resume and not isinstance(data, Dataset) and not isinstance(val_split, Dataset):
        splits = optional_path(split), optional_path(val_split)
        examples = examples_of_checkpoint(output / CHECKPOINT, Path(data), reading, *splits, seed)
    training, validating = examples or choose_examples(data, reading, split, val_split, seed, source.trained_on)
    anchors = None if options.get("anchors") else better_anchors(source, training.table, seed)
    start = starting_point(source, training.table.class_names, anchors, seed)
    headline.info("%s", start.summary)

    from yolo3.training.fitting import fit

    with exclusive(output):
        history = fit(
            start,
            training,
            validating,
            output,
            plan,
            precision=precision,
            resume=resume,
            force=force,
            callbacks=callbacks or (),
            verbose=verbose,
        )
    return Training(output / BEST, output / LAST, history)
