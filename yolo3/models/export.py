"""Writes a network in the format that a file's suffix names."""

from pathlib import Path

from yolo3.errors import Yolo3Error
from yolo3.io.files import PathLike
from yolo3.io.output_folder import OutputFolder
from yolo3.models.darknet.cfg import format_cfg
from yolo3.models.darknet.weights import encode_weights
from yolo3.models.keras import keras_file
from yolo3.models.network import Network
from yolo3.models.onnx import onnx_file


def check_destination(path: Path, source: PathLike | None = None) -> None:
    """Before any work is done. `source` is the model that is being written."""
    if path.suffix.lower() not in (".weights", ".onnx", ".keras", ".h5"):
        raise Yolo3Error(f"{path}: the name must end in .weights, .onnx, .keras or .h5")
    is_trained = path.name in ("best.keras", "last.keras") and path.with_name("checkpoint.npz").exists()
    if is_trained and path.resolve() != Path(source or "").resolve():
        raise Yolo3Error(f"{path}: is the result of a training run, which cannot be had again; choose another name")


def export(network: Network, path: Path, decoded: bool = False) -> list[Path]:
    """Returns the files that were written. `decoded` puts the box decoding into an ONNX graph."""
    check_destination(path, network.name)
    suffix = path.suffix.lower()
    if decoded and suffix != ".onnx":
        raise Yolo3Error("--decode goes with an .onnx output")
    if suffix == ".weights":
        files = {
            path: encode_weights(network),
            path.with_suffix(".cfg"): format_cfg(network).encode(),
            path.with_suffix(".names"): "".join(f"{name}\n" for name in network.class_names).encode(),
        }
        OutputFolder.replace_all(path.parent, f"export-{path.name}", {file.name: data for file, data in files.items()})
        return list(files)
    if suffix == ".onnx":
        from yolo3.models.onnx.graph import build_onnx

        onnx_file.check_destination(path)
        onnx_file.save_onnx(build_onnx(network, decoded=decoded), network, path)
    else:
        keras_file.save_keras(network, path)
    return [path]
