"""A folder of results that knows which of its files are ours."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from yolo3.errors import Yolo3Error, counted
from yolo3.files import atomic_path, write_atomically

LEDGER_VERSION = 1


def ledger_path(folder: Path, job: str) -> Path:
    return folder / f".yolo3-{job}"


class OutputFolder:
    """Writes one job's files, listing each with its checksum in a ledger first.

    The next run of that job removes the listed files that are unchanged. Anything else is the user's: it is never
    removed, and a run that would overwrite it stops before it changes anything.
    """

    def __init__(self, path: Path, job: str, planned: Sequence[str], keep: Collection[str] = ()) -> None:
        """`planned` are the files that will be written. Those in `keep` are shared with other jobs, and stay."""
        if path.exists() and not path.is_dir():
            raise Yolo3Error(f"{path}: is a file; --output needs a folder")
        self.path = path
        self._ledger = ledger_path(path, job)
        self._lock = Lock()
        if len(set(planned)) < len(planned):
            raise Yolo3Error(f"{path}: two results would be called {Counter(planned).most_common(1)[0][0]}; rename one")
        ours = self._unchanged_files().difference(keep)
        foreign = [name for name in planned if name not in ours and os.path.lexists(f"{path}/{name}")]
        if foreign:
            raise Yolo3Error(
                f"{path / foreign[0]}: would be overwritten, but yolo3 did not write it or it was edited since"
                f" ({counted(len(foreign), 'such file')}); move it away or choose another --output"
            )
        for name in ours:
            (path / name).unlink()
        for folder in sorted({parent for name in ours for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):  # it holds something else
                (path / folder).rmdir()
        write_atomically(self._ledger, json.dumps({"version": LEDGER_VERSION}).encode() + b"\n")

    @classmethod
    def replace_all(cls, path: Path, job: str, files: Mapping[str, bytes]) -> None:
        folder = cls(path, job, list(files))
        for name, data in files.items():
            folder.write(name, data)

    def write(self, name: str, data: bytes) -> None:
        self._record(name, len(data), zlib.crc32(data))
        write_atomically(self.path / name, data)

    @contextmanager
    def growing(self, name: str) -> Iterator[Callable[[bytes], None]]:
        """A function that appends to a file, which appears when the block ends."""
        size = checksum = 0
        with atomic_path(self.path / name) as temporary:

            def append(data: bytes) -> None:
                nonlocal size, checksum
                size, checksum = size + len(data), zlib.crc32(data, checksum)
                with temporary.open("ab") as file:  # not held open: there may be a file for each of 1,000 classes
                    file.write(data)

            temporary.touch()
            yield append
            self._record(name, size, checksum)

    def _record(self, name: str, size: int, checksum: int) -> None:
        with self._lock, self._ledger.open("a") as ledger:
            ledger.write(json.dumps([name, size, checksum]) + "\n")

    def _unchanged_files(self) -> set[str]:
        names = set()
        if self._ledger.is_file():
            for line in self._ledger.read_bytes().splitlines()[1:]:
                with suppress(ValueError, TypeError, OSError):  # a line cut by a crash, or a file that is gone
                    name, size, checksum = json.loads(line)
                    file = self.path / name
                    inside = not Path(name).is_absolute() and ".." not in Path(name).parts
                    if inside and file.stat().st_size == size and zlib.crc32(file.read_bytes()) == checksum:
                        names.add(name)
        return names
