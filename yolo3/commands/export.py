"""`export`: a model for another program."""

from pathlib import Path
from typing import Literal, Unpack

from yolo3.commands.convert import ModelFile
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.loading import choose_images
from yolo3.deploy.recipes import Format, GraphOptions, format_of, make_recipe
from yolo3.deploy.writing import write_model
from yolo3.errors import Yolo3Error
from yolo3.io.files import PathLike
from yolo3.io.thresholds_file import ThresholdsLike
from yolo3.models.loading import ModelLike, ModelOptions, load_network

_CHECKED_IMAGES = 16


def export(
    model: ModelLike | None = None,
    output: PathLike | None = None,
    *,
    to: Format | None = None,
    decode: bool = False,
    nms: bool = False,
    score: float = 0.3,
    iou: float = 0.45,
    max_detections: int = 300,
    thresholds: ThresholdsLike | None = None,
    fixed_size: bool = False,
    precision: Literal["float32", "float16"] = "float32",
    images: PathLike | Dataset | None = None,
    force: bool = False,
    **options: Unpack[ModelOptions],
) -> ModelFile:
    """Write a model as Darknet files, Keras, ONNX, LiteRT or a SavedModel.

    The last three are run in their own runtime and compared with `detect`. One that disagrees is not written.

    Args:
        model: A model's name or file, or a Keras model.
        output: A `.weights`, `.keras`, `.h5`, `.onnx` or `.tflite` file, or a SavedModel's folder. It is required.
        to: "darknet", "keras", "onnx", "litert" or "savedmodel". By default it follows from the suffix.
        decode: Give boxes and scores, not the raw outputs.
        nms: Take a uint8 image, and give its final boxes.
        score, iou, max_detections, thresholds: With `nms`, as in `YOLO`.
        fixed_size: Take one image of exactly `size`. A LiteRT file always does.
        precision: "float16" halves a LiteRT file.
        images: Up to 16 of these are used for the check, in place of the sample images.
        force: Also replace a file that cannot be made again.
    """
    if output is None:
        raise TypeError("export() needs the argument 'output'")
    if precision not in ("float32", "float16"):
        raise Yolo3Error(f"`precision` is {precision!r}, but must be 'float32' or 'float16'; quantize makes int8")
    output = Path(output)
    to, checked = format_of(output, to), []
    if images is not None:
        if to in ("darknet", "keras"):
            raise Yolo3Error("`images` goes with an .onnx, .tflite or SavedModel output")
        checked = choose_images(images, encoding=options.get("encoding", "utf-8")).images.spread(_CHECKED_IMAGES)
    network = load_network(model, **options)
    graph_options = GraphOptions(decode, nms, score, iou, max_detections, thresholds, fixed_size)
    written = write_model(network, output, to, make_recipe(network, to, graph_options, precision), checked, force)
    return ModelFile(output, written.files, network, written.check)
