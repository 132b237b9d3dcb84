"""The label formats. A new one needs a module with a `FORMAT` record, and a line in `LABEL_FORMATS`."""

from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING

from yolo3.errors import Yolo3Error

if TYPE_CHECKING:
    from yolo3.datasets.formats.record import Format

# Each name's module. They are imported on first use, so that a command can list the names without NumPy.
LABEL_FORMATS = {
    "voc": "voc",
    "coco": "coco",
    "yolo": "yolo",
    "txt": "txt",
    "keras": "keras_lines",
    "cvat": "cvat",
    "labelme": "labelme",
    "label-studio": "label_studio",
    "tensorflow": "tensorflow_csv",
    "open-images": "open_images",
}
DETECTION_FORMATS = ("txt", "coco", "yolo", "comp4")


def label_format(name: str) -> Format:
    require_format(name, LABEL_FORMATS)
    return import_module(f"{__name__}.{LABEL_FORMATS[name]}").FORMAT


def require_format(name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        raise Yolo3Error(f"the format is {name!r}, but must be one of {', '.join(known)}")
