"""What the app's sliders act on: boxes that the network proposed once."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from yolo3.datasets.dataset import Dataset
from yolo3.errors import Yolo3Error
from yolo3.evaluation.curves import Counts, Curve, pooled_curve
from yolo3.evaluation.scoring import score_detections
from yolo3.inference.detector import YOLO
from yolo3.inference.proposing import Job
from yolo3.io.images import fit_within, load_image, read_image
from yolo3.parallel import with_progress
from yolo3.structures.detections import Detections
from yolo3.visualize.canvas import INK, VERMILION, framed, png, unit_square
from yolo3.visualize.drawing import draw_detections

LOWEST_SCORE = 0.005
_SHOWN_SIDE = 1600


class Upload:
    """A file is read and run just as `detect` does it, so that both give the same scores."""

    def __init__(self, yolo: YOLO, path: Path) -> None:
        try:
            image = read_image(path, pixels_needed=yolo.pixels_needed)
            shown = read_image(path, pixels_needed=_SHOWN_SIDE) if image.reduced else image
        except Yolo3Error as error:
            reason = "is empty" if not path.stat().st_size else str(error).removeprefix(f"{path}: ").partition(";")[0]
            raise Yolo3Error(f"{path.name}: {reason}") from error
        self._yolo, self._size = yolo, image.size
        self._pixels = np.asarray(fit_within(Image.fromarray(shown.pixels), _SHOWN_SIDE))
        self.proposals = yolo.propose(image, np.full(len(yolo.class_names), LOWEST_SCORE))

    def detections(self, score: float, iou: float) -> Detections:
        candidates = self.proposals.candidates
        return self._yolo.select(self.proposals._replace(candidates=candidates[candidates.scores >= score]), iou)

    def drawn(self, found: Detections) -> Image.Image:
        scale = np.tile(np.divide(self._pixels.shape[1::-1], self._size), 2)
        return draw_detections(self._pixels, replace(found, boxes=found.boxes * scale))


class LabelledSet:
    def __init__(self, yolo: YOLO, data: Dataset) -> None:
        self._yolo = yolo
        self.truth = data.in_pixels("the app").table
        paths = data.require_images()
        self._trained_on = dict(zip(self.truth.images, map(yolo.was_trained_on, paths), strict=True))
        read = partial(load_image, pixels_needed=yolo.pixels_needed)
        found = yolo.each(paths, read, Job.require_proposals, np.full(len(yolo.class_names), LOWEST_SCORE))
        self._proposals = dict(zip(self.truth.images, with_progress(found, len(paths)), strict=True))
        self.scored = lru_cache(maxsize=32)(self._scored)

    def _scored(self, iou: float) -> tuple[Curve, str, list[str]]:
        """The labelled classes' curve with NMS at `iou`, the mAP in words, and the detected classes without labels."""
        found = {
            name: replace(self._yolo.select(each, iou), trained_on=self._trained_on[name])
            for name, each in self._proposals.items()
        }
        result = score_detections(self.truth, found)
        left_out = [name for name, detections in result.classes_without_objects.items() if detections]
        return pooled_curve(result.curves.values()), f"mAP {result.map:.1%} ({result.caption})", left_out


@png
def curve_with_point(curve: Curve, point: Counts, title: str) -> Figure:
    figure, axes = framed(6.4, 4.2)
    counts = curve.counts_at(np.unique(curve.scores))
    axes.plot(counts.recall, counts.precision, color=INK, lw=2)
    if point.tp + point.fp:
        axes.plot(
            point.recall, point.precision, "o", color=VERMILION, markersize=11, markeredgecolor="white", clip_on=False
        )
    unit_square(axes, title, "Recall", "Precision")
    return figure
