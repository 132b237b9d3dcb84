"""Paths as lists and data set files give them: relative to almost anything, or from another machine."""

import os
from collections.abc import Iterator
from pathlib import Path


def locate_listed(entry: str, list_file: Path) -> str:
    """The absolute path of a list's entry: from the list's folder, the working folder, or the folder above the list.

    Failing those, the end of the entry is looked for in the list's folder. Links are kept.
    """
    name = entry.strip('"').replace("\\", "/")
    folder = os.path.dirname(os.path.abspath(list_file))
    if os.path.exists(nearest := os.path.join(folder, name)):
        copy = in_this_copy(name, list_file) if os.path.isabs(name) else None
        return copy or os.path.abspath(nearest)
    places = [name, os.path.join(os.path.dirname(folder), name), *(os.path.join(folder, end) for end in endings(name))]
    with_folder = (place for place in (nearest, *places[1:]) if os.path.isdir(os.path.dirname(place)))
    return os.path.abspath(next(filter(os.path.exists, places), None) or next(with_folder, nearest))


def in_this_copy(path: str, named_in: Path) -> str | None:
    """If `named_in` is in a copy of a project and `path` is in the original, the same path in the copy."""
    folder, name = os.path.split(os.path.abspath(named_in))
    original = os.path.dirname(path)
    while not path.startswith(folder + os.sep) and original != os.path.dirname(original):
        if os.path.isfile(os.path.join(original, name)):
            own = os.path.join(folder, os.path.relpath(path, original))
            return own if os.path.exists(own) else None
        original = os.path.dirname(original)
    return None


def endings(name: str, shortest: int = 2) -> Iterator[str]:
    """`a/b/c/d` gives `b/c/d` and `c/d`."""
    parts = name.strip("/").split("/")[-20:]
    return ("/".join(parts[start:]) for start in range(1, len(parts) - shortest + 1))


def real_paths(paths: list[Path] | list[str]) -> list[str]:
    """One spelling for each file, however its folder was reached."""
    folders: dict[str, str] = {}
    real = []
    for path in paths:
        folder, name = os.path.split(path)
        if folder not in folders:
            folders[folder] = os.path.realpath(folder) if "\0" not in folder else folder
        real.append(os.path.join(folders[folder], name))
    return real


def relative_path(path: Path, start: Path) -> str:
    """With `/`. On Windows, a path on another drive stays absolute."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return path.absolute().as_posix()


def plain_path(path: Path) -> Path:
    """Absolute and without `..`, but with its links kept."""
    return Path(os.path.abspath(path))


def short_path(path: Path) -> str:
    """For a message: from the working folder, if it lies there."""
    path = plain_path(path) if path.is_absolute() else path
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
