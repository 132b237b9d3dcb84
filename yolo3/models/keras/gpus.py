"""What must be known and set about the GPUs before a backend is imported."""

import hashlib
import os
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from yolo3.io.files import cache_folder

_MOST_COMPILED_GRAPHS = 40


def gpu_models() -> list[str]:
    """Asks the driver, because asking TensorFlow would cost every CPU user seconds."""
    return [] if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else _ask_the_driver()


@cache
def _ask_the_driver() -> list[str]:
    if not (tool := shutil.which("nvidia-smi")):
        return []
    try:
        listing = subprocess.run([tool, "-L"], capture_output=True, timeout=20).stdout.decode(errors="replace")
    except OSError, subprocess.TimeoutExpired:
        return []
    return [line.partition(" (UUID")[0] for line in listing.splitlines() if line.startswith("GPU")]


def hide_gpus_after(count: int) -> None:
    """For a process that is ours alone. A backend takes some memory on every GPU that it sees."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(visible[:count]) or "-1"


def set_up_gpus() -> None:
    """Memory is taken as it is needed, and TensorFlow keeps what it compiles. What the user has set stays."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    flags = os.environ.get("TF_XLA_FLAGS", "")
    if "tf_xla_persistent_cache" not in flags and gpu_models():
        with suppress(OSError):  # TensorFlow would end the run at a folder that it cannot write to
            os.environ["TF_XLA_FLAGS"] = f'{flags} --tf_xla_persistent_cache_directory="{_sound_cache()}"'.strip()


def _sound_cache() -> Path:
    """TensorFlow's own key names neither the GPU nor its own version, and it ends the run at a damaged entry."""
    from importlib.metadata import PackageNotFoundError, version

    setup = [*gpu_models(), os.environ.get("CUDA_VISIBLE_DEVICES")]
    with suppress(PackageNotFoundError):
        setup.append(version("tensorflow"))
    folder = cache_folder("xla") / hashlib.sha256(repr(setup).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=folder) as probe:
        probe.write(b"\0")
    newest_first = sorted(folder.glob("*.pb"), key=lambda entry: entry.stat().st_mtime, reverse=True)
    for age, entry in enumerate(newest_first):
        if age >= _MOST_COMPILED_GRAPHS or not _is_whole(entry.read_bytes()):
            entry.unlink()
    return folder


def _is_whole(entry: bytes) -> bool:
    """An entry is a protocol buffer of a key, a graph and its compiled code."""
    from google.protobuf import empty_pb2, message, unknown_fields

    with suppress(message.DecodeError):
        return len(unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(entry))) >= 3
    return False
