"""A folder of results that knows which of its files are ours."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from yolo3.errors import Yolo3Error, counted
from yolo3.io.files import write_atomically

LEDGER_VERSION = 1


def ledger_path(folder: Path, job: str) -> Path:
    return folder / f".yolo3-{job}"


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other runs out of the folder. The system lifts the lock if the process dies."""
    from filelock import FileLock, Timeout

    _make_folder(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".yolo3-lock", timeout=0))
        except Timeout as error:
            raise Yolo3Error(
                f"{folder}: another run is writing there; wait for it, or choose another --output"
            ) from error
        yield


def written_files(folder: Path, job: str) -> set[str]:
    """The names in a job's ledger."""
    return {entry[0] for entry in _ledger_entries(ledger_path(folder, job))}


def unchanged_files(folder: Path, job: str) -> dict[str, tuple[int, int]]:
    """Those that are still as the job wrote them, each with its size and checksum."""
    files = {}
    for name, size, crc in _ledger_entries(ledger_path(folder, job)):
        with suppress(OSError, ValueError):  # it is gone
            if _checksum(folder / name) == (size, crc):
                files[name] = size, crc
    return files


def _ledger_entries(ledger: Path) -> Iterator[tuple[str, int, int]]:
    with suppress(FileNotFoundError, NotADirectoryError), ledger.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):  # the header, or a line cut by a kill
                name, size, crc = json.loads(line)
                if not Path(name).is_absolute() and ".." not in Path(name).parts:
                    yield name, size, crc


def _make_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise Yolo3Error(f"{path}: is a file; --output needs a folder")
    path.mkdir(parents=True, exist_ok=True)


class OutputFolder:
    """Writes one job's files, listing each with its checksum in a ledger before it appears.

    The next run of that job removes the listed files that are unchanged. Anything else is the user's: it is never
    removed, and a run that plans to overwrite it stops before it changes anything.
    """

    def __init__(self, path: Path, job: str, planned: Sequence[str], keep: Collection[str] | None = ()) -> None:
        """`planned` are the files to come, as far as they are known. Ours in `keep` stay; None keeps all."""
        _make_folder(path)
        self.path = path
        self._ledger = ledger_path(path, job)
        self._parts = 0
        if len(set(planned)) < len(planned):
            raise Yolo3Error(f"{path}: two results would be called {Counter(planned).most_common(1)[0][0]}; rename one")
        ours = unchanged_files(path, job)
        self._refuse([name for name in planned if name not in ours and os.path.lexists(f"{path}/{name}")])
        self.kept = set(ours) if keep is None else {name for name in keep if name in ours}
        stale = [name for name in ours if name not in self.kept]  # oldest first, so a run's record goes first
        for name in stale:
            (path / name).unlink()
        for folder in sorted({parent for name in stale for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):  # it holds something else
                (path / folder).rmdir()
        for part in [entry for entry in path.iterdir() if entry.name.startswith(f"{self._ledger.name}.part-")]:
            part.unlink()  # left by a kill
        lines = [{"version": LEDGER_VERSION}, *([name, *ours[name]] for name in ours if name in self.kept)]
        write_atomically(self._ledger, "".join(json.dumps(line) + "\n" for line in lines).encode())
        self._replaceable = self.kept | set(planned[:1])

    @classmethod
    def replace_all(cls, path: Path, job: str, files: Mapping[str, bytes]) -> None:
        folder = cls(path, job, list(files))
        for name, data in files.items():
            folder.write(name, data)

    def write(self, name: str, data: bytes) -> None:
        with self._part(name) as part:
            part.write_bytes(data)
            self._commit(part, name, (len(data), zlib.crc32(data)))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A hidden path to write to. It becomes the file when the block ends."""
        with self._part(name) as part:
            yield part
            self._commit(part, name, _checksum(part))

    @contextmanager
    def growing(self, name: str) -> Iterator[Callable[[bytes], None]]:
        """A function that appends to a file, which appears when the block ends."""
        with self.writing(name) as part:

            def append(data: bytes) -> None:
                with part.open("ab") as file:  # not held open: there may be a file for each of 1,000 classes
                    file.write(data)

            part.touch()
            yield append

    @contextmanager
    def _part(self, name: str) -> Iterator[Path]:
        self._parts += 1
        part = Path(f"{self._ledger}.part-{self._parts}{Path(name).suffix}")
        try:
            yield part
        except BaseException as error:
            part.unlink(missing_ok=True)
            if isinstance(error, OSError) and error.filename in (None, str(part)):
                error.filename = self.path / name
            raise

    def _commit(self, part: Path, name: str, checksum: tuple[int, int]) -> None:
        file = self.path / name
        if name not in self._replaceable and os.path.lexists(file):
            self._refuse([name])
        with self._ledger.open("a") as ledger:
            ledger.write(json.dumps([name, *checksum]) + "\n")
        file.parent.mkdir(parents=True, exist_ok=True)
        part.replace(file)

    def _refuse(self, foreign: list[str]) -> None:
        if foreign:
            raise Yolo3Error(
                f"{self.path / foreign[0]}: would be overwritten, but yolo3 did not write it or it was edited since"
                f" ({counted(len(foreign), 'such file')}); move it away or choose another --output"
            )


def _checksum(path: Path) -> tuple[int, int]:
    crc = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 16):
            crc = zlib.crc32(block, crc)
        return file.tell(), crc
