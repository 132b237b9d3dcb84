"""Which images a folder, a file or a list names, and what each one's results are called."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.addresses import shown
from yolo3.io.files import has_file, numbered_lines, read_text, walk, without_suffix
from yolo3.io.ledger import written_files
from yolo3.io.listed_paths import locate_listed

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff",
    ".webp", ".avif", ".jp2", ".ppm", ".pgm", ".pbm", ".heic", ".heif",
)  # fmt: skip
_OUR_FOLDERS = re.compile(r"(?:^|(?<=/))(images|plots|crops)/")
_KERAS_BOXES = re.compile(r"(?<=\w)(\s+[-\d.]+(,[-\d.]+){4})+$")
_LIST_SUFFIXES = (".txt", ".list", ".lst")


@dataclass(frozen=True)
class ImageSet:
    folder: Path
    files: list[str]  # relative to the folder
    broken_links: Sequence[str] = ()  # where more images may be missing
    listed_paths: Sequence[str] = ()  # of a list in which some files are missing

    def spread(self, most: int) -> list[Path]:
        """Up to this many of the files, evenly spread."""
        count = min(most, len(self.files))
        return [self.folder / self.files[index * len(self.files) // count] for index in range(count)]

    def below(self, folder: Path) -> ImageSet:
        """Named from `folder`, if that holds all the listed files. A missing subfolder shifts the common one."""
        inside = f"{str(folder).rstrip(os.sep)}{os.sep}"
        if not self.listed_paths or not all(path.startswith(inside) for path in self.listed_paths):
            return self
        return ImageSet(folder, sorted(path.removeprefix(inside).replace(os.sep, "/") for path in self.listed_paths))


def find_images(source: Path, encoding: str = "utf-8") -> ImageSet:
    if not source.exists():
        raise Yolo3Error(
            f"{shown(source)}: no such file or folder; give a folder of images, an image, or a list of them"
        )
    if source.is_dir():
        links: list[str] = []
        images = ImageSet(source, images_under(source, links), links)
    elif source.suffix.lower() in _LIST_SUFFIXES:
        images = _listed_images(source, encoding)
    else:
        from yolo3.io.images import read_size

        read_size(source)  # a mistake here must not cost the last run's results
        images = ImageSet(source.parent, [source.name])
    if not images.files:
        raise Yolo3Error(f"{source}: holds no images; their names end in .jpg, .png, .bmp, .tif, .webp or the like")
    return images


def images_under(folder: Path, broken_links: list[str] | None = None) -> list[str]:
    """Our own drawn images, crops and plots are not input, even where an output folder lies inside this one."""
    files = walk(folder, IMAGE_SUFFIXES, broken_links=broken_links)
    outputs = {file[: match.start(1)] for file in files for match in _OUR_FOLDERS.finditer(file)}
    jobs = ("detect", "report", "compare")
    ours = {output + name for output in outputs for job in jobs for name in written_files(folder / output, job)}
    return [file for file in files if file not in ours]


def _listed_images(source: Path, encoding: str) -> ImageSet:
    entries = [_KERAS_BOXES.sub("", line) for _, line in numbered_lines(read_text(source, encoding))]
    paths = {locate_listed(shown(entry) if "://" in entry else entry, source): entry for entry in entries}
    present = sorted(filter(os.path.isfile, paths))
    absent = sorted(path for path in paths.keys() - present if not paths[path].startswith("#"))
    if not present:  # as when labels were exported without their images
        return replace(below_common_folder(absent), listed_paths=absent)
    # A missing file will be reported, but does not affect the names of the other files' results.
    images = below_common_folder(present)
    inside = f"{str(images.folder).rstrip(os.sep)}{os.sep}"
    missing = [
        path.removeprefix(inside).replace(os.sep, "/") if path.startswith(inside) else Path(path).name
        for path in absent
    ]
    if clash := [name for name in missing if has_file(images.folder, name)]:
        raise Yolo3Error(f"{source}: lists a file called {clash[0]} that does not exist; fix or remove that line")
    listed_paths = [*present, *absent] if absent else ()
    return ImageSet(images.folder, sorted({*images.files, *missing}), listed_paths=listed_paths)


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
