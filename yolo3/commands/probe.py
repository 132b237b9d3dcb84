"""`probe`: the settings that weights of unknown origin were trained with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Unpack

from yolo3.commands.inputs import labelled_data, read_options
from yolo3.datasets.dataset import Dataset
from yolo3.deploy.recipes import GraphOptions, format_of, make_recipe
from yolo3.deploy.writing import check_destination, write_model
from yolo3.errors import Yolo3Error
from yolo3.evaluation.result import Evaluation
from yolo3.inference.measuring import LabelledImages
from yolo3.io.files import PathLike
from yolo3.models.exported import exported
from yolo3.models.loading import ModelLike, ModelOptions, load_network
from yolo3.models.network import Network

_TINY_MASKS: tuple[list[tuple[int, ...]], ...] = ([(3, 4, 5), (0, 1, 2)], [(3, 4, 5), (1, 2, 3)])


class Trial(NamedTuple):
    network: Network
    evaluation: Evaluation


@dataclass(frozen=True, repr=False)
class Probe:
    """The settings that were tried.

    Attributes:
        trials: Each has a `network`, with its `resize` and `masks`, and an `evaluation`. The first is unchanged.
        best: The trial with the highest mAP. Its `network` can be given wherever a model is taken.
        files: What was written.
    """

    trials: list[Trial]
    best: Trial
    files: list[Path]

    def __repr__(self) -> str:
        network, result = self.best
        return f"<Probe: best is {network.resize} with masks {network.masks_in_words}, mAP {result.map:.2%}>"


def probe(
    data: PathLike | Dataset,
    model: ModelLike | None = None,
    *,
    split: PathLike | None = None,
    images: PathLike | None = None,
    data_format: str | None = None,
    output: PathLike | None = None,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> Probe:
    """Score letterbox against stretch on labelled images, and for a tiny model both sets of masks.

    Args:
        data, images, data_format: As in `train`.
        model: A model's name or file, or a Keras model.
        split: The images to score. By default `val`, or else all.
        output: Save the model with the best settings here, as `export` does.
        force: Also replace a file that cannot be made again.
    """
    given = load_network(model, **options)
    if (graph := exported(given)) and not graph.runs_on_openvino and (graph.recipe.nms or graph.recipe.decode):
        raise Yolo3Error(f"{given.name}: has its settings inside; probe the model that it was made from")
    if output:
        check_destination(Path(output), format_of(Path(output)), given, force)
    labelled = LabelledImages(labelled_data(data, read_options(data_format, images, options), split, "val"))
    trials = [Trial(network, labelled.evaluate(network)) for network in _variants(given)]
    best = max(trials, key=lambda trial: trial.evaluation.map)
    if not output:
        return Probe(trials, best, [])
    to = format_of(Path(output))
    recipe = make_recipe(best.network, to, GraphOptions())
    return Probe(trials, best, write_model(best.network, Path(output), to, recipe, force=force).files)


def _variants(network: Network) -> Iterator[Network]:
    other_masks = [masks for masks in _TINY_MASKS if masks != network.masks] if network.masks in _TINY_MASKS else []
    for masks in (network.masks, *other_masks):
        yield network.with_masks(masks)
        yield replace(network.with_masks(masks), resize="stretch" if network.resize == "letterbox" else "letterbox")
