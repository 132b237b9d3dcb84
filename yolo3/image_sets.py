"""Which images a folder, a file or a list names, and what each one's results are called."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yolo3.darknet_data import follow, locate_listed
from yolo3.errors import Yolo3Error
from yolo3.files import numbered_lines, read_text, walk, without_suffix
from yolo3.output_folder import ledger_path

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".jp2", ".ppm", ".pgm", ".pbm", ".heic", ".heif"),
)
_LIST_SUFFIXES = (".txt", ".list", ".lst")


@dataclass(frozen=True)
class ImageSet:
    folder: Path
    files: list[str]  # relative to the folder


def find_images(source: Path, encoding: str = "utf-8") -> ImageSet:
    if not source.exists():
        raise Yolo3Error(f"{source}: no such file or folder; give a folder of images, an image, or a list of them")
    source = follow(source, "valid", encoding)
    if source.is_dir():
        images = ImageSet(source, images_under(source))
    elif source.suffix.lower() in _LIST_SUFFIXES:
        lines = numbered_lines(read_text(source, encoding))
        images = below_common_folder(sorted({locate_listed(line, source) for _, line in lines}))
    else:
        images = ImageSet(source.parent, [source.name])
    if not images.files:
        raise Yolo3Error(f"{source}: holds no images; their names end in .jpg, .png, .bmp, .tif, .webp or the like")
    return images


def images_under(folder: Path) -> list[str]:
    return walk(folder, IMAGE_SUFFIXES, skip=_is_our_output)


def _is_our_output(folder: str) -> bool:
    """Drawn pictures and plots are not input, even where the output lies inside the image folder."""
    path = Path(folder)
    drawn = path.name == "images" and ledger_path(path.parent, "detect").exists()
    return drawn or (path.name == "plots" and any(path.parent.glob(".yolo3-*")))


def below_common_folder(paths: Sequence[str]) -> ImageSet:
    folder = Path(os.path.commonpath({os.path.dirname(path) for path in paths}) if paths else ".")  # noqa: PTH120
    start = len(str(folder).rstrip(os.sep)) + 1
    return ImageSet(folder, [path[start:].replace(os.sep, "/") for path in paths])


def strip_image_suffix(name: str) -> str:
    return without_suffix(name) if name.lower().endswith(IMAGE_SUFFIXES) else name


def result_names(files: Sequence[str]) -> list[str]:
    """Each file's path without its suffix. Files that would then share a name, on any file system, keep theirs."""
    names = [strip_image_suffix(file) for file in files]
    while True:
        counts = Counter(name.casefold() for name in names)
        longer = [file if counts[name.casefold()] > 1 else name for name, file in zip(names, files, strict=True)]
        if longer == names:
            return names
        names = longer
