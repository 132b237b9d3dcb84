"""Pairs the names that detections, split lists and image files give an image with the labels' name for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from yolo3.datasets.formats.coco import image_number
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.image_sets import images_under, result_names, strip_image_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles
from yolo3.structures.class_names import pair_names

_ROLE_FOLDERS = {"images", "jpegimages", "labels", "annotations"}


def _loose_path(name: str) -> str:
    parts = normalize("NFC", strip_image_suffix(name)).casefold().split("/")
    return "/".join([*(part for part in parts[:-1] if part not in _ROLE_FOLDERS), parts[-1]])


def _stem(name: str) -> str:
    return _loose_path(name).rpartition("/")[2]


def pair_images(names: Sequence[str], labels: BoxTable, by_number: bool = False) -> list[int]:
    """For each name, the position of its image in `labels`, or -1.

    Folders are overlooked only where one side has none, so `day/1` never pairs with `night/1`.
    `by_number` is for names that are ids, and pairs them with the number that ends a file name.
    """
    keys: list[Callable[[str], object]] = [_loose_path]
    if any(all("/" not in _loose_path(name) for name in side) for side in _if_unequal(names, labels.images)):
        keys.append(_stem)
    if by_number:
        keys.append(image_number)
    partners = pair_names(names, labels.images, keys)
    if -1 in partners and labels.image_files and len(taken := set(partners)) <= len(labels.images):
        # `a.jpg` beside `a.png`, or XML that is not named after its image: the recorded file name decides.
        by_file = pair_names(names, labels.image_files, [lambda name: name.rpartition("/")[2], *keys[:2]])
        partners = [new if old < 0 and new not in taken else old for old, new in zip(partners, by_file, strict=True)]
    return partners


def _if_unequal(names: Sequence[str], others: Sequence[str]) -> tuple[Sequence[str], ...]:
    return () if set(names) <= set(others) else (names, others)


def locate_images(labels: BoxTable, folder: Path | None) -> list[Path | None]:
    """The file of each of the labels' images, where the folder has one."""
    paths: list[Path | None] = [None] * len(labels.images)
    if folder and folder.is_dir():
        files = images_under(folder)
        for file, partner in zip(files, pair_images(result_names(files), labels), strict=True):
            if partner >= 0:
                paths[partner] = folder / file
    return paths


def require_images(labels: BoxTable, folder: Path | None) -> list[Path]:
    paths = locate_images(labels, folder)
    if lost := [name for name, path in zip(labels.images, paths, strict=True) if not path]:
        raise Yolo3Error(
            f"found no image for {counted(len(lost), 'labelled image')} ({listed(lost, 3)}); give --images"
        )
    return [path for path in paths if path]


def with_image_sizes(labels: BoxTable, folder: Path | None, why: str, needed: Sequence[int] | None = None) -> BoxTable:
    """The labels with a size for every image, or for the `needed` ones. Unknown sizes are read from the files."""
    sizes = np.zeros((len(labels.images), 2)) if labels.image_sizes is None else labels.image_sizes.copy()
    unknown = np.flatnonzero(sizes.min(axis=1) <= 0)
    if len(unknown):
        from yolo3.io.images import read_size

        paths = locate_images(labels, folder)
        for image in unknown:
            if path := paths[image]:
                sizes[image] = read_size(path)[:2]
        wanted = unknown if needed is None else np.intersect1d(unknown, needed)
        if lost := [labels.images[image] for image in wanted.tolist() if not paths[image]]:
            raise Yolo3Error(
                f"{why} needs the size of {counted(len(lost), 'image')} ({listed(lost, 3)}); give --images"
            )
    return replace(labels, image_sizes=sizes)


def in_pixels(table: BoxTable, sizes: Doubles) -> BoxTable:
    """A normalised table in pixels, given each of its images' width and height."""
    return replace(table, boxes=table.boxes * np.tile(sizes[table.image_ids], 2), normalised=False)


def labels_in_pixels(labels: BoxTable, folder: Path | None, why: str) -> BoxTable:
    if not labels.normalised:
        return labels
    sized = with_image_sizes(labels, folder, why, needed=labels.image_ids.tolist())
    assert sized.image_sizes is not None
    return in_pixels(sized, sized.image_sizes)
