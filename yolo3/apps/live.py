"""What the app's sliders act on: boxes that the network proposed once."""

from functools import lru_cache

import numpy as np
from matplotlib.figure import Figure

from yolo3.datasets.ground_truth import Labels
from yolo3.datasets.image_names import labels_in_pixels, require_images
from yolo3.evaluation.curves import Counts, Curve, pooled_curve
from yolo3.evaluation.scoring import evaluate
from yolo3.inference.detector import YOLO, Proposals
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
    def __init__(self, yolo: YOLO, labels: Labels) -> None:
        self._yolo = yolo
        self.truth = labels_in_pixels(labels.table, labels.image_folder, "the app")
        paths = require_images(self.truth, labels.image_folder)
        found = yolo.map(lambda path: propose(yolo, path), paths)
        self._proposals = dict(zip(self.truth.images, with_progress(found, len(paths)), strict=True))
        self.scored = lru_cache(maxsize=32)(self._scored)

    def _scored(self, iou: float) -> tuple[Curve, str]:
        """All classes' curve with suppression at `iou`, and the mAP in words."""
        result = evaluate(self.truth, {name: self._yolo.select(each, iou) for name, each in self._proposals.items()})
        return pooled_curve(result.curves.values()), f"mAP {result.map:.1%} ({result.measure})"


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
