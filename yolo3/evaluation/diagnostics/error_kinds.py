"""The kind of each false positive, the mAP gained by fixing each kind, and which classes are confused."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from yolo3.evaluation.curves import Curve
from yolo3.evaluation.diagnostics.similar_classes import Groups, similarity
from yolo3.evaluation.matching import Outcome
from yolo3.evaluation.ranking import rank_order
from yolo3.evaluation.result import Evaluation
from yolo3.structures.boxes import Doubles, Flags, Grouped, Indices, Pairs, overlapping_pairs

NEAR_IOU = 0.1


class Kind(IntEnum):
    """A false positive gets the first kind, from DUPLICATE on, that fits it."""

    CORRECT = 0
    DUPLICATE = 1
    LOCALISATION = 2
    SIMILAR_CLASS = 3
    OTHER_CLASS = 4
    BACKGROUND = 5
    MISSED = 6

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(eq=False)
class ErrorAnalysis:
    """Its arrays have a row for each detection that counts: of a class with objects, and not ignored."""

    result: Evaluation
    rows: Indices  # of the detections' table
    class_ids: Indices
    scores: Doubles
    kinds: Indices
    overlaps: Pairs  # (object, FP) pairs; for each FP, the pair that decides its kind is first

    @cached_property
    def shown(self) -> Flags:
        """The detections that pass their class's threshold."""
        return self.scores >= self.result.thresholds[self.class_ids]

    @cached_property
    def missed(self) -> Flags:
        """For each object, whether it is a false negative at its class's threshold."""
        table = self.result.matches
        return table.counted & (table.found_at < self.result.thresholds[table.truth.class_ids])

    def counts(self) -> dict[Kind, int]:
        counts = np.bincount(self.kinds[self.shown], minlength=len(Kind))
        counts[Kind.MISSED] = np.count_nonzero(self.missed)
        return dict(zip(Kind, counts.tolist(), strict=True))

    def gains(self) -> dict[Kind, float]:
        """For each kind, how much mAP at the user's IoU would rise if that kind alone were fixed."""
        errors = [kind for kind in Kind if kind != Kind.CORRECT]
        return {kind: max(0.0, self._map_after_fixing(kind) - self.result.map_at_iou) for kind in errors}

    def _map_after_fixing(self, kind: Kind) -> float:
        """An FP with a wrong box or class becomes a TP if its object has none. The kind's other FPs are removed."""
        table = self.result.matches
        unfound = table.counted & np.isneginf(table.found_at)
        if kind == Kind.MISSED:
            objects = np.flatnonzero(unfound)
            scores = np.full(len(objects), self.scores.max(initial=0) + 1)
        else:
            pairs = self._first_of_each(self.overlaps)
            placed = pairs.iou >= table.class_ious[table.truth.class_ids[pairs.first]]
            fixable = (self.kinds[pairs.second] == kind) & unfound[pairs.first] & (placed | (kind == Kind.LOCALISATION))
            pairs = self._best_for_each_object(pairs.where(fixable))
            objects, scores = pairs.first, self.scores[pairs.second]

        kept = self.kinds != kind
        class_ids = np.r_[table.truth.class_ids[objects], self.class_ids[kept]]
        scores = np.r_[scores, self.scores[kept]]
        is_tp = np.r_[np.ones(len(objects), bool), self.kinds[kept] == Kind.CORRECT]
        order = rank_order(class_ids, scores, np.zeros_like(class_ids))
        starts = np.searchsorted(class_ids[order], np.arange(len(table.objects) + 1))
        parts = {i: order[starts[i] : starts[i + 1]] for i in self.result.curves}
        curves = [Curve(scores[rows], np.flatnonzero(is_tp[rows]), int(table.objects[i])) for i, rows in parts.items()]
        return float(np.mean([curve.average_precision(table.protocol) for curve in curves]))

    def confusion(self) -> Indices:
        """Rows are true classes and columns detected ones, in the order of `result.classes`; the last is background.

        The diagonal is TP, a row adds up to TP + FN, and a column to TP + FP.
        """
        table, count = self.result.matches, len(self.result.curves)
        place = np.cumsum(table.objects > 0) - 1
        true_classes = table.truth.class_ids
        pairs = self.overlaps
        placed = pairs.iou >= table.class_ious[true_classes[pairs.first]]
        misnamed = true_classes[pairs.first] != self.class_ids[pairs.second]
        pairs = pairs.where(placed & misnamed & self.shown[pairs.second] & self.missed[pairs.first])
        by_detection_then_iou = np.lexsort((-pairs.iou, pairs.second))
        pairs = self._first_of_each(pairs.where(by_detection_then_iou))
        pairs = self._best_for_each_object(pairs)

        matrix = np.zeros((count + 1, count + 1), np.int64)
        np.add.at(matrix, (place[true_classes[pairs.first]], place[self.class_ids[pairs.second]]), 1)
        counts = [result.counts for result in self.result.classes.values()]
        classes, background = slice(count), count
        matrix[classes, background] = [each.fn for each in counts] - matrix[classes].sum(axis=1)
        matrix[background, classes] = [each.fp for each in counts] - matrix[:, classes].sum(axis=0)
        matrix[np.arange(count), np.arange(count)] = [each.tp for each in counts]
        return matrix

    @staticmethod
    def _first_of_each(pairs: Pairs) -> Pairs:
        return pairs.where(np.diff(pairs.second, prepend=-1) > 0)

    def _best_for_each_object(self, pairs: Pairs) -> Pairs:
        pairs = pairs.where(np.argsort(-self.scores[pairs.second], kind="stable"))
        return pairs.where(np.unique(pairs.first, return_index=True)[1])


def analyse_errors(result: Evaluation, similar: Groups | None = None) -> ErrorAnalysis:
    table = result.matches
    truth, found = table.truth, table.detections
    ranks = np.flatnonzero((table.outcomes != Outcome.IGNORED) & (table.objects > 0)[table.class_ids])
    rows, class_ids = table.order[ranks], table.class_ids[ranks]
    kinds = np.where(table.outcomes[ranks] == Outcome.TRUE_POSITIVE, Kind.CORRECT, Kind.BACKGROUND)

    fps = np.flatnonzero(kinds != Kind.CORRECT)
    fp_rows = rows[fps]
    areas = None if found.box_areas is None else found.box_areas[fp_rows]
    pairs = overlapping_pairs(
        Grouped(truth.boxes, truth.image_ids, truth.box_areas),
        Grouped(found.boxes[fp_rows], found.image_ids[fp_rows], areas),
        min(NEAR_IOU, table.class_ious.min()),
    )
    pairs = Pairs(pairs.first, fps[pairs.second], pairs.iou)
    true_class, own_class = truth.class_ids[pairs.first], class_ids[pairs.second]
    near, same = pairs.iou > NEAR_IOU, true_class == own_class
    alike = similarity(truth, similar)[true_class, own_class]
    suggested = np.select(
        [same & (pairs.iou >= table.class_ious[own_class]), same & near, alike & near, near],
        [Kind.DUPLICATE, Kind.LOCALISATION, Kind.SIMILAR_CLASS, Kind.OTHER_CLASS],
        Kind.BACKGROUND,
    )
    np.minimum.at(kinds, pairs.second, suggested)
    overlaps = pairs.where(np.lexsort((-pairs.iou, suggested, pairs.second)))
    return ErrorAnalysis(result, rows, class_ids, table.scores[ranks], kinds, overlaps)
