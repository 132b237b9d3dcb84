"""Files that list class names."""

from collections import Counter
from pathlib import Path
from typing import Any

from yolo3.errors import Yolo3Error, listed
from yolo3.io.darknet_data import follow
from yolo3.io.files import MODEL_DATA, numbered_lines, read_text
from yolo3.structures.class_names import txt_name

_MAX_YAML_BYTES = 4 << 20


def read_class_names(path: Path, encoding: str = "utf-8") -> tuple[str, ...]:
    """One name a line, or the `names` of a YOLO data set's YAML file or of Darknet's `.data` file."""
    path = follow(path, "names", encoding)
    names = _yaml_names(path, encoding) if is_yaml(path) else _plain_names(read_text(path, encoding))
    if not names:
        raise Yolo3Error(f"{path}: holds no class names; write one a line")
    if "" in names:
        raise Yolo3Error(f"{path}: class {names.index('')} has no name")
    if repeated := [name for name, count in Counter(map(txt_name, names)).items() if count > 1]:
        raise Yolo3Error(f"{path}: lists {listed(repeated)} more than once; give each class a name of its own")
    return names


def _plain_names(text: str) -> tuple[str, ...]:
    return tuple(" ".join(line.split()) for _, line in numbered_lines(text))


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_yaml(path: Path, encoding: str) -> dict[str, Any]:
    """Every value stays text, `no` and `1` included, and no tag is run."""
    import yaml

    try:
        content = yaml.load(read_text(path, encoding, _MAX_YAML_BYTES).expandtabs(2), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise Yolo3Error(f"{path}: is not YAML: {' '.join(str(error).split())[:300]}") from error
    if not isinstance(content, dict):
        raise Yolo3Error(f"{path}: needs keys such as `train`, `val` and `names`")
    return content


def _yaml_names(path: Path, encoding: str) -> tuple[str, ...]:
    try:
        names = read_yaml(path, encoding)["names"]
        names = names if isinstance(names, list) else [names[str(index)] for index in range(len(names))]
        return tuple(name.strip() for name in names)
    except (KeyError, TypeError, AttributeError) as error:
        raise Yolo3Error(f"{path}: needs `names`, as a list or numbered from 0") from error


def standard_classes(data_set: str) -> tuple[str, ...]:
    """The names of 'coco' or 'voc', in Darknet's order and spelling."""
    return read_class_names(MODEL_DATA / f"{data_set}_classes.txt")
