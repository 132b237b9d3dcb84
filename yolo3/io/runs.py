"""`run.json`: what a `detect` run was given, how it was set, and how it went."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from yolo3.errors import Yolo3Error, parsing_fault
from yolo3.io.files import has_file, read_text
from yolo3.io.listed_paths import plain_path

RUN_FILE = "run.json"
DETECTIONS_FOLDER = "detections"
REPORT_FOLDER = "report"
NEXT_RUN_FOLDER = ".yolo3-next"  # holds a new run until it is complete and replaces the one around it
RUN_VERSION = 1


class Setup(Struct, kw_only=True):
    """Everything that decides a detector's boxes and scores."""

    model: str
    engine: str
    precision: str
    size: tuple[int, int]  # height, width
    resize: str
    iou: float
    tile: int | None = None

    def __str__(self) -> str:
        if not self.precision:  # of a combined run, whose `engine` is the method
            return f"{self.model}, combined by {self.engine} at IoU {self.iou:g}"
        tiles = f", tiles of {self.tile}" if self.tile else ""
        return f"{self.model} ({self.size[1]}x{self.size[0]}, {self.resize}{tiles}), {self.engine} in {self.precision}"


class Settings(Struct, kw_only=True):
    score: float
    min_score: float
    max_detections: int
    format: str
    draw: bool
    ignore_exif: bool = False
    thresholds: dict[str, float] | None = None  # for each class, when a thresholds file was given
    only: list[str] | None = None  # the classes that were kept, if not all
    crops: bool = False
    track: bool = False


class Failure(Struct):
    image: str
    reason: str


class Combination(Struct):
    """What a combined run takes over from detections that had no record of their own."""

    lists_its_images: bool  # or else an image without detections may be missing
    by_ids: bool  # whether the images and classes are still COCO's ids
    has_file_names: bool = False  # as Ultralytics' JSON has, whose ids mean something else


class Run(Struct, kw_only=True):
    version: int = RUN_VERSION
    finished: bool = False
    detector: Setup
    model_sha256: str = ""  # of the weights and the layers together
    weights_id: str = ""  # of the weights alone, in whatever file
    official_weights: str = ""  # the name of the published weights, if those ran
    settings: Settings
    source: str  # the folder that `images` are relative to, or the video
    source_from_output: str = ""  # the same place, so that a project can be copied or moved
    dataset: str = ""  # that chose the images, from `source`
    split: str = ""
    timings: dict[str, float] = {}
    best_score: float | None = None
    counts: dict[str, int] = {}  # of each class at `score`; of a video, the most in one frame or the distinct tracks
    failures: list[Failure] = []
    broken_links: list[str] = []
    capped: list[str] = []
    sideways: list[str] = []  # the images that their EXIF tag turned by a quarter
    trained_on: list[str] | None = None  # which of the images the model was trained on, if it remembers
    classes: list[str]
    images: list[str] = []
    frames: Annotated[int, Meta(le=10**8)] | None = None  # of a video, the dropped ones included
    dropped_frames: int = 0
    stopped_early: bool = False
    coco_image_ids: list[int | str] | None = None
    coco_category_ids: list[int] | None = None
    combined: Combination | None = None

    @property
    def files(self) -> list[str]:
        """The images, or a name for each frame."""
        return self.images if self.frames is None else [f"{frame_name(number)}.jpg" for number in range(self.frames)]

    def image_folder(self, output: Path) -> Path | None:
        """Where the images are now. A copied project means its own, not the original's."""
        if self.frames is not None:
            return None
        if self.source_from_output:
            nearby = plain_path(output / self.source_from_output)
            if any(has_file(nearby, file) for file in self.images):
                return nearby
        return Path(self.source) if os.path.isdir(self.source) else None  # noqa: PTH112


def frame_name(number: int) -> str:
    """The first frame is 000001, as ffmpeg and MOTChallenge count."""
    return f"{number + 1:06d}"


class _Versioned(Struct):
    version: int


def encode_record(record: Struct) -> bytes:
    import json  # unlike msgspec, it can spell file names that are not valid UTF-8

    text = json.dumps(msgspec.to_builtins(record), indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def read_record[S: Struct](path: Path, kind: type[S], version: int, what: str) -> S:
    """One of our versioned JSON files."""
    import json

    try:
        content = json.loads(read_text(path))
        if msgspec.convert(content, _Versioned).version > version:
            raise Yolo3Error(f"{path}: was written by a newer yolo3; upgrade to read it")
        return msgspec.convert(content, kind)
    except (ValueError, RecursionError) as error:
        raise Yolo3Error(f"{path}: is not {what}: {parsing_fault(error)}") from error


def read_run(path: Path) -> Run:
    return read_record(path, Run, RUN_VERSION, "the record of a yolo3 detect run")
