"""Class lists, and the pairing of names that are spelled differently on two sides."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from unicodedata import normalize

from yolo3.darknet_data import follow
from yolo3.errors import Yolo3Error, listed
from yolo3.files import MODEL_DATA, numbered_lines, read_text

# Darknet's and VOC's spellings of COCO's names.
_SPELLINGS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def read_class_names(path: Path, encoding: str = "utf-8") -> tuple[str, ...]:
    """One name a line, or the `names` of a YOLO data set's YAML file or of Darknet's `.data` file."""
    path = follow(path, "names", encoding)
    text = read_text(path, encoding)
    names = _yaml_names(path, text) if path.suffix.lower() in (".yaml", ".yml") else _plain_names(text)
    if not names:
        raise Yolo3Error(f"{path}: holds no class names; write one a line")
    if repeated := [name for name, count in Counter(map(txt_name, names)).items() if count > 1]:
        raise Yolo3Error(f"{path}: lists {listed(repeated)} more than once; give each class a name of its own")
    return names


def _plain_names(text: str) -> tuple[str, ...]:
    return tuple(" ".join(line.split()) for _, line in numbered_lines(text))


def _yaml_names(path: Path, text: str) -> tuple[str, ...]:
    import yaml

    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # every value stays text, `no` and `1` included
        names = names if isinstance(names, list) else [names[str(index)] for index in range(len(names))]
        return tuple(name.strip() for name in names)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Yolo3Error(f"{path}: needs `names`, as a list or numbered from 0") from error


def standard_classes(data_set: str) -> tuple[str, ...]:
    """The names of 'coco' or 'voc', in Darknet's order and spelling."""
    return read_class_names(MODEL_DATA / f"{data_set}_classes.txt")


def txt_name(name: str) -> str:
    """A class name as one field of a line."""
    return "_".join(name.split())


def loose_name(name: str) -> str:
    """A class name without the differences of letter case, `_` and Darknet's spelling."""
    plain = " ".join(normalize("NFC", name).replace("_", " ").casefold().split())
    return _SPELLINGS.get(plain, plain)


def pair_names(ours: Sequence[str], theirs: Sequence[str], keys: Iterable[Callable[[str], object]]) -> list[int]:
    """For each of `ours`, the position of its partner in `theirs`, or -1.

    Equal names pair first. Each key in turn then pairs the rest, but only where one name on each side has it.
    """
    positions = {name: position for position, name in enumerate(theirs)}
    partners = [positions.get(name, -1) for name in ours]
    for key in keys:
        taken = set(partners)
        if -1 not in taken or len(taken) > len(theirs):
            break
        their_keys = _unique_keys(theirs, key)
        for value, position in _unique_keys(ours, key).items():
            if partners[position] < 0 and their_keys.get(value, -1) not in taken:
                partners[position] = their_keys[value]
    return partners


def _unique_keys(names: Sequence[str], key: Callable[[str], object]) -> dict[object, int]:
    values = [key(name) for name in names]
    counts = Counter(values)
    return {value: position for position, value in enumerate(values) if counts[value] == 1 and value is not None}


def pair_classes(ours: Sequence[str], theirs: Sequence[str]) -> list[int]:
    return pair_names(ours, theirs, (txt_name, loose_name))
