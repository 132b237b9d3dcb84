"""`anchors.fit` and `anchors.show`."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Unpack

import numpy as np
from PIL import Image

from yolo3.commands.inputs import labelled_data, read_options
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.image_names import pair_images
from yolo3.errors import Yolo3Error, listed
from yolo3.io.files import PathLike, write_atomically
from yolo3.io.images import load_pixels
from yolo3.io.output_folder import OutputFolder
from yolo3.io.replacing import is_derived, require_replaceable
from yolo3.models.anchors import Anchors, format_anchors
from yolo3.models.loading import ModelLike, ModelOptions, require_anchors
from yolo3.models.network import Network
from yolo3.models.start import load_source
from yolo3.structures.boxes import Doubles
from yolo3.training.anchors import AnchorQuality, anchor_quality, anchors_for, sizes_at_input
from yolo3.training.plots import grids_and_anchors, sizes_and_anchors

__all__ = ["FittedAnchors", "fit", "show"]


@dataclass(frozen=True, repr=False)
class FittedAnchors:
    """Anchors that were fitted to a data set.

    Attributes:
        anchors: (width, height) pairs, smallest first: in input pixels, or for YOLOv2 in cells.
        before, after: The `mean_iou`, `best_possible_recall` and `objects_per_head` of the model's anchors and these.
        network: The model's description.
        files: What was written.
        warnings: About the labels.
    """

    anchors: Anchors
    before: AnchorQuality
    after: AnchorQuality
    network: Network
    files: list[Path]
    warnings: list[str]

    @property
    def is_worthwhile(self) -> bool:
        """Whether they gain 10 points of mean IoU, or 3 of best possible recall."""
        return self.after.is_clearly_above(self.before)

    def __repr__(self) -> str:
        gain = f"mean IoU from {self.before.mean_iou:.2f} to {self.after.mean_iou:.2f}"
        return f"<FittedAnchors {format_anchors(self.anchors)}: {gain}>"


def fit(
    data: PathLike | Dataset,
    model: ModelLike | None = None,
    *,
    split: PathLike | None = None,
    images: PathLike | None = None,
    data_format: str | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> FittedAnchors:
    """Cluster a data set's boxes into anchors. Nothing is written unless `output` is given.

    Args:
        data, split, images, data_format: As in `train`.
        model: It gives the input size and the number of anchors. By default yolov3's layers, with no download.
        seed: The random seed for the clustering.
        output: A text file for `train`. A plot is written beside it.
        force: Also replace files that cannot be made again.
    """
    reading = read_options(data_format, images, options)
    network = _layers_of(model, options).with_plain_masks()
    labels, why = labelled_data(data, reading, split, "train"), "fitting anchors"
    sizes = sizes_at_input(labels.with_image_sizes(why).in_pixels(why).table, network)
    fitted = network.with_anchors(anchors_for(network, sizes, seed))
    files = []
    if output:
        output = Path(output)
        plot = output.with_name(f"{output.stem}-sizes.png")
        contents = {
            output.name: f"{format_anchors(fitted.anchors)}\n".encode(),
            plot.name: sizes_and_anchors(sizes, fitted, network),
        }
        OutputFolder.replace_all(output.parent, f"anchors-{output.name}", contents, force)
        files = [output, plot]
    before, after = anchor_quality(sizes, network), anchor_quality(sizes, fitted)
    return FittedAnchors(fitted.anchors, before, after, network, files, labels.warnings)


def show(
    image: PathLike,
    model: ModelLike | None = None,
    *,
    at: tuple[float, float] | None = None,
    scale: int | None = None,
    data: PathLike | Dataset | None = None,
    output: PathLike | None = None,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> Image.Image:
    """Draw the grids and anchors on an image. Nothing is written unless `output` is given.

    Args:
        image: An image file.
        model: By default yolov3's layers, with no download.
        at: The (x, y) in the image's pixels at which the anchors are drawn. By default the centre.
        scale: Only the grid with this many columns, such as 13.
        data: Labels, to mark each object's cell and anchor.
        output: A PNG file.
        force: Also replace a file that cannot be made again.
    """
    if output and Path(output).suffix.lower() != ".png":
        raise Yolo3Error(f"{output}: the image's name must end in .png")
    require_replaceable([Path(output)] if output else [], force, is_derived)
    reading = read_options(None, None, options)
    network, pixels = _layers_of(model, options), load_pixels(image)
    height, width = pixels.shape[:2]
    x, y = at or (width / 2, height / 2)
    if not (0 <= x <= width and 0 <= y <= height):
        raise Yolo3Error(f"the point {x:g}, {y:g} lies outside the {width}x{height} image")
    scales = [shape.width for shape in network.head_shapes]
    heads = [head for head, columns in enumerate(scales) if scale in (None, columns)]
    if not heads:
        raise Yolo3Error(f"the scale {scale} is not one of this model's: {listed(scales)}")

    boxes, names = np.empty((0, 4)), list[str]()
    if data is not None:
        boxes, names = _objects_of(Path(image), labelled_data(data, reading, None, None), width, height)
    png = grids_and_anchors(pixels, network, heads, (x, y), boxes, names)
    if output:
        write_atomically(Path(output), png)
    return Image.open(BytesIO(png))


def _layers_of(model: ModelLike | None, options: ModelOptions) -> Network:
    options["classes"] = None  # those are the labels' classes, not the model's
    return require_anchors(load_source(model, False, **options))


def _objects_of(path: Path, labels: Dataset, width: int, height: int) -> tuple[Doubles, list[str]]:
    table = labels.table
    (image,) = labels.positions_of([path])
    if image < 0:
        (image,) = pair_images([path.name], table)
    if image < 0:
        raise Yolo3Error(f"{labels}: has no labels for {path.name}")
    table = table[(table.image_ids == image) & ~table.ignored]
    boxes = table.boxes * (width, height, width, height) if table.normalised else table.boxes
    return boxes, [table.class_names[class_id] for class_id in table.class_ids]
