"""The files that describe a data set: Ultralytics' `data.yaml` and Darknet's `.data`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolo3.datasets.places import IMAGE_FOLDERS
from yolo3.datasets.split_names import SPELLINGS
from yolo3.errors import Yolo3Error, listed
from yolo3.io.class_lists import is_yaml, read_yaml
from yolo3.io.darknet_data import data_entry, is_data_file
from yolo3.io.files import read_head, walk
from yolo3.io.listed_paths import endings, in_this_copy, plain_path

_NAMES_A_SPLIT = re.compile(rf"(?im)^\s*({'|'.join(SPELLINGS)})\s*[:=]")
_NAMES_CLASSES = re.compile(r"(?im)^\s*(names|nc|classes)\s*[:=]")
_HEAD_BYTES = 1 << 20


@dataclass(frozen=True)
class Description:
    splits: Mapping[str, list[Path]]  # each one's folders of images, or lists of them
    missing: Mapping[str, str]  # a message for each split whose path does not exist
    class_list: Path | None
    keypoints: bool = False
    labels: Path | None = None  # our own key, from `labels split`: the data set that the lists choose from
    reading: Mapping[str, Any] = field(default_factory=dict)  # how those labels are read


def is_description(path: Path) -> bool:
    return (is_yaml(path) or is_data_file(path)) and not path.is_dir()


def description_in(folder: Path) -> Path | None:
    heads = {name: read_head(folder / name, _HEAD_BYTES) for name in walk(folder, (".yaml", ".yml", ".data"), False)}
    names = [name for name, head in heads.items() if _NAMES_A_SPLIT.search(head) and _NAMES_CLASSES.search(head)]
    if not names:
        return None
    if len(names) == 1:
        return folder / names[0]
    if "data.yaml" not in names:
        raise Yolo3Error(f"{folder}: is described by {listed(names)}; name one of them")
    return folder / "data.yaml"


def has_keypoints(path: Path) -> bool:
    """Whether this YAML file, or a `data.yaml` in or above this folder, describes poses."""
    places = [path] if is_yaml(path) else [folder / "data.yaml" for folder in plain_path(path / "_").parents[:3]]
    return any(re.search(r"(?m)^kpt_shape\s*:", read_head(place, _HEAD_BYTES)) for place in places)


def read_description(path: Path, encoding: str) -> Description:
    return _read_yaml(path, encoding) if is_yaml(path) else _read_data_file(path, encoding)


def _read_data_file(path: Path, encoding: str) -> Description:
    splits, missing = {}, {}
    for key in SPELLINGS:
        try:
            if entry := data_entry(path, key, encoding):
                splits[SPELLINGS[key]] = [entry]
        except Yolo3Error as error:
            missing[SPELLINGS[key]] = str(error)
    return Description(splits, missing, data_entry(path, "names", encoding))


def _read_yaml(path: Path, encoding: str) -> Description:
    content = read_yaml(path, encoding)
    roots = [path.parent]
    if stated := _texts(content, "path", path):
        roots = [path.parent / stated[0], path.parent, Path(stated[0])]
    splits, missing = {}, {}
    for key in content:
        split = SPELLINGS.get(key.lower())
        if not split:
            continue
        entries = _texts(content, key, path)
        places = [_locate(entry, roots, path) for entry in entries]
        if None in places:
            missing[split] = f"{path}: {key} names {entries[places.index(None)][:200]!r}, which does not exist"
        elif places:
            splits[split] = [place for place in places if place]

    reading: dict[str, Any] = {}
    for key in ("format", "box_format", "encoding"):
        if values := _texts(content, key, path):
            reading[key] = values[-1]
    for images in _texts(content, "images", path):
        reading["images"] = plain_path(path.parent / images)
    labels = next((plain_path(path.parent / each) for each in _texts(content, "labels", path)), None)
    return Description(splits, missing, path if "names" in content else None, "kpt_shape" in content, labels, reading)


def _texts(content: Mapping[str, Any], key: str, path: Path) -> list[str]:
    value = content.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and "\0" not in each for each in values):
        raise Yolo3Error(f"{path}: `{key}` must be a path, or a list of paths")
    return [each.strip().replace("\\", "/") for each in values if each.strip() not in ("", "~", "null", "None")]


def _locate(entry: str, roots: list[Path], description: Path) -> Path | None:
    last_val = re.compile(r"\b(val|valid|validation)\b(?!.*\bval)")
    spellings = [last_val.sub(word, entry) for word in ("val", "valid", "validation")]
    for spelling in dict.fromkeys([entry, *spellings]):
        if place := _existing(spelling, roots, description.parent):
            copy = in_this_copy(str(plain_path(place)), description)
            return Path(copy) if copy else place
    return None


def _existing(entry: str, roots: list[Path], folder: Path) -> Path | None:
    # Roboflow writes `../train/images` for a folder that lies beside the file.
    inside = [folder / entry[3:]] if re.fullmatch(r"\.\./(train|val|valid|test)/images/?", entry) else []
    # A path from another machine, such as /content/set/images/val, often still has the right end.
    moved = [folder / end for end in endings(entry, shortest=1) if end.lower() not in IMAGE_FOLDERS]
    return next(filter(os.path.exists, (*inside, *(root / entry for root in roots), *moved, Path(entry))), None)


def yaml_text(content: Mapping[str, object]) -> bytes:
    import yaml

    return yaml.safe_dump(dict(content), allow_unicode=True, sort_keys=False).encode(errors="replace")
