"""The detector."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from yolo3.boxes import Doubles, box_areas
from yolo3.detections import BOX_DECIMALS, Detections
from yolo3.drawing import draw_detections
from yolo3.errors import Yolo3Error, require_fraction
from yolo3.files import PathLike
from yolo3.images import ImageLike, Pixels, load_pixels
from yolo3.inference.decoding import best_score, decode
from yolo3.inference.engines import EngineName, Precision, start_engine
from yolo3.inference.letterbox import Placement, prepare
from yolo3.inference.suppression import distance_exponent, suppress
from yolo3.network.description import Network, Resize
from yolo3.network.loading import load_network
from yolo3.runs import Setup
from yolo3.thresholds_file import Thresholds, read_thresholds

log = logging.getLogger(__name__)


class Proposals(NamedTuple):
    """One picture's scored boxes before suppression, in input pixels."""

    candidates: Detections
    placement: Placement
    best_score: float  # known even if it is too low for a candidate


class YOLO:
    """A loaded model. One instance may be used from several threads.

    Args:
        model_path: An official model's name, a `.keras`, `.h5` or `.weights` file, or a `Network`.
            By default `model_data/yolo.keras` or `model_data/yolo.h5` if there is one, else "yolov3".
        cfg_path, classes_path, anchors_path, model_image_size, resize: Override what the model records.
            The size is one number or (height, width).
        score: The lowest score that is reported.
        iou: A box that overlaps a better one of its class by more than this is suppressed.
        thresholds: A file from `yolo3 thresholds`, which takes the place of `score`.
        max_detections: The most detections for one image.
        many_images: Tune the engine for several threads at once instead of for one image's latency.
    """

    def __init__(
        self,
        model_path: PathLike | Network | None = None,
        *,
        cfg_path: PathLike | None = None,
        classes_path: PathLike | None = None,
        anchors_path: PathLike | None = None,
        model_image_size: int | tuple[int, int] | None = None,
        resize: Resize | None = None,
        score: float = 0.3,
        iou: float = 0.45,
        thresholds: PathLike | Thresholds | None = None,
        max_detections: int = 10_000,
        engine: EngineName = "auto",
        precision: Precision = "auto",
        many_images: bool = False,
    ) -> None:
        require_fraction("score", score)
        require_fraction("iou", iou)
        if max_detections < 1:
            raise Yolo3Error(f"the cap on detections is {max_detections}, but must be 1 or more")
        self.score, self.iou, self.max_detections = score, iou, max_detections
        self.thresholds = thresholds if isinstance(thresholds, Thresholds | None) else read_thresholds(Path(thresholds))
        if not isinstance(model_path, Network):
            files = {"cfg": cfg_path, "classes": classes_path, "anchors": anchors_path}
            model_path = load_network(model_path, size=model_image_size, resize=resize, **files)  # type: ignore[arg-type]
        elif any((cfg_path, classes_path, anchors_path, model_image_size, resize)):
            raise Yolo3Error("a Network is used as it is; give its overrides to load_network")
        self.network = model_path
        self.class_names = list(self.network.class_names)
        self._picked_scores = self.thresholds.for_classes(self.class_names) if self.thresholds else None
        self.engine = start_engine(self.network, engine, precision, many_images)
        if self.thresholds and self.thresholds.detector:
            _warn_of_differences(self.thresholds.detector, self.setup)

    @property
    def setup(self) -> Setup:
        network, engine = self.network, self.engine
        return Setup(
            model=network.name,
            engine=engine.name,
            precision=engine.precision,
            size=network.size,
            resize=network.resize,
            iou=self.iou,
        )

    @property
    def class_scores(self) -> Doubles:
        """The score that each class must reach."""
        return np.full(len(self.class_names), self.score) if self._picked_scores is None else self._picked_scores

    def __str__(self) -> str:
        network, engine = self.network, self.engine
        return (
            f"{network.name} ({network.size[1]}x{network.size[0]}, {network.resize}),"
            f" {engine.name} on the {engine.device}, {engine.precision}"
        )

    def detect(self, image: ImageLike, min_score: float | None = None) -> Detections:
        """What is in a file, a PIL image or an RGB array. For mAP, give a low `min_score`, such as 0.005."""
        min_scores = self.class_scores if min_score is None else np.full(len(self.class_names), min_score)
        found = self.select(self.propose(load_pixels(image), min_scores), self.iou)
        if found.capped:
            log.warning("Only the best %d detections were kept; raise max_detections for more.", self.max_detections)
        return found

    def detect_image(self, image: ImageLike) -> Image.Image:
        """A copy of the picture with its detections drawn on it."""
        pixels = load_pixels(image)
        return draw_detections(pixels, self.detect(pixels))

    def propose(self, pixels: Pixels, min_scores: Doubles) -> Proposals:
        """The slow half of `detect`: run the network and decode."""
        canvas, placement = prepare(pixels, self.network)
        outputs = [head[0] for head in self.engine.run(canvas[None])]
        candidates = decode(outputs, self.network, placement.canvas, min_scores)
        best = float(candidates.scores[0]) if len(candidates) else best_score(outputs, self.network)
        return Proposals(candidates, placement, best)

    def select(self, proposals: Proposals, iou: float) -> Detections:
        """The quick half of `detect`: suppress, and go back to the picture's pixels."""
        candidates, placement, _ = proposals
        found = candidates[suppress(candidates, iou, distance_exponent(self.network.heads[-1]), self.max_detections)]
        capped = len(found) > self.max_detections
        boxes = placement.restore(found.boxes[: self.max_detections])
        # Rounded here, so that a file and the table in memory score the same.
        found = replace(found[: self.max_detections], boxes=boxes.round(BOX_DECIMALS), capped=capped)
        return found[box_areas(boxes) > 0]  # a box that lies wholly on the padding is not in the picture


def _warn_of_differences(picked_with: Setup, running: Setup) -> None:
    for field in Setup.__struct_fields__:
        before, now = getattr(picked_with, field), getattr(running, field)
        if before != now:
            log.warning("The thresholds were picked with %s %s, not %s, so the counts may differ.", field, before, now)
