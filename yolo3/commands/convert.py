"""`convert` and `export`: a model into another kind of file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from yolo3.io.files import PathLike, write_atomically
from yolo3.io.replacing import is_derived, require_replaceable
from yolo3.models.anchors import Anchors
from yolo3.models.destination import note_source, require_model_replaceable
from yolo3.models.export import write_model
from yolo3.models.heads.head import Resize
from yolo3.models.keras.keras_file import check_suffix, save_keras
from yolo3.models.loading import ModelLike, ModelOptions, load_network
from yolo3.models.network import Network


@dataclass(frozen=True)
class ModelFile:
    """A model that was written. It can be given wherever a model's path is taken.

    Attributes:
        path: The model's file.
        files: Every file that was written.
        network: Its description, with `class_names`, `size`, `resize`, `anchors`, `masks` and `parameter_count`.
    """

    path: Path
    files: list[Path]
    network: Network

    def __fspath__(self) -> str:
        return str(self.path)


def convert(
    cfg: PathLike,
    weights: PathLike,
    output: PathLike,
    *,
    classes: PathLike | None = None,
    anchors: PathLike | Anchors | None = None,
    size: int | tuple[int, int] | None = None,
    resize: Resize | None = None,
    encoding: str = "utf-8",
    weights_only: bool = False,
    plot_model: bool = False,
    force: bool = False,
) -> ModelFile:
    """Turn a Darknet cfg and weights into a Keras model.

    Args:
        cfg, weights: Darknet's two files.
        output: A `.keras` or `.h5` file.
        classes, anchors, size, resize, encoding: As in `ModelOptions`.
        weights_only: Write an `.h5` file without the graph.
        plot_model: Also draw the layers, as a PNG beside the model.
        force: Also replace a file that cannot be made again.
    """
    output = Path(output)
    check_suffix(output)
    plots = [output.with_suffix(".png")] if plot_model else []
    network = load_network(
        weights, cfg=cfg, classes=classes, anchors=anchors, size=size, resize=resize, encoding=encoding
    )
    require_model_replaceable(output, network, force)
    require_replaceable(plots, force, is_derived)
    save_keras(network, output, weights_only)
    note_source(output, network)
    for plot in plots:
        from yolo3.visualize.network_diagram import diagram

        write_atomically(plot, diagram(network))
    return ModelFile(output, [output, *plots], network)


def export(
    model: ModelLike | None = None,
    output: PathLike | None = None,
    *,
    decode: bool = False,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> ModelFile:
    """Write a model as Darknet files, ONNX or Keras.

    Args:
        model: A model's name or file, or a Keras model.
        output: A `.weights`, `.onnx`, `.keras` or `.h5` file. It is required.
        decode: For ONNX: give boxes and scores, not the raw outputs.
        force: Also replace a file that cannot be made again.
    """
    if output is None:
        raise TypeError("export() needs the argument 'output'")
    network = load_network(model, **options)
    return ModelFile(Path(output), write_model(network, Path(output), decode, force), network)
