"""Labels that the detections contradict: missing objects, wrong classes and badly drawn boxes.

A suspicion starts from a detection's score, and is lowered by each innocent reason for the disagreement.
"""

from typing import NamedTuple

import numpy as np

from yolo3.evaluation.matching import MatchTable, Outcome
from yolo3.structures.boxes import Doubles, Flags, Grouped, Indices, box_areas, overlapping_pairs

MISTAKES = ("missing object", "wrong class", "bad box")
MISSING, WRONG_CLASS, BAD_BOX = range(3)
_LOWEST_SCORE, _LOWEST_SUSPICION = 0.05, 0.1


class Suspects(NamedTuple):
    """The most likely mistake first."""

    mistakes: Indices  # positions in `MISTAKES`
    suspicions: Doubles
    detections: Indices  # rows of the detections' table: what the label should perhaps be
    objects: Indices  # rows of the labels' table, or -1 for a missing object
    ious: Doubles

    def where(self, rows: Flags | Indices) -> Suspects:
        return Suspects._make(column[rows] for column in self)


def suspect_labels(table: MatchTable) -> Suspects:
    evidence = _Evidence(table)
    parts = [evidence.missing_objects(), evidence.wrong_classes(), evidence.bad_boxes()]
    found = Suspects(*map(np.concatenate, zip(*parts, strict=True)))
    found = _ranked(found)
    found = found.where(_is_first(found.detections))
    found = found.where(_is_first(found.objects) | (found.objects < 0))
    return _ranked(found._replace(suspicions=found.suspicions * _rarity(found, table)))


def _ranked(suspects: Suspects) -> Suspects:
    likely = suspects.where(suspects.suspicions >= _LOWEST_SUSPICION)
    return likely.where(np.argsort(-likely.suspicions, kind="stable"))


def _rarity(suspects: Suspects, table: MatchTable) -> Doubles:
    """A disagreement that is usual for a class is a habit of the model or of the labellers, more than a slip."""
    class_ids = table.detections.class_ids[suspects.detections]
    groups = class_ids * len(MISTAKES) + suspects.mistakes
    others = np.bincount(groups, suspects.suspicions**2)[groups] - suspects.suspicions**2
    return 1 / (1 + 5 * others / (table.objects[class_ids] + 20))


def _is_first(values: Indices) -> Flags:
    flags = np.zeros(len(values), bool)
    flags[np.unique(values, return_index=True)[1]] = True
    return flags


def _ramp(values: Doubles, zero_at: float, one_at: float) -> Doubles:
    return np.clip((values - zero_at) / (one_at - zero_at), 0, 1)


def _largest(groups: Indices, values: Doubles, count: int) -> Doubles:
    largest = np.zeros(count)
    np.maximum.at(largest, groups, values)
    return largest


class _Evidence:
    """The detections that are not too weak, and the labels that each overlaps."""

    def __init__(self, table: MatchTable) -> None:
        truth, found = table.truth, table.detections
        scores = table.scores / table.scores.max(initial=1)
        ranks = np.flatnonzero((scores >= _LOWEST_SCORE) & (table.objects > 0)[table.class_ids])
        self.truth, self.rows, self.scores = truth, table.order[ranks], scores[ranks]
        self.found = found[self.rows]
        self.is_fp = table.outcomes[ranks] == Outcome.FALSE_POSITIVE
        labelled, detected = Grouped(truth.boxes, truth.image_ids), Grouped(self.found.boxes, self.found.image_ids)
        self.pairs = objects, detections, ious = overlapping_pairs(labelled, detected, 0.02)
        self.same_class = truth.class_ids[objects] == self.found.class_ids[detections]
        self.fit = np.where(self.same_class, ious, 0)
        self.best_fit = _largest(detections, self.fit, len(ranks))  # each detection's, to a label of its class
        self.is_plain = ~truth.ignored[objects]

    def _support(self, zero_at: float, one_at: float) -> Doubles:
        """For each object, the score of the detection that best confirms it."""
        objects, detections, _ = self.pairs
        return _largest(objects, self.scores[detections] * _ramp(self.fit, zero_at, one_at), len(self.truth))

    def _of_pairs(self, mistake: int, suspicions: Doubles) -> Suspects:
        objects, detections, ious = self.pairs
        return Suspects(np.full(len(ious), mistake), suspicions * self.is_plain, self.rows[detections], objects, ious)

    def missing_objects(self) -> Suspects:
        """Innocent: it is a part of a labelled object, or a group of them, or one of another class."""
        objects, detections, ious = self.pairs
        areas = box_areas(self.truth.boxes)[objects], box_areas(self.found.boxes)[detections]
        nested = ious * (areas[0] + areas[1]) / (1 + ious) / np.minimum(*areas)
        by_own_class = np.maximum(_ramp(ious, 0.1, 0.4), 0.6 * _ramp(nested, 0.4, 0.9))
        explained = np.where(self.same_class, by_own_class, _ramp(ious, 0.4, 0.8))
        count = len(self.rows)
        suspicions = self.scores * self.is_fp * (1 - _largest(detections, explained, count)) * self._is_alone()
        return Suspects(np.full(count, MISSING), suspicions, self.rows, np.full(count, -1), np.full(count, np.nan))

    def _is_alone(self) -> Flags:
        """Whether no better detection is on the same thing, so that one missing object gives one row."""
        boxes = Grouped(self.found.boxes, self.found.image_ids)
        better, worse, _ = overlapping_pairs(boxes, boxes, 0.6)
        places = np.argsort(np.argsort(-self.scores, kind="stable"))
        return np.bincount(worse[places[better] < places[worse]], minlength=len(self.rows)) == 0

    def wrong_classes(self) -> Suspects:
        """Innocent: the model also sees the labelled class there, or the detection is on an object of its own class."""
        objects, detections, ious = self.pairs
        unclaimed = _ramp(self.best_fit, 0.6, 0.3)[detections]
        # Two classes seldom share a box by chance, so even a low score counts for much here.
        lead = self.scores[detections] ** 0.4 * (1 - self._support(0.2, 0.5)[objects] ** 0.4)
        suspicions = lead * _ramp(ious, 0.3, 0.6) * unclaimed
        return self._of_pairs(WRONG_CLASS, suspicions * ~self.same_class)

    def bad_boxes(self) -> Suspects:
        """Innocent: another detection fits the label, or this one fits another label better."""
        objects, detections, ious = self.pairs
        misfit = _ramp(ious, 0.7, 0.45) * _ramp(ious, 0.05, 0.25)
        is_nearest = self.fit == self.best_fit[detections]
        suspicions = self.scores[detections] * misfit * (1 - self._support(0.5, 0.7)[objects])
        return self._of_pairs(BAD_BOX, suspicions * (self.same_class & is_nearest))
