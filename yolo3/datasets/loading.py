"""`load_dataset`, and the images that a command is asked to run on."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.descriptions import is_description
from yolo3.datasets.discovery import find_layout
from yolo3.datasets.formats.record import BoxFormat, ReadOptions
from yolo3.datasets.layout import images_in_list
from yolo3.datasets.places import split_folders
from yolo3.datasets.split_names import split_name
from yolo3.errors import Yolo3Error
from yolo3.io.files import PathLike, optional_path
from yolo3.io.image_sets import ImageSet, below_common_folder, find_images
from yolo3.io.listed_paths import plain_path

log = logging.getLogger(__name__)


def load_dataset(
    path: PathLike,
    *,
    split: PathLike | None = None,
    format: str | None = None,
    images: PathLike | None = None,
    classes: PathLike | None = None,
    box_format: BoxFormat = "xyxy",
    encoding: str = "utf-8",
) -> Dataset:
    """A data set in any format: a `data.yaml`, a `.data` file, a folder, or one file of labels.

    Args:
        path: Where the data set lies.
        split: Read only this split, given by its name or as a list of images.
        format: The labels' format, where the files are ambiguous.
        images: The folder of the images, where it is not near the labels.
        classes: A file of names for classes that the labels give as numbers.
        box_format: The box layout in txt labels in pixels.
        encoding: The encoding of text files that do not state their own.
    """
    options = ReadOptions(
        format=format,
        classes=optional_path(classes),
        images=optional_path(images),
        box_format=box_format,
        encoding=encoding,
    )
    data = find_layout(Path(path), options, split).read(split)
    for warning in data.warnings:
        log.warning("%s", warning)
    return replace(data, origin=plain_path(Path(path)))


class ChosenImages(NamedTuple):
    images: ImageSet
    dataset: Path | None = None  # that they were chosen from
    split: str = ""  # if it is one that the data set declares


def choose_images(
    path: PathLike | Sequence[PathLike] | Dataset, split: PathLike | None = None, encoding: str = "utf-8"
) -> ChosenImages:
    """A folder, an image or a list; or a split of a data set, by default the one that its file names for scoring."""
    if isinstance(path, Dataset):
        data = path[str(split)] if split else path
        return ChosenImages(
            _image_set(data.require_images()), data.origin, data.split if data.split in data.splits else ""
        )
    if not isinstance(path, str | os.PathLike):
        if split or not path:
            raise Yolo3Error("a list of images must not be empty, and takes no `split`")
        return ChosenImages(_image_set(map(Path, path)))
    path = Path(path)
    if not is_description(path) and (split is None or not path.exists()):
        return ChosenImages(find_images(path, encoding))
    if split and path.is_dir() and Path(split).is_file() and (paths := images_in_list(path, Path(split), encoding)):
        return ChosenImages(ImageSet(path, [each.relative_to(path).as_posix() for each in paths]))
    try:
        layout = find_layout(path, ReadOptions(encoding=encoding), split)
    except Yolo3Error:  # images need no labels
        if split and path.is_dir() and (folder := split_folders(path).get(split_name(str(split)))):
            return ChosenImages(find_images(folder, encoding))
        raise
    split = split or layout.scoring_split or layout.splits[0]
    images = _image_set(layout.images(split))
    if not images.files:
        raise Yolo3Error(f"{path}: the split {split} holds no images")
    name = split_name(str(split))
    return ChosenImages(images, path, name if name in layout.splits else "")


def _image_set(paths: Iterable[Path]) -> ImageSet:
    return below_common_folder(sorted({str(plain_path(each)) for each in paths}))
