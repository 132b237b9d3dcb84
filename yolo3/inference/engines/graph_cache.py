"""Keeps each model's folded graph on disk in OpenVINO's format, keyed by content, to be mapped into memory."""

import hashlib
import mmap
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from numpy.typing import NDArray

from yolo3.io.files import atomic_path, cache_folder, write_atomically
from yolo3.models.exported import ExportedWeights
from yolo3.models.hashing import file_sha256
from yolo3.models.network import Network

GRAPH_VERSION = 1  # raise it whenever the graph of a network changes
_MAX_CACHE_BYTES = 2 << 30
_WEIGHTS, _SEAL, _COMPILED = ".bin", ".sha256", ".compiled"


class Graph(NamedTuple):
    xml: bytes
    weights: mmap.mmap | bytearray
    path: Path

    @classmethod
    def at(cls, path: Path) -> Graph:
        with path.with_suffix(_WEIGHTS).open("rb") as file:
            return cls(path.read_bytes(), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), path)

    @contextmanager
    def compiled_folder(self, conditions: str) -> Iterator[str]:
        """For OpenVINO's own cache of the graph as compiled under `conditions`, or "" if there can be none.

        OpenVINO neither writes that atomically nor checks it, so it is made aside and sealed.
        """
        folder = self.path.with_suffix(_COMPILED) / hashlib.sha256(conditions.encode()).hexdigest()[:16]
        try:
            folder.parent.mkdir(exist_ok=True)
            aside = None if _is_sealed(folder) else TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True)
        except OSError:
            yield ""
            return
        with aside or nullcontext(str(folder)) as place:
            yield place
            if aside:
                with suppress(OSError):  # another process was quicker
                    shutil.rmtree(folder, ignore_errors=True)
                    Path(place).rename(folder)
                    write_atomically(folder / _SEAL, _folder_seal(folder, is_ours=True))


def _folder_seal(folder: Path, is_ours: bool = False) -> bytes:
    return " ".join(file_sha256(path, is_ours) for path in sorted(folder.glob("*.blob"))).encode()


def _is_sealed(folder: Path) -> bool:
    return (folder / _SEAL).is_file() and (folder / _SEAL).read_bytes() == _folder_seal(folder) != b""


def load_graph(ov: Any, network: Network, winograd: bool) -> Graph:
    """A damaged entry is rebuilt first."""
    if fingerprint := network.fingerprint():
        size = network.size if network.has_fixed_size else ""
        key = hashlib.sha256(f"{GRAPH_VERSION} {ov.__version__} {fingerprint} {winograd}{size}".encode()).hexdigest()
        path = cache_folder("graphs") / f"{key[:32]}.xml"
        with suppress(OSError, RuntimeError):  # a cache that is full or read-only only costs time
            if not _is_intact(path):
                _write_graph(ov, network, winograd, path)
                file_sha256(path.with_suffix(_WEIGHTS), is_ours=True)
                write_atomically(path.with_suffix(_SEAL), _seal(path))
                _drop_least_recently_used(path.parent)
            with suppress(OSError):
                os.utime(path.with_suffix(_SEAL))
            return Graph.at(path)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "model.xml")
        _write_graph(ov, network, winograd, path)
        weights = bytearray(path.with_suffix(_WEIGHTS).stat().st_size)  # not mapped, or Windows could not delete it
        with path.with_suffix(_WEIGHTS).open("rb") as file:
            file.readinto(weights)
        return Graph(path.read_bytes(), weights, path)


def _is_intact(path: Path) -> bool:
    try:
        return path.with_suffix(_SEAL).read_bytes() == _seal(path)
    except OSError:
        return False


def _seal(path: Path) -> bytes:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {file_sha256(path.with_suffix(_WEIGHTS))}".encode()


def _write_graph(ov: Any, network: Network, winograd: bool, path: Path) -> None:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        weights = network.weights
        source = weights.path if isinstance(weights, ExportedWeights) else _write_onnx(network, winograd, Path(folder))
        with atomic_path(path) as xml, atomic_path(path.with_suffix(_WEIGHTS)) as data:
            ov.serialize(ov.Core().read_model(source), str(xml), str(data))


def _write_onnx(network: Network, winograd: bool, folder: Path) -> Path:
    """Each kernel goes straight to a file, so that only one is in memory at a time."""
    from onnx import TensorProto, helper

    from yolo3.models.onnx.graph import build_onnx

    with (folder / "data").open("wb") as data:

        def store(array: NDArray[Any], name: str) -> TensorProto:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL)
            for key, value in (("location", "data"), ("offset", data.tell()), ("length", array.nbytes)):
                tensor.external_data.add(key=key, value=str(value))
            data.write(array.tobytes())
            return tensor

        (folder / "model.onnx").write_bytes(build_onnx(network, winograd, store=store).SerializeToString())
    return folder / "model.onnx"


def _drop_least_recently_used(folder: Path) -> None:
    total, seals = 0, []
    with suppress(OSError):  # another process is removing them too
        seals = sorted(folder.glob("[0-9a-f]" * 32 + _SEAL), key=lambda path: -path.stat().st_mtime)
    for age, seal in enumerate(seals):
        with suppress(OSError):
            files = (seal.with_suffix(_WEIGHTS), *seal.with_suffix(_COMPILED).glob("*/*.blob"))
            total += sum(file.stat().st_size for file in files if file.exists())
            if age and total > _MAX_CACHE_BYTES:
                # The weights go first. Windows refuses while they are mapped, and the entry then stays for next time.
                seal.with_suffix(_WEIGHTS).unlink(missing_ok=True)
                shutil.rmtree(seal.with_suffix(_COMPILED), ignore_errors=True)
                for suffix in (".xml", _SEAL):
                    seal.with_suffix(suffix).unlink(missing_ok=True)
