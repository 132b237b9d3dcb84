"""Keeps each model's folded ONNX graph on disk, keyed by content, for an engine to map into memory."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from numpy.typing import NDArray

from yolo3.files import atomic_path, cache_folder, write_atomically
from yolo3.network.description import Network
from yolo3.network.hashing import file_sha256

T = TypeVar("T")

GRAPH_VERSION = 1  # raise it whenever the graph of a network changes
_MAX_CACHE_BYTES = 2 << 30
_ALIGNMENT = 64
_DATA, _SEAL = ".data", ".sha256"


def load_graph(network: Network, winograd: bool, load: Callable[[Path], T]) -> T:
    """`load` applied to the network's ONNX file. A damaged one is rebuilt first."""
    if fingerprint := network.fingerprint():
        key = hashlib.sha256(f"{GRAPH_VERSION} {fingerprint} {winograd}".encode()).hexdigest()[:32]
        path = cache_folder("graphs") / f"{key}.onnx"
        with suppress(OSError, RuntimeError):  # a cache that is full or read-only only costs time
            if not _is_intact(path):
                _write_graph(network, winograd, path)
                _drop_least_recently_used(path.parent)
            with suppress(OSError):
                os.utime(path.with_suffix(_SEAL))
            return load(path)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "model.onnx")
        _write_graph(network, winograd, path)
        return load(path)


def _is_intact(path: Path) -> bool:
    try:
        return path.with_suffix(_SEAL).read_bytes() == _seal(path)
    except OSError:
        return False


def _seal(path: Path) -> bytes:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {file_sha256(path.with_suffix(_DATA))}".encode()


def _write_graph(network: Network, winograd: bool, path: Path) -> None:
    """Each kernel goes straight to a file beside the graph, so that only one is in memory at a time."""
    from onnx import TensorProto, helper

    from yolo3.network.onnx_graph import build_onnx

    data_path = path.with_suffix(_DATA)
    with atomic_path(data_path) as temporary, temporary.open("wb") as data:

        def store(array: NDArray[Any], name: str) -> TensorProto:
            data.write(bytes(-data.tell() % _ALIGNMENT))
            data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=data_type, dims=array.shape, data_location=TensorProto.EXTERNAL)
            for key, value in (("location", data_path.name), ("offset", data.tell()), ("length", array.nbytes)):
                tensor.external_data.add(key=key, value=str(value))
            data.write(array.tobytes())
            return tensor

        model = build_onnx(network, winograd, store=store)
    write_atomically(path, model.SerializeToString())
    if network.fingerprint():
        file_sha256(data_path, is_ours=True)
        write_atomically(path.with_suffix(_SEAL), _seal(path))


def _drop_least_recently_used(folder: Path) -> None:
    total = 0
    with suppress(OSError):  # another process is removing them too, or has one open
        seals = sorted(folder.glob("[0-9a-f]" * 32 + _SEAL), key=lambda path: -path.stat().st_mtime)
        for age, seal in enumerate(seals):
            total += seal.with_suffix(_DATA).stat().st_size
            if age and total > _MAX_CACHE_BYTES:
                for suffix in (_SEAL, ".onnx", _DATA):
                    seal.with_suffix(suffix).unlink()
