"""What the app's sliders act on: boxes that the network proposed once."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from matplotlib.figure import Figure

from yolo3.datasets.dataset import Dataset
from yolo3.evaluation.curves import Counts, Curve, pooled_curve
from yolo3.evaluation.scoring import score_detections
from yolo3.inference.detector import YOLO
from yolo3.inference.proposing import Job, Proposals
from yolo3.io.images import ImageLike, load_image
from yolo3.parallel import with_progress
from yolo3.structures.detections import Detections
from yolo3.visualize.canvas import INK, VERMILION, framed, png, unit_square

LOWEST_SCORE = 0.005


def propose(yolo: YOLO, image: ImageLike) -> Proposals:
    return yolo.propose(load_image(image, yolo.pixels_needed), np.full(len(yolo.class_names), LOWEST_SCORE))


def select(yolo: YOLO, proposals: Proposals, score: float, iou: float) -> Detections:
    candidates = proposals.candidates
    return yolo.select(proposals._replace(candidates=candidates[candidates.scores >= score]), iou)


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

    def _scored(self, iou: float) -> tuple[Curve, str]:
        """All classes' curve with NMS at `iou`, and the mAP in words."""
        found = {
            name: replace(self._yolo.select(each, iou), trained_on=self._trained_on[name])
            for name, each in self._proposals.items()
        }
        result = score_detections(self.truth, found)
        return pooled_curve(result.curves.values()), f"mAP {result.map:.1%} ({result.caption})"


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
