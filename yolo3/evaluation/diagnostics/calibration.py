"""Whether a score of 0.8 means that 80% of such detections are TPs."""

from typing import Any, NamedTuple

import numpy as np

from yolo3.evaluation.diagnostics.error_kinds import ErrorAnalysis, Kind
from yolo3.structures.boxes import Doubles, Flags

_EDGES = np.arange(11) / 10


class Bin(NamedTuple):
    low: float
    high: float
    detections: int
    score: float  # their mean
    precision: float


class Calibration(NamedTuple):
    error: float  # the expected calibration error (ECE): the mean gap between score and precision
    error_at_threshold: float | None  # of the detections that pass; the many low scores otherwise hide the gap
    bins: list[Bin]  # those with detections

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"bins": [each._asdict() for each in self.bins]}


def calibration(errors: ErrorAnalysis) -> Calibration | None:
    """None without detections, or if the scores are not between 0 and 1."""
    scores, is_tp, shown = errors.scores, errors.kinds == Kind.CORRECT, errors.shown
    if not len(scores) or scores.min() < 0 or scores.max() > 1:
        return None
    bins = _bins(scores, is_tp)
    return Calibration(_error(bins), _error(_bins(scores[shown], is_tp[shown])) if shown.any() else None, bins)


def _bins(scores: Doubles, is_tp: Flags) -> list[Bin]:
    places = np.searchsorted(_EDGES[1:-1], scores, side="right")
    counts, totals, tps = (np.bincount(places, weights).tolist() for weights in (None, scores, is_tp))
    edges = _EDGES.tolist()
    return [Bin(edges[i], edges[i + 1], int(n), totals[i] / n, tps[i] / n) for i, n in enumerate(counts) if n]


def _error(bins: list[Bin]) -> float:
    gaps = [abs(each.score - each.precision) for each in bins]
    return float(np.average(gaps, weights=[each.detections for each in bins]))
