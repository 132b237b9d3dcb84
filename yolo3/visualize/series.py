"""The curves that the page and the plots both draw, sampled at fixed points."""

from dataclasses import dataclass

import numpy as np

from yolo3.evaluation.coco_summary import RECALL_LEVELS
from yolo3.evaluation.curves import NO_COUNTS, Counts
from yolo3.evaluation.result import Evaluation
from yolo3.structures.boxes import Doubles

FP_PER_IMAGE = np.logspace(-3, 1, 61)
_MANY_CLASSES = 200


@dataclass(frozen=True)
class Series:
    """Each list has an entry for each of `result.classes`."""

    thresholds: Doubles
    counts: list[Counts]  # at `thresholds`
    precisions: list[Doubles]  # at `RECALL_LEVELS`
    miss_rates: list[Doubles]  # at `FP_PER_IMAGE`

    @property
    def total(self) -> Counts:
        return sum(self.counts, NO_COUNTS)


def sample_curves(result: Evaluation) -> Series:
    curves, scores = result.curves.values(), result.matches.scores
    low, high = np.floor(scores.min(initial=0)), np.ceil(scores.max(initial=1))
    steps = 1000 if len(curves) <= _MANY_CLASSES else 100
    thresholds = (low * steps + (high - low) * np.arange(steps + 1)) / steps  # exactly the doubles that a user types
    return Series(
        thresholds,
        [curve.counts_at(thresholds) for curve in curves],
        [curve.precision_at(RECALL_LEVELS) for curve in curves],
        [curve.miss_rate_at(FP_PER_IMAGE, result.image_count) for curve in curves],
    )
