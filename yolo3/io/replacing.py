"""The one rule for writing over a file.

The old result stays until the new one is complete, and what cannot be made again is never replaced without `force`.
Every command asks `require_replaceable` before it works, and writes through `atomic_path` or an `OutputFolder`.
"""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from yolo3.errors import Yolo3Error, counted

_NOT_OURS = "it was not written by yolo3, or it was edited since"
# How our plots and our JSON of scores begin.
_DERIVED = re.compile(rb'\A\{\n  "format": "yolo3 |\A\x89PNG.{0,200}tEXtSoftware\0yolo3', re.DOTALL)


def require_replaceable(
    paths: Iterable[Path], force: bool, can_be_made_again: Callable[[Path], bool], why: str = _NOT_OURS
) -> None:
    """`why` says what is the matter with a file that cannot be made again. A folder or a device is never replaced."""
    kept = []
    for path in filter(os.path.lexists, paths):
        if path.exists() and not path.is_file():
            raise Yolo3Error(f"{path}: is {'a folder' if path.is_dir() else 'not a plain file'}; choose another name")
        if not force and not (path.exists() and can_be_made_again(path)):
            kept.append(path)
    if kept:
        others = f" ({counted(len(kept), 'such file')})" if len(kept) > 1 else ""
        raise Yolo3Error(
            f"{kept[0]}: would be overwritten, but {why}{others}; choose another output, or give `force=True`"
        )


def is_empty(path: Path) -> bool:
    """As `mktemp` leaves a file."""
    return path.stat().st_size == 0


def is_derived(path: Path) -> bool:
    """Whether it is a plot or a file of scores, which a command makes again from its inputs."""
    with path.open("rb") as file:
        return is_empty(path) or bool(_DERIVED.match(file.read(300)))
