"""Pairs the names that detections, split lists and image files give an image with the labels' name for it."""

from collections.abc import Callable, Sequence
from unicodedata import normalize

from yolo3.datasets.formats.coco import image_number
from yolo3.datasets.split_names import SPELLINGS
from yolo3.io.image_sets import strip_image_suffix
from yolo3.structures.box_table import BoxTable
from yolo3.structures.class_names import pair_names

ROLE_FOLDERS = {"images", "jpegimages", "labels", "annotations"}


def _loose_path(name: str) -> str:
    *folders, stem = normalize("NFC", strip_image_suffix(name)).casefold().split("/")
    if not folders:
        return stem
    folders = [SPELLINGS.get(folder, folder) for folder in folders if folder not in ROLE_FOLDERS]
    return "/".join([*folders, stem])


def loose_stem(name: str) -> str:
    return normalize("NFC", strip_image_suffix(name.rpartition("/")[2])).casefold()


def pair_images(names: Sequence[str], labels: BoxTable, by_number: bool = False) -> list[int]:
    """For each name, the position of its image in `labels`, or -1.

    Folders are ignored only where one side has none, so `day/1` never pairs with `night/1`.
    `by_number` is for names that are ids, and pairs them with the number that ends a file name.
    """
    keys: list[Callable[[str], object]] = [_loose_path]
    all_match_exactly = set(names) <= set(labels.images)
    if not all_match_exactly and (_has_no_folders(names) or _has_no_folders(labels.images)):
        keys.append(loose_stem)
    if by_number:
        keys.append(image_number)
    partners = pair_names(names, labels.images, keys)
    if -1 in partners and labels.image_files and len(taken := set(partners)) <= len(labels.images):
        # `a.jpg` beside `a.png`, or XML that is not named after its image: the recorded file name decides.
        by_file = pair_names(names, labels.image_files, [lambda name: name.rpartition("/")[2], *keys[:2]])
        partners = [new if old < 0 and new not in taken else old for old, new in zip(partners, by_file, strict=True)]
    return partners


def _has_no_folders(names: Sequence[str]) -> bool:
    return all("/" not in _loose_path(name) for name in names)
