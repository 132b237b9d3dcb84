"""The pairing of names that are spelled differently on two sides."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize

# Darknet's and VOC's spellings of COCO's names.
_SPELLINGS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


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
