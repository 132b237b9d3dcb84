"""The YOLO txt files of a set of images, where Darknet and Ultralytics look for them."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from yolo3.datasets.places import label_folders_of
from yolo3.datasets.recognition import box_files
from yolo3.datasets.sources import Source
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.files import walk
from yolo3.io.image_sets import ImageSet, below_common_folder, strip_image_suffix
from yolo3.io.listed_paths import plain_path, short_path

_LAST_IMAGES_FOLDER = re.compile(r"(?i)^(.*/)(?:images|jpegimages)/")


def source_of_images(images: ImageSet, is_whole_folder: bool = False) -> Source:
    """The files lie beside the images, or where `labels` takes the place of `images` in the path."""
    root = plain_path(images.folder).as_posix().rstrip("/")
    wanted = [f"{strip_image_suffix(file)}.txt" for file in images.files]
    usual = [
        [_LAST_IMAGES_FOLDER.sub(r"\1labels/", f"{root}/{file}") for file in wanted],
        [f"{root}/{file}" for file in wanted],
    ]
    names_in = cache(_txt_files_in)
    sources = (_existing(paths, images, names_in) for paths in usual)
    found = {source.folder: source for source in sources if source.files}
    if len(found) > 1:
        raise Yolo3Error(f"{listed(map(short_path, found))} both hold labels of the same images; remove or rename one")
    others = [images.folder / "labels", *label_folders_of(images.folder)]
    later = (_existing([f"{plain_path(folder)}/{file}" for file in wanted], images, names_in) for folder in others)
    source = next(iter(found.values()), None) or next((source for source in later if source.files), None)
    if source is None:
        return Source(format="yolo", folder=images.folder, files=(), images=images)
    if is_whole_folder and (orphans := sorted(set(box_files(walk(source.folder, [".txt"]))) - set(source.files))):
        warning = f"Left out {counted(len(orphans), 'label file')} without an image ({listed(orphans, 3)})."
        return Source(format="yolo", folder=source.folder, files=source.files, images=images, warnings=(warning,))
    return source


def _txt_files_in(folder: str) -> dict[str, str]:
    """Each under its name with the suffix in lower case."""
    files = walk(Path(folder), [".txt"], recursive=False) if os.path.isdir(folder) else []  # noqa: PTH112
    return {f"{file[:-4]}.txt": file for file in files}


def _existing(paths: list[str], images: ImageSet, names_in: Callable[[str], dict[str, str]]) -> Source:
    places = below_common_folder(paths)
    files = []
    for path, file in zip(paths, places.files, strict=True):
        folder, _, name = path.rpartition("/")
        if name in names_in(folder):
            files.append(file.removesuffix(name) + names_in(folder)[name])
    return Source(format="yolo", folder=places.folder, files=list(dict.fromkeys(files)), images=images)
