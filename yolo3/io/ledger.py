"""The hidden list of the files that one job has written into a folder, each with its checksum."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from yolo3.io.files import write_atomically

LEDGER_VERSION = 2  # version 1 has no origins


class Entry(NamedTuple):
    size: int
    crc: int
    origin: str = ""  # what the file was made from, where another source could have the same names
    images: dict[str, int] | None = None  # the sizes in bytes of some of its images, to notice replaced images


def ledger_path(folder: Path, job: str) -> Path:
    return folder / f".yolo3-{job}"


def ledger_entries(folder: Path, job: str) -> Iterator[tuple[str, Entry]]:
    """Oldest first. A name may come twice, since a file is listed before it replaces the old one."""
    with suppress(FileNotFoundError, NotADirectoryError), ledger_path(folder, job).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):  # the header, or a line that a killed run left unfinished
                name, *fields = json.loads(line)
                if not Path(name).is_absolute() and ".." not in Path(name).parts:
                    yield name, Entry(*fields)


def written_files(folder: Path, job: str) -> set[str]:
    return {name for name, _ in ledger_entries(folder, job)}


def unchanged_files(folder: Path, job: str) -> dict[str, Entry]:
    """Those that are still as the job wrote them."""
    files = {}
    for name, entry in ledger_entries(folder, job):
        with suppress(OSError, ValueError):  # it is gone
            if checksum(f"{folder}/{name}") == (entry.size, entry.crc):
                files[name] = entry
    return files


def checksum(path: Path | str) -> tuple[int, int]:
    crc = 0
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of many small files is slow)
        while block := file.read(1 << 16):
            crc = zlib.crc32(block, crc)
        return file.tell(), crc


def write_ledger(folder: Path, job: str, entries: Mapping[str, Entry]) -> None:
    header = json.dumps({"version": LEDGER_VERSION})
    write_atomically(ledger_path(folder, job), f"{header}\n{_lines(entries.items())}".encode())


def add_to_ledger(ledger: Path, entries: Iterable[tuple[str, Entry]]) -> None:
    with ledger.open("ab") as file:
        file.write(_lines(entries).encode())


def _lines(entries: Iterable[tuple[str, Entry]]) -> str:
    lines = []
    for name, entry in entries:
        fields = [name, *entry] if entry.origin else [name, entry.size, entry.crc]
        lines.append(json.dumps(fields) + "\n")
    return "".join(lines)
