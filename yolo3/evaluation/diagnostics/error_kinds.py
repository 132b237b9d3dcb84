"""The kind of each false positive, the mAP gained by fixing each kind, and which classes are confused."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from yolo3.evaluation.curves import Curve, mean_average_precision
from yolo3.evaluation.diagnostics.similar_classes import Groups, similarity
from yolo3.evaluation.matching import MatchTable, Outcome
from yolo3.evaluation.ranking import rank_order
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


CLASS_ERRORS = (Kind.SIMILAR_CLASS, Kind.OTHER_CLASS)


@dataclass(eq=False)
class ErrorAnalysis:
    """Its arrays have a row for each detection that counts: of a class with objects, and not ignored."""

    table: MatchTable
    thresholds: Doubles
    ranks: Indices
    class_ids: Indices
    scores: Doubles
    kinds: Indices
    overlaps: Pairs  # (object, FP) pairs; for each FP, the pair that decides its kind is first

    @cached_property
    def shown(self) -> Flags:
        """The detections that pass their class's threshold."""
        return self.scores >= self.thresholds[self.class_ids]

    @cached_property
    def missed(self) -> Flags:
        """For each object, whether it is a false negative at its class's threshold."""
        return self.table.counted & (self.table.found_at < self.thresholds[self.table.truth.class_ids])

    @cached_property
    def never_found(self) -> Flags:
        return self.table.counted & np.isneginf(self.table.found_at)

    @cached_property
    def rows(self) -> Indices:
        """Of the detections' table."""
        return self.table.order[self.ranks]

    @cached_property
    def causes(self) -> Pairs:
        """(object, FP): for each FP that is not on the background, the object that decides its kind."""
        pairs = self._first_of_each(self.overlaps)
        return pairs.where(self.kinds[pairs.second] != Kind.BACKGROUND)

    def counts(self, at_any_score: bool = False) -> dict[Kind, int]:
        counts = np.bincount(self.kinds if at_any_score else self.kinds[self.shown], minlength=len(Kind))
        counts[Kind.MISSED] = np.count_nonzero(self.never_found if at_any_score else self.missed)
        return dict(zip(Kind, counts.tolist(), strict=True))

    def gains(self) -> dict[Kind, float]:
        """For each kind, how much mAP at the user's IoU would rise if that kind alone were fixed at every score."""
        now = mean_average_precision(self.table)
        return {kind: max(0.0, self._map_after_fixing(kind) - now) for kind in Kind if kind != Kind.CORRECT}

    def _map_after_fixing(self, kind: Kind) -> float:
        """An FP with a wrong box or class becomes a TP if its object has none. The kind's other FPs are removed."""
        table, unfound = self.table, self.never_found
        if kind == Kind.MISSED:
            objects = np.flatnonzero(unfound)
            scores = np.full(len(objects), self.scores.max(initial=0) + 1)
        else:
            pairs = self.causes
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
        parts = {i: order[starts[i] : starts[i + 1]] for i in np.flatnonzero(table.objects).tolist()}
        curves = [Curve(scores[rows], np.flatnonzero(is_tp[rows]), int(table.objects[i])) for i, rows in parts.items()]
        return float(np.mean([curve.average_precision(table.protocol) for curve in curves]))

    def confusion(self) -> Indices:
        """Rows are true classes and columns detected ones, of those that have objects. The last is the background.

        The diagonal is TP, a row adds up to TP + FN, and a column to TP + FP. Between two classes are the class errors
        that lie well on a missed object, one for each object.
        """
        table, count = self.table, np.count_nonzero(self.table.objects)
        place = np.cumsum(table.objects > 0) - 1
        true_classes, pairs = table.truth.class_ids, self.overlaps
        placed = pairs.iou >= table.class_ious[true_classes[pairs.first]]
        is_class_error = np.isin(self.kinds[pairs.second], CLASS_ERRORS) & self.shown[pairs.second]
        misnamed = true_classes[pairs.first] != self.class_ids[pairs.second]
        pairs = pairs.where(placed & is_class_error & misnamed & self.missed[pairs.first])
        by_detection_then_iou = np.lexsort((-pairs.iou, pairs.second))
        pairs = self._best_for_each_object(self._first_of_each(pairs.where(by_detection_then_iou)))

        def by_class(class_ids: Indices) -> Indices:
            return np.bincount(place[class_ids], minlength=count)

        matrix = np.zeros((count + 1, count + 1), np.int64)
        np.add.at(matrix, (place[true_classes[pairs.first]], place[self.class_ids[pairs.second]]), 1)
        classes, background, is_tp = slice(count), count, self.kinds == Kind.CORRECT
        fn, fp = by_class(true_classes[self.missed]), by_class(self.class_ids[self.shown & ~is_tp])
        matrix[classes, background] = fn - matrix[classes].sum(axis=1)
        matrix[background, classes] = fp - matrix[:, classes].sum(axis=0)
        matrix[np.arange(count), np.arange(count)] = by_class(self.class_ids[self.shown & is_tp])
        return matrix

    @staticmethod
    def _first_of_each(pairs: Pairs) -> Pairs:
        return pairs.where(np.diff(pairs.second, prepend=-1) > 0)

    def _best_for_each_object(self, pairs: Pairs) -> Pairs:
        pairs = pairs.where(np.argsort(-self.scores[pairs.second], kind="stable"))
        return pairs.where(np.unique(pairs.first, return_index=True)[1])


def analyse_errors(
    table: MatchTable, thresholds: Doubles, similar: Groups | None = None, only_shown: bool = False
) -> ErrorAnalysis:
    """`only_shown` is much quicker, and enough for the counts at the thresholds and for the confusion matrix."""
    truth, found = table.truth, table.detections
    ranks = np.flatnonzero(table.scores >= thresholds[table.class_ids]) if only_shown else np.arange(len(table.order))
    ranks = ranks[(table.outcomes[ranks] != Outcome.IGNORED) & (table.objects > 0)[table.class_ids[ranks]]]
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
    return ErrorAnalysis(table, thresholds, ranks, class_ids, table.scores[ranks], kinds, overlaps)
