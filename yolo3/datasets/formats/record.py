"""What a label format tells the rest of the package about itself."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from yolo3.datasets.formats import LABEL_FORMATS, require_format
from yolo3.errors import Yolo3Error
from yolo3.structures.box_table import BoxTable

BoxFormat = Literal["xyxy", "xywh"]
HEAD_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    format: str | None = None  # of the labels, where the files are ambiguous
    classes: Path | None = None  # names for classes that the files give as numbers
    images: Path | None = None
    likely_images: Path | None = None  # tried before the folders near the labels
    box_format: BoxFormat = "xyxy"
    encoding: str = "utf-8"
    keypoints: bool = False  # what follows a YOLO box is a pose, not a polygon

    def __post_init__(self) -> None:
        require_format(self.format, LABEL_FORMATS)
        if self.box_format not in get_args(BoxFormat):
            raise Yolo3Error(f"box_format is {self.box_format!r}, but must be one of {', '.join(get_args(BoxFormat))}")


@dataclass(frozen=True, kw_only=True)
class Format:
    suffix: str
    recognise: Callable[[str], bool]  # from a file's first `HEAD_BYTES`
    read: Callable[[Path, Sequence[str], ReadOptions], BoxTable]  # a folder, and files below it
    write: Callable[[BoxTable], Iterable[tuple[str, str]]]  # each file's name and text
    file_name: str = ""  # the usual one, if one file holds every image; empty for a file for each image

    # What it can hold. `labels convert` prepares a table by these, and says what is lost.
    boxes: Literal["pixels", "voc pixels", "whole voc pixels", "fractions"] = "pixels"
    classes: Literal["names", "one-word names", "listed names", "numbers"] = "names"
    ignored_as: Literal["difficult", "crowd"] | None = None
    image_paths: Literal["below the image folder", "from the label file", "absolute"] = "below the image folder"
    has_image_sizes: bool = False
    has_empty_images: bool = True
    missing_file_means_empty: bool = False
    never_read: str = ""  # what its files may hold besides boxes
