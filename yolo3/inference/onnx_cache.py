"""Keeps each model's folded ONNX graph on disk, keyed by content, for an engine to map into memory."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec
from numpy.typing import NDArray

from yolo3.files import atomic_path, cache_folder, write_atomically
from yolo3.network.description import Network, StoredWeights

T = TypeVar("T")

GRAPH_VERSION = 1  # raise it whenever the graph of a network changes
_MAX_CACHE_BYTES = 2 << 30
_ALIGNMENT = 64


def load_graph(network: Network, winograd: bool, load: Callable[[Path], T]) -> T:
    """`load` applied to the network's ONNX file. It raises RuntimeError for a damaged one, which is then rebuilt."""
    if isinstance(network.weights, StoredWeights):
        identity = (GRAPH_VERSION, network.weights.sha256(), network.layers, network.epsilon, winograd)
        path = cache_folder("graphs") / f"{hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]}.onnx"
        if path.is_file():
            with suppress(OSError):
                os.utime(path)
            with suppress(RuntimeError):
                return load(path)
        with suppress(OSError):  # a cache that is full or read-only only costs time
            _write_graph(network, winograd, path)
            _drop_least_recently_used(path.parent)
            return load(path)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "model.onnx")
        _write_graph(network, winograd, path)
        return load(path)


def _write_graph(network: Network, winograd: bool, path: Path) -> None:
    """Each kernel goes straight to a file beside the graph, so that only one is in memory at a time."""
    from onnx import TensorProto, helper

    from yolo3.network.onnx_graph import build_onnx

    data_path = path.with_suffix(".data")
    with atomic_path(data_path) as temporary, temporary.open("wb") as data:

        def store(array: NDArray[Any], name: str) -> TensorProto:
            data.write(bytes(-data.tell() % _ALIGNMENT))
            data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=data_type, dims=array.shape, data_location=TensorProto.EXTERNAL)
            for key, value in (("location", data_path.name), ("offset", data.tell()), ("length", array.nbytes)):
                tensor.external_data.add(key=key, value=str(value))
            data.write(array.tobytes())
            return tensor

        model = build_onnx(network, winograd, store)
    write_atomically(path, model.SerializeToString())


def _drop_least_recently_used(folder: Path) -> None:
    total = 0
    graphs = sorted(folder.glob("[0-9a-f]" * 32 + ".onnx"), key=lambda path: -path.stat().st_mtime)
    for age, graph in enumerate(graphs):
        with suppress(OSError):  # another process has removed it, or has it open
            total += graph.with_suffix(".data").stat().st_size
            if age and total > _MAX_CACHE_BYTES:
                graph.unlink()
                graph.with_suffix(".data").unlink()
