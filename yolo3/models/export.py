"""Writes a network in the format that a file's suffix names."""

from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.output_folder import OutputFolder, holds_the_same
from yolo3.io.replacing import require_replaceable
from yolo3.models.darknet.cfg import format_cfg
from yolo3.models.darknet.weights import encode_weights
from yolo3.models.destination import OTHER_WEIGHTS, has_source, note_source, require_model_replaceable
from yolo3.models.keras.keras_file import save_keras
from yolo3.models.network import Network
from yolo3.models.onnx.onnx_file import save_onnx


def check_destination(path: Path, network: Network, force: bool = False) -> None:
    """For a command to call before a long job."""
    if path.suffix.lower() not in (".weights", ".onnx", ".keras", ".h5"):
        raise Yolo3Error(f"{path}: the name must end in .weights, .onnx, .keras or .h5")
    if path.suffix.lower() != ".weights":
        require_model_replaceable(path, network, force)


def write_model(network: Network, path: Path, decoded: bool = False, force: bool = False) -> list[Path]:
    """Returns the files that were written. `decoded` puts the box decoding into an ONNX graph."""
    check_destination(path, network, force)
    suffix, written = path.suffix.lower(), [path]
    if decoded and suffix != ".onnx":
        raise Yolo3Error("`decode=True` goes with an .onnx output")
    if suffix == ".weights":
        written = _export_darknet(network, path, force)
    elif suffix == ".onnx":
        from yolo3.models.onnx.graph import build_onnx

        save_onnx(build_onnx(network, decoded=decoded), network, path)
    else:
        save_keras(network, path)
    note_source(path, network)
    return written


def _export_darknet(network: Network, path: Path, force: bool) -> list[Path]:
    weights = encode_weights(network)
    files = {
        path.name: weights,
        path.with_suffix(".cfg").name: format_cfg(network).encode(),
        path.with_suffix(".names").name: "".join(f"{name}\n" for name in network.class_names).encode(),
    }
    folder = OutputFolder(path.parent, f"export-{path.name}", force)
    folder.require_room(list(files), files)
    require_replaceable([path], force, lambda old: has_source(old) or holds_the_same(old, weights), OTHER_WEIGHTS)
    folder.write_together(files)
    return [path.with_name(name) for name in files]
