"""Darknet's `.data` file, which names a data set's class list and its lists of images."""

import os
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.files import numbered_lines, read_text
from yolo3.io.listed_paths import locate_listed


def is_data_file(path: Path) -> bool:
    return path.suffix.lower() == ".data" and not path.is_dir()


def data_entry(path: Path, key: str, encoding: str = "utf-8") -> Path | None:
    """The file that `names`, `train` or `valid` points to, if the key is there."""
    for number, line in numbered_lines(read_text(path, encoding)):
        name, _, value = line.partition("=")
        if name.strip().lower() == key:
            entry = value.strip().replace("\\", "/")
            places = Path(locate_listed(entry, path)), path.parent / Path(entry).name  # the folder may have been moved
            if found := next(filter(os.path.isfile, places), None):
                return found
            raise Yolo3Error(f"{path}:{number}: {key} names {entry[:200]!r}, which does not exist")
    return None


def follow(path: Path, key: str, encoding: str = "utf-8") -> Path:
    """The file that a `.data` file names under `key`. Any other path stays as it is."""
    if not is_data_file(path):
        return path
    if entry := data_entry(path, key, encoding):
        return entry
    raise Yolo3Error(f"{path}: has no line `{key} = FILE`")
