"""SHA-256 of model files, remembered for as long as a file is untouched."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from yolo3.files import cache_folder, write_atomically

_CLOCK_STEP_SECONDS = 2  # the coarsest file systems' timestamps


def file_sha256(path: Path, is_ours: bool = False) -> str:
    """`is_ours` says that the file is only ever replaced, never changed in place."""
    status = path.stat()
    state = (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder("hashes") / hashlib.sha256(ascii(state).encode()).hexdigest()
    with suppress(OSError):
        if len(known := note.read_bytes()) == 32:
            return known.hex()
    # A file that was just written could change again without getting a new timestamp.
    settled = is_ours or time.time() - max(status.st_mtime, status.st_ctime) > _CLOCK_STEP_SECONDS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    if settled:
        with suppress(OSError):
            write_atomically(note, digest)
    return digest.hex()
