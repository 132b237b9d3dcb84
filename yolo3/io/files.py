"""Reading text, walking folders, writing atomically, and where our own files live."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import webencodings

from yolo3.errors import Yolo3Error

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 256 << 20
MAX_DATA_SET_BYTES = 4 << 30  # of a file that holds the boxes of many images

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout.
MODEL_DATA = _PACKAGE / "model_data" if (_PACKAGE / "model_data").is_dir() else _PACKAGE.parent / "model_data"
SAMPLE_IMAGES = _PACKAGE / "samples" if (_PACKAGE / "samples").is_dir() else _PACKAGE.parent / "test"


def cache_folder(kind: str) -> Path:
    import platformdirs

    return Path(os.environ.get("YOLO3_CACHE") or platformdirs.user_cache_dir("yolo3")) / kind


def read_bytes(path: PathLike, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of many small files is slow)
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise Yolo3Error(f"{path}: has {size >> 20:,} MB, and the limit for such a file is {limit >> 20:,} MB")
            return file.read()
    except (OSError, ValueError) as error:
        raise Yolo3Error(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from error


def decode_text(data: bytes, path: PathLike, encoding: str = "utf-8") -> str:
    """A byte-order mark wins over `encoding`."""
    try:
        return webencodings.decode(data, encoding, errors="strict")[0]
    except LookupError as error:
        raise Yolo3Error(f"the encoding {encoding} is unknown; try gbk, big5, shift_jis or windows-1252") from error
    except UnicodeDecodeError as error:
        raise Yolo3Error(
            f"{path}: is not {encoding} text (byte {error.start}); save it as UTF-8, or give `encoding`, such as gbk"
        ) from error


def read_text(path: PathLike, encoding: str = "utf-8", limit: int = MAX_TEXT_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path, encoding)


def read_head(path: PathLike, size: int, encoding: str = "utf-8") -> str:
    """The start of a file, to tell its format by. Its faults are left to the reader that then takes it."""
    with suppress(OSError, ValueError), open(path, "rb") as file:  # noqa: PTH123
        return webencodings.decode(file.read(size), webencodings.lookup(encoding) or "utf-8")[0]
    return ""


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The stripped lines that are neither blank nor comments, each with its number."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [(number, line) for number, line in lines if line and line != "#" and not line.startswith("# ")]


def walk(
    folder: Path, suffixes: Collection[str], recursive: bool = True, broken_links: list[str] | None = None
) -> list[str]:
    """Sorted relative paths, with `/`, of the files under `folder` that end in a suffix, in any letter case.

    Hidden files and macOS litter are left out. Links that lead nowhere, and may have led to a folder, are added to
    `broken_links`.
    """
    endings = tuple(suffixes)

    def below(parent: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
        real = os.path.realpath(parent)
        if real in ancestors:  # a link that leads back up
            return
        with os.scandir(parent) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                if not entry.is_dir():
                    if entry.name.lower().endswith(endings):
                        yield prefix + entry.name
                    elif broken_links is not None and _is_broken_folder_link(entry):
                        broken_links.append(prefix + entry.name)
                elif recursive:
                    yield from below(entry.path, f"{prefix}{entry.name}/", ancestors | {real})

    return sorted(below(str(folder), "", frozenset()))


def _is_broken_folder_link(entry: os.DirEntry[str]) -> bool:
    return (
        entry.is_symlink()
        and not entry.is_file()
        and not entry.name.lower().endswith((".txt", ".xml", ".json", ".csv"))
    )


def optional_path(path: PathLike | None) -> Path | None:
    return Path(path) if path else None


def content_id(path: PathLike | bytes) -> str:
    """The same for every copy of a file, under any name, and for its bytes."""
    import hashlib

    with BytesIO(path) if isinstance(path, bytes) else open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def has_file(folder: Path, name: str) -> bool:
    """For a name from inside a file. `Path.is_file` raises on one that is too long."""
    return os.path.isfile(folder / name)  # noqa: PTH113


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0]


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden name to write to. It becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(8).hex()}{path.suffix.lower()}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if str(error.filename) in ("None", str(temporary)):
            error.filename = path  # the user has never heard of the hidden name
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)
