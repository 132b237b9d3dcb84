"""Where data sets keep their labels, their images and their split lists."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from yolo3.datasets.split_names import split_name, split_of_folder, split_of_path
from yolo3.errors import Yolo3Error, listed
from yolo3.io.image_sets import IMAGE_SUFFIXES
from yolo3.io.listed_paths import plain_path

LABEL_FOLDERS = ("annotations", "labels", "ground-truth")
IMAGE_FOLDERS = ("jpegimages", "images", "images-optional")


def subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(folder / entry.name for entry in entries if entry.is_dir())
    return []


def children(folder: Path, names: Collection[str]) -> list[Path]:
    """The subfolders with these names, in any letter case."""
    return [child for child in subfolders(folder) if child.name.lower() in names]


def split_folders(folder: Path) -> dict[str, Path]:
    return {split: child for child in subfolders(folder) if (split := split_of_folder(child.name))}


def voc_year(folder: Path, split_list: Path | None = None) -> Path:
    """From VOCdevkit, or the folder above it, to its one year. A split list may say which."""
    if children(folder, LABEL_FOLDERS):
        return folder
    years = []
    for pattern in ("VOC*/Annotations", "VOCdevkit/VOC*/Annotations"):
        years += [labels.parent for labels in sorted(folder.glob(pattern))]
    if split_list and len(years) > 1:
        years = [year for year in years if year.resolve() in split_list.resolve().parents] or years
    if len(years) > 1:
        raise Yolo3Error(f"{folder}: holds {listed(year.name for year in years)}; name one of them")
    return years[0] if years else folder


def label_folders_of(images: Path) -> list[Path]:
    """`JPEGImages` has `Annotations` next to it, and `images/val` has `labels/val`."""
    images = plain_path(images)
    places = children(images.parent, LABEL_FOLDERS)
    if images.parent.name.lower() in IMAGE_FOLDERS:
        places += [_counterpart(root, images.name) or root for root in children(images.parent.parent, LABEL_FOLDERS)]
    return [place for place in places if place != images]


def _counterpart(folder: Path, name: str) -> Path | None:
    """The subfolder with this name. `val` and `valid` are one name."""
    return next((child for child in subfolders(folder) if split_name(child.name) == split_name(name)), None)


def image_folders_of(labels: Path) -> Iterator[Path]:
    """Where the images of a label folder or file may be, the likeliest first."""
    labels, split = plain_path(labels), split_of_path(labels)
    folder = labels if labels.is_dir() else labels.parent
    if labels.is_dir() or _holds_images(folder):
        yield folder
    roots = [folder, folder.parent]
    if folder.parent.name.lower() in LABEL_FOLDERS or split_of_folder(folder.name):
        roots.append(folder.parent.parent)
    for root in roots:
        # FiftyOne calls the images `data`, a name that is too common to try anywhere else.
        is_fiftyone = root == folder.parent and folder.name == "labels"
        for images in children(root, (*IMAGE_FOLDERS, "data") if is_fiftyone else IMAGE_FOLDERS):
            yield _counterpart(images, folder.name) or split_folders(images).get(split) or images
        if root != folder.parent.parent and (own := split_folders(root).get(split)) and own != folder:
            yield own  # instances_val2017.json goes with val2017/
    if labels.is_file() and (year := _counterpart(folder.parent, labels.stem.rpartition("_")[2])):
        yield year


def _holds_images(folder: Path) -> bool:
    with os.scandir(folder) as entries:
        return any(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in entries)
