"""The figures from a class's ranked TPs and FPs: AP, the counts at a threshold, and the miss rate."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from yolo3.evaluation.coco_summary import RECALL_LEVELS
from yolo3.evaluation.matching import MatchTable, Outcome, Protocol
from yolo3.structures.boxes import Doubles, Flags, Indices

# Dividing gives the same double as a recall of exactly 3/10; stepping by 0.1 would not.
SAMPLED_RECALLS = {"voc07": np.arange(11) / 10, "coco": RECALL_LEVELS}
_REFERENCE_FP_PER_IMAGE = np.logspace(-2, 0, 9)


@dataclass(frozen=True)
class Counts:
    """Numbers, or arrays of them. A ratio without a denominator is 0."""

    tp: Any
    fp: Any
    fn: Any

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)

    @property
    def precision(self) -> Any:
        return self.tp / np.maximum(self.tp + self.fp, 1)

    @property
    def recall(self) -> Any:
        return self.tp / np.maximum(self.tp + self.fn, 1)

    @property
    def f1(self) -> Any:
        return self.f_score(1)

    def f_score(self, beta: float) -> Any:
        weighted = (1 + beta**2) * self.tp
        return weighted / np.maximum(weighted + beta**2 * self.fn + self.fp, 1e-300)

    def as_dict(self) -> dict[str, float]:
        ratios = {name: float(getattr(self, name)) for name in ("precision", "recall", "f1")}
        return {"tp": int(self.tp), "fp": int(self.fp), "fn": int(self.fn), **ratios}


NO_COUNTS = Counts(0, 0, 0)


@dataclass(frozen=True, eq=False)
class Curve:
    """Detections by falling score, without the ignored ones."""

    scores: Doubles
    tp_positions: Indices  # the positions of the true positives
    objects: int

    @classmethod
    def of(cls, scores: Doubles, outcomes: Any, objects: int) -> Curve:
        counted = outcomes != Outcome.IGNORED
        return cls(scores[counted], np.flatnonzero(outcomes[counted] == Outcome.TRUE_POSITIVE), objects)

    @cached_property
    def envelope(self) -> Doubles:
        """At each true positive, the best precision at that recall or more."""
        precisions = np.arange(1, len(self.tp_positions) + 1) / (self.tp_positions + 1)
        return np.maximum.accumulate(precisions[::-1])[::-1]

    def precision_at(self, recalls: Doubles) -> Doubles:
        """0 for a recall that is never reached."""
        reached = np.arange(1, len(self.tp_positions) + 1) / self.objects
        return np.append(self.envelope, 0)[np.searchsorted(reached, recalls)]

    def average_precision(self, protocol: Protocol) -> float:
        if protocol == "voc":
            return float(self.envelope.sum() / self.objects)
        return float(self.precision_at(SAMPLED_RECALLS[protocol]).mean())

    def counts_at(self, thresholds: Any) -> Counts:
        """A score equal to the threshold passes."""
        passing = len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)
        tp = np.searchsorted(self.tp_positions, passing)
        return Counts(tp, passing - tp, self.objects - tp)

    def miss_rate_at(self, fp_per_image: Doubles, images: int) -> Doubles:
        """The miss rate when this many false positives per image are allowed."""
        fp_before_each_tp = self.tp_positions - np.arange(len(self.tp_positions))
        tp = np.searchsorted(fp_before_each_tp / images, fp_per_image * (1 + 1e-12), side="right")
        return 1 - tp / self.objects

    def log_average_miss_rate(self, images: int) -> float:
        """Caltech's: the geometric mean at nine points from 0.01 to 1 false positives per image."""
        miss_rates = np.maximum(self.miss_rate_at(_REFERENCE_FP_PER_IMAGE, images), 1e-10)
        return float(np.exp(np.log(miss_rates).mean()))


def class_curves(table: MatchTable, images: Flags | None = None) -> dict[int, Curve]:
    """The curve of every class that has objects. `images` narrows each curve to some of the images."""
    outcomes, objects = table.outcomes, table.objects
    if images is not None:
        outcomes = np.where(images[table.detections.image_ids[table.order]], outcomes, Outcome.IGNORED)
        counted = table.counted & images[table.truth.image_ids]
        objects = np.bincount(table.truth.class_ids[counted], minlength=len(objects))
    ranks = {class_id: table.ranks_of(class_id) for class_id in np.flatnonzero(table.objects).tolist()}
    return {i: Curve.of(table.scores[own], outcomes[own], int(objects[i])) for i, own in ranks.items()}


def pooled_curve(curves: Collection[Curve]) -> Curve:
    """All classes as one, as a single threshold treats them."""
    scores = np.concatenate([curve.scores for curve in curves])
    starts = np.cumsum([0, *(len(curve.scores) for curve in curves)])
    is_tp = np.zeros(len(scores), bool)
    is_tp[np.concatenate([curve.tp_positions + start for curve, start in zip(curves, starts, strict=False)])] = True
    order = np.argsort(-scores, kind="stable")
    return Curve(scores[order], np.flatnonzero(is_tp[order]), sum(curve.objects for curve in curves))


def mean_average_precision(table: MatchTable) -> float:
    """At the user's IoU."""
    values = [curve.average_precision(table.protocol) for curve in class_curves(table).values()]
    return float(np.mean(values)) if values else 0.0
