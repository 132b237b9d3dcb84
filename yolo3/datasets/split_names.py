"""How splits are spelled in the names of folders and files."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from yolo3.io.listed_paths import plain_path

SPLITS = ("train", "val", "test")
SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLERS = ("images", "imgs", "labels", "annotations", "set", "data", "list", "split", "dev", "challenge")


def split_name(word: str) -> str:
    """`valid` and `Validation` are `val`. Any other word stays as it is."""
    return SPELLINGS.get(word.lower(), word)


def split_in(name: str) -> str:
    """The split that a name such as `valid`, `train2017` or `test_labels.csv` speaks of, or ""."""
    found = {SPELLINGS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPELLINGS}
    return found.pop() if len(found) == 1 else ""


def split_of_folder(name: str) -> str:
    """For `val2017`, `train_images`, `VisDrone-test-dev` or `testA`, but not for `test_site` or `train station`."""
    words = [word for word in re.findall("[a-z]+", name.lower()) if word not in _FILLERS]
    last = words[-1] if words else ""
    return SPELLINGS.get(last) or ("test" if re.fullmatch("test[abc]", last) else "")


def first_split(folders: Iterable[str]) -> str:
    """The split of the first of these folder names that has one, or ""."""
    return next(filter(None, map(split_of_folder, folders)), "")


def are_splits(found: Collection[str]) -> bool:
    """Whether folders with these splits ("" for none) declare them. A lone `train` may well hold images of trains."""
    return len(set(found)) > 1 and not set(found) <= {"", "train"}


def split_of_path(path: Path) -> str:
    """For `labels/val`, `valid/labels`, `instances_val2017.json` or `valid/_annotations.coco.json`."""
    return _own_split(part) if (part := _split_part(path)) else ""


def other_splits(path: Path) -> Iterator[Path]:
    """The same path in each other split: `xml/val` for `xml/train`, and `valid/labels` for `train/labels`."""
    if not (part := _split_part(path)) or not part.parent.is_dir():
        return
    for entry in sorted(part.parent.iterdir()):
        other = entry / plain_path(path).relative_to(part)
        if _own_split(entry) not in ("", _own_split(part)) and entry.suffix == part.suffix and other.exists():
            yield other


def _split_part(path: Path) -> Path | None:
    path = plain_path(path)
    has_role = path.is_file() or path.name.lower() in ("labels", "annotations", "images", "jpegimages")
    return next(filter(_own_split, (path, path.parent) if has_role else (path,)), None)


def _own_split(path: Path) -> str:
    return split_in(path.name) if path.is_file() else split_of_folder(path.name)
