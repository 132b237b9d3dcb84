"""SHA-256 of model files, and other small facts about them that are slow to find, remembered in the cache."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from yolo3.io.files import cache_folder, write_atomically

_CLOCK_STEP_SECONDS = 2  # the coarsest file systems' timestamps


def recall(key: str) -> bytes | None:
    """What was remembered under this key, unless the note of it is missing or damaged."""
    with suppress(OSError):
        sealed = _note(key).read_bytes()
        if hashlib.sha256(sealed[32:]).digest() == sealed[:32]:
            return sealed[32:]
    return None


def remember(key: str, fact: bytes) -> bytes:
    with suppress(OSError):
        write_atomically(_note(key), hashlib.sha256(fact).digest() + fact)
    return fact


def remembered(key: str, find: Callable[[], bytes]) -> bytes:
    return recall(key) or remember(key, find())


def _note(key: str) -> Path:
    return cache_folder("notes") / hashlib.sha256(key.encode()).hexdigest()


def file_sha256(path: Path, is_ours: bool = False) -> str:
    """Remembered for as long as the file is untouched. `is_ours` says that it is never changed in place."""

    def digest() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    status = path.stat()
    # A file that was just written could change again without getting a new timestamp.
    if not is_ours and time.time() - max(status.st_mtime, status.st_ctime) <= _CLOCK_STEP_SECONDS:
        return digest().hex()
    state = (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return remembered(ascii(state), digest).hex()
