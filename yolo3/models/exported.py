"""Finished graphs, in ONNX, LiteRT or a SavedModel: what they record about themselves, and how that is read."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from yolo3.errors import Yolo3Error
from yolo3.io.files import read_bytes
from yolo3.models.heads.head import head_name
from yolo3.models.layers.layer import Positive
from yolo3.models.metadata import MAX_METADATA_BYTES, METADATA_KEY, decode_metadata, encode_metadata
from yolo3.models.network import Network
from yolo3.models.weights import StoredWeights

GraphFormat = Literal["onnx", "litert", "savedmodel"]
Fraction = Annotated[float, Meta(ge=0, le=1)]

RECIPE_KEY, LABELS_KEY = "yolo3-export.json", "labels.txt"
RECIPE_VERSION = 1
SAVED_GRAPH, SAVED_EXTRAS = "saved_model.pb", "assets.extra"
NMS_OUTPUTS = ("boxes", "scores", "class_ids", "count")


class Nms(Struct, frozen=True):
    scores: tuple[Fraction, ...]  # the lowest that is kept, for each class
    iou: Fraction
    max_detections: Positive


def candidate_limit(max_detections: int) -> int:
    """How many of the best pairs of a box and a class an NMS inside a graph looks at."""
    return max(4096, 16 * max_detections)


class Recipe(Struct, frozen=True, kw_only=True):
    """What a graph holds besides the network."""

    version: int = RECIPE_VERSION
    decode: bool = False
    nms: Nms | None = None
    precision: Literal["float32", "float16", "int8"] = "float32"
    fixed_size: bool = False

    @property
    def resizes(self) -> bool:
        """Whether the graph takes a whole image, and fits it to the network itself."""
        return bool(self.nms) and not self.fixed_size

    def output_names(self, network: Network) -> list[str]:
        if self.nms or self.decode:
            return list(NMS_OUTPUTS if self.nms else NMS_OUTPUTS[:2])
        return [head_name(number) for number in range(len(network.heads))]


@dataclass
class ExportedWeights(StoredWeights):
    """Weights that exist only inside a finished graph. For a SavedModel, `path` is the graph's file."""

    format: GraphFormat
    recipe: Recipe

    @property
    def runs_on_openvino(self) -> bool:
        """Our own engine takes the network out of such a file, and does the rest itself."""
        return self.format == "onnx" and not self.recipe.nms


def exported(network: Network) -> ExportedWeights | None:
    return network.weights if isinstance(network.weights, ExportedWeights) else None


def records(network: Network, recipe: Recipe) -> dict[str, str]:
    """The texts that travel with a graph."""
    return {
        METADATA_KEY: encode_metadata(replace(network, stated_weights_id=network.weights_id())),
        RECIPE_KEY: msgspec.json.encode(recipe).decode(),
        LABELS_KEY: "".join(f"{name}\n" for name in network.class_names),
    }


def from_records(texts: Mapping[str, str | bytes], path: Path, graph_format: GraphFormat) -> Network:
    if METADATA_KEY not in texts or RECIPE_KEY not in texts:
        raise Yolo3Error(f"{path}: was not written by yolo3's export or quantize, so its outputs are unknown")
    network = decode_metadata(texts[METADATA_KEY], path)
    try:
        recipe = msgspec.json.decode(texts[RECIPE_KEY], type=Recipe)
    except ValueError as error:
        raise Yolo3Error(f"{path}: its {RECIPE_KEY} is damaged, or from a newer yolo3: {error}") from error
    if recipe.version > RECIPE_VERSION:
        raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to read it")
    if recipe.nms and len(recipe.nms.scores) != network.class_count:
        raise Yolo3Error(f"{path}: its {RECIPE_KEY} is damaged: it has thresholds for other classes")
    weights = ExportedWeights(path.absolute(), None, graph_format, recipe)
    return replace(network, weights=weights, pinned=recipe.fixed_size)


def read_litert(path: Path) -> Network:
    """The records are in a zip archive at the file's end, where LiteRT's own tools keep a model's labels."""
    try:
        with zipfile.ZipFile(path) as archive:
            wanted = [each for each in archive.infolist() if each.filename in (METADATA_KEY, RECIPE_KEY)]
            texts = {each.filename: archive.read(each) for each in wanted if each.file_size <= MAX_METADATA_BYTES}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Yolo3Error(f"{path}: is cut short, or was not written by yolo3's export or quantize") from error
    return from_records(texts, path, "litert")


def read_savedmodel(folder: Path) -> Network:
    files = [folder / SAVED_EXTRAS / name for name in (METADATA_KEY, RECIPE_KEY)]
    texts = {file.name: read_bytes(file, MAX_METADATA_BYTES) for file in files if file.is_file()}
    return from_records(texts, folder / SAVED_GRAPH, "savedmodel")
