"""A folder of results that knows which of its files are ours."""

import os
import shutil
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.ledger import Entry, add_to_ledger, checksum, ledger_path, unchanged_files, write_ledger
from yolo3.io.replacing import require_replaceable

Contents = Mapping[str, bytes | Path]  # each file's bytes, or a file to copy


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other runs out of the folder. The system lifts the lock if the process dies."""
    from filelock import FileLock, Timeout

    _make_folder(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".yolo3-lock", timeout=0))
        except Timeout as error:
            message = f"{folder}: another run is writing there; wait for it, or choose another `output`"
            raise Yolo3Error(message) from error
        yield


def _make_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise Yolo3Error(f"{path}: is a file; `output` needs a folder")
    path.mkdir(parents=True, exist_ok=True)


def holds_the_same(path: Path, content: bytes | Path) -> bool:
    return path.read_bytes() == (content.read_bytes() if isinstance(content, Path) else content)


class OutputFolder:
    """Writes one job's files, and lists each with its checksum in a ledger before it appears.

    A listed file that is unchanged can be made again, so the job may replace or remove it. Anything else is the user's.
    """

    def __init__(self, path: Path, job: str, force: bool = False) -> None:
        _make_folder(path)
        self.path, self._job, self._force = path, job, force
        self.ours = unchanged_files(path, job)
        self._ledger = ledger_path(path, job)
        self._part_prefix, self._parts = f"{self._ledger.name}.part-", 0
        self._has_ledger = False

    @classmethod
    def replace_all(cls, path: Path, job: str, files: Mapping[str, bytes], force: bool = False) -> None:
        """These files take the place of the job's earlier ones."""
        folder = cls(path, job, force)
        folder.require_room(list(files), files)
        folder.write_together(files)
        folder.prune(keep=files)

    def require_room(self, planned: Sequence[str], contents: Contents | None = None) -> None:
        """Stops if one of the user's files is in the way, unless it already has the planned contents."""
        if len(set(planned)) < len(planned):
            twice = Counter(planned).most_common(1)[0][0]
            raise Yolo3Error(f"{self.path}: two results would be called {twice}; rename one")
        taken = {
            self.path / name: name
            for name in planned
            if name not in self.ours and os.path.lexists(f"{self.path}/{name}")
        }
        # A folder of our own results is not the user's. Writing a file there fails, but only that file.
        taken = {path: name for path, name in taken.items() if not (path.is_dir() and self._has_files_in(name))}

        def has_planned_contents(path: Path) -> bool:
            return bool(contents and holds_the_same(path, contents[taken[path]]))

        require_replaceable(taken, self._force, has_planned_contents)

    def _has_files_in(self, folder: str) -> bool:
        return any(name.startswith(f"{folder}/") for name in self.ours)

    def write(self, name: str, data: bytes) -> None:
        """This runs for every image, so it keeps to plain strings, which are much quicker than paths."""
        with self._part(name) as part:
            with open(part, "wb") as file:
                file.write(data)
            if name not in self.ours and os.path.lexists(f"{self.path}/{name}"):
                self.require_room([name])
            self.move_in({name: (part, Entry(len(data), zlib.crc32(data)))})

    def write_together(self, files: Contents, describe: Callable[[str, Entry], Entry] | None = None) -> None:
        """No file appears until all are written. The caller has made sure that they may replace what is there.

        `describe` adds to a file's entry in the ledger.
        """
        with ExitStack() as stack:
            parts = {}
            for name, content in files.items():
                with self._part(name) as hidden:
                    part = Path(hidden)
                    stack.callback(part.unlink, missing_ok=True)
                    if isinstance(content, Path):
                        shutil.copyfile(content, part)
                        parts[name] = part, Entry(*checksum(part))
                    else:
                        part.write_bytes(content)
                        parts[name] = part, Entry(len(content), zlib.crc32(content))
            if describe:
                parts = {name: (part, describe(name, entry)) for name, (part, entry) in parts.items()}
            self.move_in(parts)
            stack.pop_all()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A hidden path to write to. It becomes the file when the block ends."""
        with self._part(name) as part:
            yield Path(part)
            self.require_room([name])
            self.move_in({name: (part, Entry(*checksum(part)))})

    @contextmanager
    def growing(self, name: str) -> Iterator[Callable[[bytes], None]]:
        """A function that appends to a file, which appears when the block ends."""
        with self.writing(name) as part:

            def append(data: bytes) -> None:
                with part.open("ab") as file:  # not held open: there may be a file for each of 1,000 classes
                    file.write(data)

            part.touch()
            yield append

    def move_in(self, files: Mapping[str, tuple[Path | str, Entry]]) -> None:
        """Complete files become results, in this order."""
        self._start()
        for folder in {name.rpartition("/")[0] for name in files}:
            if not os.path.isdir(f"{self.path}/{folder}"):
                (self.path / folder).mkdir(parents=True, exist_ok=True)
        add_to_ledger(self._ledger, ((name, entry) for name, (_, entry) in files.items()))
        for name, (source, entry) in files.items():
            os.replace(source, f"{self.path}/{name}")
            self.ours[name] = entry

    def prune(self, keep: Collection[str]) -> None:
        """Removes our other files."""
        stale = [name for name in self.ours if name not in keep]
        for name in stale:
            (self.path / name).unlink(missing_ok=True)
            del self.ours[name]
        folders = {name.rpartition("/")[0] for name in stale}
        with_parents = {parent for folder in folders for parent in Path(folder, "_").parents[:-1]}
        for folder in sorted(with_parents, reverse=True):
            with suppress(OSError):  # it holds something else
                (self.path / folder).rmdir()
        write_ledger(self.path, self._job, self.ours)

    def _start(self) -> None:
        """Removes what a killed run may have left: hidden partial files, and an unfinished line in the ledger."""
        if not self._has_ledger:
            for name in os.listdir(self.path):
                if name.startswith(self._part_prefix):
                    (self.path / name).unlink()
            write_ledger(self.path, self._job, self.ours)
            self._has_ledger = True

    @contextmanager
    def _part(self, name: str) -> Iterator[str]:
        self._start()
        self._parts += 1
        part = f"{self.path}/{self._part_prefix}{self._parts}{os.path.splitext(name)[1]}"
        try:
            yield part
        except BaseException as error:
            Path(part).unlink(missing_ok=True)
            if isinstance(error, OSError) and error.errno and error.filename in (None, part, str(Path(part))):
                raise OSError(error.errno, error.strerror, self.path / name) from error
            raise
