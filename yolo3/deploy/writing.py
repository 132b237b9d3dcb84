"""Writes a network in any format. A graph is made aside, and moved into place only once it has passed its check."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from yolo3.deploy.checking import Check, Disagreement, check_graph
from yolo3.deploy.darknet import write_darknet
from yolo3.deploy.recipes import Format
from yolo3.deploy.tensorflow_process import write_with_tensorflow
from yolo3.errors import Yolo3Error
from yolo3.inference.detector import YOLO
from yolo3.inference.engines.runtimes import RUNTIMES
from yolo3.inference.letterbox import prepare
from yolo3.io.files import SAMPLE_IMAGES, atomic_path
from yolo3.io.images import LoadedImage, load_image
from yolo3.io.output_folder import OutputFolder
from yolo3.models.destination import note_source, require_model_replaceable
from yolo3.models.exported import SAVED_GRAPH, GraphFormat, Recipe, exported
from yolo3.models.keras.keras_file import save_keras
from yolo3.models.loading import read_exported
from yolo3.models.network import Network
from yolo3.models.onnx.onnx_file import encode_onnx

log = logging.getLogger(__name__)


class Written(NamedTuple):
    files: list[Path]
    check: Check | None = None
    samples: int = 0  # the images that int8 was calibrated on


def check_destination(path: Path, to: Format, network: Network, force: bool = False) -> None:
    """For a command to call before a long job."""
    if to == "savedmodel" and path.exists() and not path.is_dir():
        raise Yolo3Error(f"{path}: is a file, but a SavedModel is a folder; choose another name")
    if to != "darknet":
        require_model_replaceable(_main_file(path, to), network, force)


def write_model(
    network: Network,
    path: Path,
    to: Format,
    recipe: Recipe,
    images: Sequence[Path] = (),
    force: bool = False,
) -> Written:
    """A graph is checked on `images`, or in int8 calibrated on them."""
    check_destination(path, to, network, force)
    if to == "darknet":
        written = Written(write_darknet(network, path, force))
    elif to == "keras":
        save_keras(network, path)
        written = Written([path])
    else:
        written = _write_graph(replace(network, pinned=recipe.fixed_size), path, to, recipe, images, force)
    note_source(_main_file(path, to), network)
    return written


def _main_file(path: Path, to: Format) -> Path:
    return path / SAVED_GRAPH if to == "savedmodel" else path


def _write_graph(
    network: Network, path: Path, to: GraphFormat, recipe: Recipe, images: Sequence[Path], force: bool
) -> Written:
    canvases, check = [], None
    if recipe.precision == "int8":
        canvases = [prepare(image, network)[0] for image in _readable(images, max(network.size))]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "model" if to == "savedmodel" else f"model{path.suffix.lower()}")
        if to == "onnx":
            from yolo3.deploy.onnx_int8 import quantize_onnx
            from yolo3.models.onnx.graph import build_onnx
            from yolo3.models.onnx.pipeline import wrap

            model = quantize_onnx(build_onnx(network), canvases) if canvases else build_onnx(network)
            draft.write_bytes(encode_onnx(wrap(model, network, recipe), network, recipe))
        else:
            write_with_tensorflow(network, recipe, to, draft, canvases)
        if not canvases:  # int8 is meant to differ; its mAP tells by how much
            check = _check(draft, path, network, images or sorted(SAMPLE_IMAGES.glob("*.jpg")))
        return Written(_move_in(draft, path, force), check, len(canvases))


def _readable(paths: Sequence[Path], pixels_needed: int | None = None) -> Iterator[LoadedImage]:
    failures = 0
    for path in paths:
        try:
            yield load_image(path, pixels_needed)
        except Yolo3Error as error:
            log.warning("%s", error)
            failures += 1
    if failures == len(paths):
        raise Yolo3Error("none of the images can be read, so nothing was written")


def _check(draft: Path, path: Path, network: Network, images: Sequence[Path]) -> Check | None:
    written = replace(read_exported(draft), name=str(path))
    graph = exported(written)
    assert graph
    if not (runtime := RUNTIMES[graph.format]).is_installed:
        log.warning("%s is unchecked, because %s", path, runtime.how_to_install)
        return None
    original = YOLO(network, engine="openvino", precision="float32")
    try:
        return check_graph(written, graph, original, _readable(images))
    except Disagreement as error:
        raise Yolo3Error(
            f"{path}: was not written, because in {runtime.title} it disagrees with detect: {error}"
        ) from error


def _move_in(draft: Path, path: Path, force: bool) -> list[Path]:
    if draft.is_file():
        with atomic_path(path) as temporary:
            shutil.copyfile(draft, temporary)
        return [path]
    # The graph comes last, since a server loads the folder as soon as it sees that file.
    parts = sorted((each for each in draft.rglob("*") if each.is_file()), key=lambda each: each.name == SAVED_GRAPH)
    files = {each.relative_to(draft).as_posix(): each for each in parts}
    folder = OutputFolder(path, "export", force)
    folder.require_room(list(files), files)
    folder.write_together(files)
    return [path]
