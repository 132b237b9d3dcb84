"""`quantize`: an int8 model, and what it costs in mAP."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from yolo3.commands.inputs import read_options
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout, layout_near
from yolo3.datasets.loading import choose_images
from yolo3.errors import HEADLINES, Yolo3Error, counted
from yolo3.evaluation.result import Evaluation
from yolo3.inference.measuring import LabelledImages
from yolo3.inference.quantization import write_int8
from yolo3.io.files import PathLike
from yolo3.models.loading import ModelLike, ModelOptions, load_network

log, headline = logging.getLogger(__name__), logging.getLogger(HEADLINES)


@dataclass(frozen=True)
class Quantization:
    """An int8 model that was written. It can be given wherever a model's path is taken.

    Attributes:
        path: The ONNX file.
        samples: How many images it was calibrated on.
        before, after: The evaluations of the original and of this model, or None without labels.
    """

    path: Path
    samples: int
    before: Evaluation | None = None
    after: Evaluation | None = None

    def __fspath__(self) -> str:
        return str(self.path)


def quantize(
    model: ModelLike | None = None,
    *,
    images: PathLike | Dataset,
    output: PathLike,
    samples: int = 200,
    ground_truth: PathLike | Dataset | None = None,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> Quantization:
    """Make a faster int8 model, calibrated on your images. It needs the `int8` extra.

    Args:
        model: A model's name or file, or a Keras model.
        images: Images like those that the model will see: a folder, a list, a `data.yaml` or a `Dataset`.
        output: An `.onnx` file.
        samples: How many of the images to calibrate on.
        ground_truth: Labels for the mAP before and after. By default any near the images.
        force: Also replace a file that cannot be made again.
    """
    if samples < 1:
        raise Yolo3Error("`samples` must be 1 or more")
    chosen, dataset, _ = choose_images(images, encoding=options.get("encoding", "utf-8"))
    labelled = None
    try:
        labels = ground_truth or (images if isinstance(images, Dataset) else dataset)
        labelled = LabelledImages(_validation_labels(labels, chosen.folder, options))
    except Yolo3Error as error:
        if ground_truth:
            raise
        log.info("mAP will not be measured: %s", error)

    network, output = load_network(model, **options), Path(output)
    samples = min(samples, len(chosen.files))
    spread = [chosen.folder / chosen.files[index * len(chosen.files) // samples] for index in range(samples)]
    samples = write_int8(network, spread, output, force)
    headline.info("Wrote %s: %s in int8, calibrated on %s", output, network.name, counted(samples, "image"))
    if labelled:
        try:
            return Quantization(output, samples, labelled.evaluate(network), labelled.evaluate(load_network(output)))
        except Yolo3Error as error:  # the model is written all the same
            log.warning("mAP was not measured: %s", error)
    return Quantization(output, samples)


def _validation_labels(labels: PathLike | Dataset | None, folder: Path, options: ModelOptions) -> Dataset:
    if isinstance(labels, Dataset):
        return labels["val"] if "val" in labels.splits else labels
    reading = replace(read_options(None, None, options), likely_images=folder)
    layout = find_layout(Path(labels), reading) if labels else layout_near(folder, reading)
    return layout.read("val" if layout.has_labels("val") else None)
