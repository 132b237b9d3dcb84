"""The one matcher. It fills the match table for every IoU threshold and area range at once, one bit for each."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from yolo3.evaluation.ranking import order_by, places_in_runs, rank_order
from yolo3.evaluation.threads import side_by_side
from yolo3.structures.box_table import BoxTable
from yolo3.structures.boxes import Doubles, Flags, Grouped, Indices, Pairs, box_areas, overlapping_pairs

Protocol = Literal["voc", "voc07", "coco"]

COCO_IOUS = np.linspace(0.5, 0.95, 10)
COCO_AREAS = ((0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10))  # all, small, medium, large; ends included
# Bit 0 is the match at the user's IoU. Under COCO's rules, ten bits follow for each area range.
WORKING_BIT = 1
AREA_SHIFTS = (1, 11, 21, 31)
_AREA_BITS = (WORKING_BIT | 0x3FF << 1, 0x3FF << 11, 0x3FF << 21, 0x3FF << 31)  # the user's IoU is for all areas


class Outcome(IntEnum):
    FALSE_POSITIVE = 0
    TRUE_POSITIVE = 1
    IGNORED = 2  # it lies on a difficult object or a crowd


@dataclass(frozen=True, eq=False)
class MatchTable:
    """A *rank* is a position in `order`. Only the *contenders*, which overlap an object enough, have bits."""

    truth: BoxTable
    detections: BoxTable
    protocol: Protocol
    class_ious: Doubles
    max_detections: int  # COCO's cap, for each image and class
    order: Indices  # rows of `detections` by class, then by falling score, without those past the cap
    class_starts: Indices  # the first rank of each class, and the end
    contenders: Indices  # ranks, ascending
    matched_bits: Indices  # for each contender, the settings under which it matches an object, even an ignored one
    true_bits: Indices  # for each contender, the settings under which it is a TP
    partners: Indices  # each contender's row of `truth` at the user's IoU, or -1
    places: NDArray[np.int32]  # each contender's place within its image and class; COCO only

    @cached_property
    def scores(self) -> Doubles:
        """By rank."""
        assert self.detections.scores is not None
        return self.detections.scores[self.order]

    @cached_property
    def areas(self) -> Doubles:
        """By rank."""
        found = self.detections
        return (box_areas(found.boxes) if found.box_areas is None else found.box_areas)[self.order]

    @cached_property
    def class_ids(self) -> Indices:
        """By rank."""
        return np.repeat(np.arange(len(self.class_starts) - 1), np.diff(self.class_starts))

    def within_area(self, area: int, ranks: slice = slice(None)) -> Flags:
        """By rank, for one of `COCO_AREAS`."""
        low, high = COCO_AREAS[area]
        return (self.areas[ranks] >= low) & (self.areas[ranks] <= high)

    @cached_property
    def outcomes(self) -> NDArray[np.int8]:
        """By rank, at the user's IoU."""
        outcomes = np.zeros(len(self.order), np.int8)
        if self.protocol == "coco":
            outcomes[~self.within_area(0)] = Outcome.IGNORED
        outcomes[self.contenders[self.matched_bits & WORKING_BIT > 0]] = Outcome.IGNORED
        outcomes[self.contenders[self.true_bits & WORKING_BIT > 0]] = Outcome.TRUE_POSITIVE
        return outcomes

    @cached_property
    def counted_bits(self) -> Indices:
        """For each object, the settings under which it must be found."""
        return _counted_bits(self.truth, self.protocol)

    @cached_property
    def counted(self) -> Flags:
        """For each object, whether it must be found."""
        return self.counted_bits & WORKING_BIT > 0

    @cached_property
    def objects(self) -> Indices:
        """For each class, the number of objects that must be found."""
        return np.bincount(self.truth.class_ids[self.counted], minlength=len(self.truth.class_names))

    @cached_property
    def found_at(self) -> Doubles:
        """For each object, the score of its true positive, or minus infinity."""
        scores = np.full(len(self.truth), -np.inf)
        is_tp = self.true_bits & WORKING_BIT > 0
        scores[self.partners[is_tp]] = self.scores[self.contenders[is_tp]]
        return scores

    def ranks_of(self, class_id: int) -> slice:
        return slice(self.class_starts[class_id], self.class_starts[class_id + 1])


def match(
    truth: BoxTable, detections: BoxTable, protocol: Protocol, class_ious: Doubles, max_detections: int = 100
) -> MatchTable:
    """Both tables must have the same `images` and `class_names`."""
    class_count = len(truth.class_names)
    (pairs, places, past_cap), (order, ranks) = side_by_side(
        lambda: _overlaps(truth, detections, protocol, class_ious, max_detections),
        lambda: _ranking(detections),
        len(detections),
    )
    class_sizes = np.bincount(detections.class_ids, minlength=class_count)
    if len(past_cap):
        class_sizes -= np.bincount(detections.class_ids[past_cap], minlength=class_count)
        order = np.delete(order, ranks[past_cap])
        ranks = _ranks(order, len(detections))

    pairs = Pairs(pairs.first, ranks[pairs.second].astype(np.int64), pairs.iou)
    pairs, bits = _claims(pairs.where(pairs.second >= 0), truth, protocol, class_ious)
    is_new = np.diff(pairs.second, prepend=-1) > 0
    contenders, claimants = pairs.second[is_new], np.cumsum(is_new) - 1
    won = _settle(pairs.first, claimants, bits, _cells(truth)[pairs.first[is_new]], truth.ignored)

    starts = np.flatnonzero(is_new)
    counted = _counted_bits(truth, protocol)
    partners = np.full(len(contenders), -1)
    working = won & WORKING_BIT > 0
    partners[claimants[working]] = pairs.first[working]
    return MatchTable(
        truth,
        detections,
        protocol,
        class_ious,
        max_detections,
        order,
        class_starts=np.r_[0, np.cumsum(class_sizes)],
        contenders=contenders,
        matched_bits=np.bitwise_or.reduceat(won, starts),
        true_bits=np.bitwise_or.reduceat(won & counted[pairs.first], starts),
        partners=partners,
        places=places[order[contenders]],
    )


def _ranking(detections: BoxTable) -> tuple[Indices, NDArray[np.int32]]:
    assert detections.scores is not None
    order = rank_order(detections.class_ids, detections.scores, detections.image_ids)
    return order, _ranks(order, len(order))


def _ranks(order: Indices, rows: int) -> NDArray[np.int32]:
    """Each row's position in `order`, or -1."""
    ranks = np.full(rows, -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return ranks


def _cells(table: BoxTable) -> Indices:
    """A number for each row's image and class."""
    cells = table.image_ids * len(table.class_names)
    cells += table.class_ids
    return cells


def _overlaps(
    truth: BoxTable, detections: BoxTable, protocol: Protocol, class_ious: Doubles, cap: int
) -> tuple[Pairs, NDArray[np.int32], Indices]:
    """The pairs of rows that overlap enough, those detections' places in their cells, and the rows past COCO's cap."""
    assert detections.scores is not None
    is_coco = protocol == "coco"
    truth_cells, cells = _cells(truth), _cells(detections)
    rows = _rows_in_busy_cells(truth_cells, cells, cap)
    cells, areas = cells[rows], None if detections.box_areas is None else detections.box_areas[rows]
    pairs = overlapping_pairs(
        Grouped(truth.boxes, truth_cells, truth.box_areas),
        Grouped(detections.boxes.take(rows, axis=0), cells, areas),
        min(class_ious.min(initial=1), COCO_IOUS[0] if is_coco else 1 - 1e-10),
        truth.crowd if is_coco else None,
    )
    places = np.zeros(len(detections), np.int32)
    if is_coco:
        by_cell = rank_order(cells, detections.scores[rows], np.zeros_like(rows))
        places[rows[by_cell]] = places_in_runs(cells[by_cell])
    return Pairs(pairs.first, rows[pairs.second], pairs.iou), places, np.flatnonzero(places >= cap)


def _rows_in_busy_cells(truth_cells: Indices, cells: Indices, cap: int) -> Indices:
    """The detections whose cell has an object, or more of them than the cap. Most have neither.

    There can be far more cells than rows, so cells share slots. That only lets a few more whole cells through.
    """
    last_slot = (1 << len(cells).bit_length()) - 1
    slots = cells & last_slot
    is_busy = np.bincount(slots, minlength=last_slot + 1) > cap
    is_busy[truth_cells & last_slot] = True
    return np.flatnonzero(is_busy[slots])


def object_areas(truth: BoxTable) -> Doubles:
    return box_areas(truth.boxes) if truth.mask_areas is None else truth.mask_areas


def _counted_bits(truth: BoxTable, protocol: Protocol) -> Indices:
    if protocol != "coco":
        return np.where(truth.ignored, 0, WORKING_BIT)
    areas = object_areas(truth)
    bits = np.zeros(len(areas), np.int64)
    for (low, high), area_bits in zip(COCO_AREAS, _AREA_BITS, strict=True):
        bits |= np.where((areas >= low) & (areas <= high), area_bits, 0)
    return np.where(truth.ignored, 0, bits)


def _claims(pairs: Pairs, truth: BoxTable, protocol: Protocol, class_ious: Doubles) -> tuple[Pairs, Indices]:
    """The (object, rank) pairs by rank, each detection's in its order of preference, and the settings of each."""
    pairs = pairs.where(order_by(pairs.second))  # the objects of one detection stay in their order
    same_as_next = np.diff(pairs.second) == 0
    has_choice = np.zeros(len(pairs.second), bool)
    has_choice[:-1] |= same_as_next
    has_choice[1:] |= same_as_next
    several = np.flatnonzero(has_choice)  # the pairs of the detections that overlap several objects
    choices = pairs.where(several)
    # On equal IoU the devkit takes the first object, and pycocotools the last.
    tie_break = -choices.first if protocol == "coco" else choices.first
    preferred = np.arange(len(pairs.second))
    preferred[several] = several[np.lexsort((tie_break, -choices.iou, choices.second))]
    pairs = pairs.where(preferred)
    needed_iou = np.minimum(class_ious, 1 - 1e-10)[truth.class_ids[pairs.first]]
    bits = np.where(pairs.iou >= needed_iou, WORKING_BIT, 0)
    if protocol != "coco":  # only the best object counts, whether or not it is taken
        best = np.diff(pairs.second, prepend=-1) > 0
        return pairs.where(best), bits[best]

    reached = (1 << np.searchsorted(COCO_IOUS, pairs.iou, side="right")) - 1
    bits |= reached * sum(1 << shift for shift in AREA_SHIFTS)  # a copy of those bits for each area range
    # A detection with a choice tries the objects that count before those that are ignored.
    second_choices = bits[several] & ~_counted_bits(truth, protocol)[pairs.first[several]]
    bits[several] ^= second_choices
    rows = np.r_[np.arange(len(bits)), several]
    merged = order_by(pairs.second[rows])
    return pairs.where(rows[merged]), np.r_[bits, second_choices][merged]


def _settle(objects: Indices, claimants: Indices, bits: Indices, cells: Indices, reusable: Flags) -> Indices:
    """The bits that each claim wins, when claims are granted in their order.

    Claims in different images or classes cannot compete, so each turn serves one claim of every such cell.
    """
    by_cell = order_by(cells[claimants])
    turns = places_in_runs(cells[claimants[by_cell]])
    schedule = by_cell[order_by(turns)]
    objects, claimants, bits = objects[schedule], claimants[schedule], bits[schedule]
    exclusive = np.where(reusable[objects], 0, -1)  # a mask: no bits, or all
    taken, served = np.zeros(len(reusable), np.int64), np.zeros(len(cells), np.int64)
    start = 0
    for stop in np.cumsum(np.bincount(turns)).tolist():
        turn = slice(start, stop)
        bits[turn] &= ~(taken[objects[turn]] | served[claimants[turn]])
        taken[objects[turn]] |= bits[turn] & exclusive[turn]
        served[claimants[turn]] |= bits[turn]
        start = stop
    won = np.empty_like(bits)
    won[schedule] = bits
    return won
