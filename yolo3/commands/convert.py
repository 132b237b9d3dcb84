"""`convert`: Darknet's files as a Keras model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.io.files import PathLike, write_atomically
from yolo3.io.replacing import is_derived, require_replaceable
from yolo3.models.anchors import Anchors
from yolo3.models.destination import note_source, require_model_replaceable
from yolo3.models.heads.head import Resize
from yolo3.models.keras.keras_file import check_suffix, save_keras
from yolo3.models.loading import load_network
from yolo3.models.network import Network

if TYPE_CHECKING:
    from yolo3.deploy.checking import Check


@dataclass(frozen=True)
class ModelFile:
    """A model that was written. It can be given wherever a model's path is taken.

    Attributes:
        path: The model's file.
        files: Every file that was written.
        network: Its description, with `class_names`, `size`, `resize`, `anchors`, `masks` and `parameter_count`.
        check: How far an exported graph is from `detect`, or None if it was not checked.
    """

    path: Path
    files: list[Path]
    network: Network
    check: Check | None = None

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
