"""Split lists: one image a line, by name or by path."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.image_names import loose_stem, pair_images
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.files import numbered_lines, read_text
from yolo3.io.image_sets import IMAGE_SUFFIXES, images_under
from yolo3.io.listed_paths import locate_listed, relative_path, short_path
from yolo3.structures.boxes import Indices

_FLAG = re.compile(r"\s+(-1|0|1)$")  # VOC's lists for one class have one after each name


class SplitList:
    """A folder of images serves as a list too."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        if path.is_dir():
            self._lines = dict.fromkeys(images_under(path), 0)
        else:
            lines = numbered_lines(read_text(path, encoding))
            self._lines = {line.strip('"').replace("\\", "/"): number for number, line in lines}

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def stems(self) -> set[str]:
        return {loose_stem(name) for line in self._lines for name in (line, _FLAG.sub("", line))}

    def partners(self, data: Dataset) -> list[int]:
        """For each line, its image or -1. A match by path is preferred to a match by name."""
        lines = list(self._lines)
        by_path = [-1] * len(lines)
        if any(line.lower().endswith(IMAGE_SUFFIXES) for line in lines):
            in_folder = self.path.is_dir()
            paths = [f"{self.path}/{line}" if in_folder else locate_listed(line, self.path) for line in lines]
            by_path = data.positions_of(paths)
            if max(by_path) >= 0 and (in_folder or -1 not in by_path):
                return by_path
        by_name = pair_images(lines, data.table)
        if -1 in by_name:
            if all(map(_FLAG.search, lines)):
                lines = [_FLAG.sub("", line) for line in lines]
            by_name = pair_images(lines, data.table, by_number=data.table.format == "coco")
        return [path if path >= 0 else name for path, name in zip(by_path, by_name, strict=True)]

    def choose(self, data: Dataset, what: str = "labels") -> Indices:
        """The listed images. A file must list only images that the data set has."""
        if not self._lines:
            raise Yolo3Error(f"{short_path(self.path)}: lists no images")
        partners = np.array(self.partners(data))
        unknown = [line for line, partner in zip(self._lines, partners, strict=True) if partner < 0]
        if self.path.is_dir() and len(unknown) == len(self):
            raise Yolo3Error(f"{short_path(self.path)}: there are no {what} for these images")
        if unknown and not self.path.is_dir():
            raise Yolo3Error(
                f"{short_path(self.path)}:{self._lines[unknown[0]]}: there are no {what} for {unknown[0][:200]!r}"
                f" ({len(unknown)} of the {len(self)} listed images have none); is it this data set's split?"
            )
        return np.unique(partners[partners >= 0])

    def choose_known(self, data: Dataset) -> tuple[Indices, list[str]]:
        """The listed images that the data set has, and a warning if there are others."""
        partners = np.array(self.partners(data), np.int64)
        unknown = [line for line, partner in zip(self._lines, partners, strict=True) if partner < 0]
        warning = f"No labels for {counted(len(unknown), 'image')} of {short_path(self.path)} ({listed(unknown, 3)})."
        return np.unique(partners[partners >= 0]), [warning] if unknown else []


def list_text(images: Sequence[Path | str], folder: Path) -> bytes:
    """A list for `folder`, with relative paths so that the project can be moved. A missing file is listed by name."""
    folders: dict[Path, str] = {}
    lines = []
    for image in images:
        if isinstance(image, Path):
            if image.parent not in folders:
                folders[image.parent] = relative_path(image.parent, folder)
            image = f"{folders[image.parent]}/{image.name}"
        lines.append(f"{image}\n")
    return "".join(lines).encode(errors="replace")
