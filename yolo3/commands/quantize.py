"""`quantize`: an int8 model, and what it costs in mAP."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from yolo3.commands.inputs import read_options
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout, layout_near
from yolo3.datasets.loading import choose_images
from yolo3.deploy.recipes import GraphOptions, format_of, make_recipe
from yolo3.deploy.writing import write_model
from yolo3.errors import HEADLINES, Yolo3Error, counted
from yolo3.evaluation.result import Evaluation
from yolo3.inference.measuring import LabelledImages
from yolo3.io.files import PathLike
from yolo3.io.thresholds_file import ThresholdsLike
from yolo3.models.loading import ModelLike, ModelOptions, load_network

log, headline = logging.getLogger(__name__), logging.getLogger(HEADLINES)

_SCORE_FOR_MAP = 0.01


@dataclass(frozen=True)
class Quantization:
    """An int8 model that was written. It can be given wherever a model's path is taken.

    Attributes:
        path: The ONNX or LiteRT file.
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
    decode: bool = False,
    nms: bool = False,
    score: float = 0.3,
    iou: float = 0.45,
    max_detections: int = 300,
    thresholds: ThresholdsLike | None = None,
    fixed_size: bool = False,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> Quantization:
    """Make a faster int8 model, calibrated on your images. ONNX needs the `int8` extra.

    Args:
        model: A model's name or file, or a Keras model.
        images: Images like those that the model will see: a folder, a list, a `data.yaml` or a `Dataset`.
        output: An `.onnx` or `.tflite` file.
        samples: How many of the images to calibrate on.
        ground_truth: Labels for the mAP before and after. By default any near the images.
        decode, nms, score, iou, max_detections, thresholds, fixed_size: As in `export`.
        force: Also replace a file that cannot be made again.
    """
    if samples < 1:
        raise Yolo3Error("`samples` must be 1 or more")
    output = Path(output)
    if output.suffix.lower() not in (".onnx", ".tflite"):
        raise Yolo3Error(f"{output}: the model's name must end in .onnx or .tflite")
    chosen, dataset, _ = choose_images(images, encoding=options.get("encoding", "utf-8"))
    labelled = None
    try:
        labels = ground_truth or (images if isinstance(images, Dataset) else dataset)
        labelled = LabelledImages(_validation_labels(labels, chosen.folder, options))
    except Yolo3Error as error:
        if ground_truth:
            raise
        log.info("mAP will not be measured: %s", error)

    network, to = load_network(model, **options), format_of(output)
    recipe = make_recipe(
        network, to, GraphOptions(decode, nms, score, iou, max_detections, thresholds, fixed_size), "int8"
    )
    samples = write_model(network, output, to, recipe, chosen.spread(samples), force).samples
    headline.info("Wrote %s: %s in int8, calibrated on %s", output, network.name, counted(samples, "image"))
    if labelled and recipe.nms and min(recipe.nms.scores) > _SCORE_FOR_MAP:
        log.warning("Both mAPs leave out the scores that the file drops, so they are low; `score` 0.005 keeps those.")
    if labelled:
        try:
            before = labelled.evaluate(replace(network, pinned=recipe.fixed_size), recipe.nms)
            return Quantization(output, samples, before, labelled.evaluate(load_network(output)))
        except Yolo3Error as error:  # the model is written all the same
            log.warning("mAP was not measured: %s", error)
    return Quantization(output, samples)


def _validation_labels(labels: PathLike | Dataset | None, folder: Path, options: ModelOptions) -> Dataset:
    if isinstance(labels, Dataset):
        return labels["val"] if "val" in labels.splits else labels
    reading = replace(read_options(None, None, options), likely_images=folder)
    layout = find_layout(Path(labels), reading) if labels else layout_near(folder, reading)
    return layout.read("val" if layout.has_labels("val") else None)
