"""The keywords that several commands share, and the labelled images that they name."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypedDict

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.discovery import find_layout, layout_near
from yolo3.datasets.formats.record import BoxFormat, ReadOptions
from yolo3.errors import Yolo3Error
from yolo3.evaluation.matching import Protocol
from yolo3.io.files import PathLike, optional_path

log = logging.getLogger(__name__)


class ScoringOptions(TypedDict, total=False):
    """The keywords that say how labels and detections are read and matched.

    Args:
        protocol: "voc", "voc07" or "coco". By default "coco" for COCO JSON labels and "voc" otherwise.
        iou: The overlap that a TP needs. By default 0.5.
        class_iou: Another overlap for some classes, as {name: IoU}.
        ignore: Classes to leave out.
        max_detections: COCO's cap for each image and class. By default 100.
        split: Score only these images: a split's name, or a file that lists them.
        include_training: Also score the images that the model was trained on.
        images: The folder of the images, where it is not near the labels.
        classes: A file of names for classes that are given as numbers.
        box_format: The box layout in txt files: "xyxy", the default, or "xywh".
        encoding: The encoding of text files. By default "utf-8".
        ground_truth_format, detections_format: The format's name, where the files are ambiguous.
    """

    protocol: Protocol | None
    iou: float
    class_iou: Mapping[str, float] | None
    ignore: Collection[str]
    max_detections: int
    split: PathLike | None
    include_training: bool
    images: PathLike | None
    classes: PathLike | None
    box_format: BoxFormat
    encoding: str
    ground_truth_format: str | None
    detections_format: str | None


def read_options(data_format: str | None, images: PathLike | None, given: Mapping[str, Any]) -> ReadOptions:
    """`given` may have `classes`, `box_format` and `encoding`."""
    return ReadOptions(
        format=data_format,
        images=optional_path(images),
        classes=optional_path(given.get("classes")),
        box_format=given.get("box_format", "xyxy"),
        encoding=given.get("encoding", "utf-8"),
    )


def require_data(data: PathLike | Dataset) -> None:
    """For before a model is downloaded."""
    if not isinstance(data, Dataset) and not Path(data).exists():
        raise Yolo3Error(f"{data}: no such file or folder; give the labels as a folder or a file")


def labelled_data(
    data: PathLike | Dataset | None, options: ReadOptions, split: PathLike | None, default_split: str | None
) -> Dataset:
    """Without `data`, the labels near the images. `default_split` is used where the data set declares it."""
    if isinstance(data, Dataset):
        split = split or (default_split if default_split and default_split in data else None)
        return data[str(split)] if split else data
    if data:
        layout = find_layout(Path(data), options, split)
    elif options.images:
        layout = layout_near(options.images, options)
    else:
        raise Yolo3Error("give the labels as `data`")
    chosen = layout.read(split or (default_split if default_split and layout.has_labels(default_split) else None))
    log.info("Labels: %s", chosen)
    return chosen
