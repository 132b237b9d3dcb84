"""The class-blind figures of Darknet's `recall` command."""

from typing import NamedTuple

import numpy as np

from yolo3.evaluation.matching import MatchTable
from yolo3.structures.boxes import Grouped, overlap_chunks


class ProposalRecall(NamedTuple):
    proposals_per_image: float
    mean_best_iou: float
    recall: float  # the share of objects that some box overlaps by more than 0.5


def proposal_recall(table: MatchTable) -> ProposalRecall:
    truth, found = table.truth[~table.truth.ignored], table.detections
    # A box with several labels is one proposal. Its rows are recognised by a hash of the image and the corners.
    hashes = found.image_ids.astype(np.uint64)
    for corner in found.boxes.T:
        hashes = (hashes ^ hashes >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) + corner.view(np.uint64)
    hashes.sort()
    proposals = 1 + np.count_nonzero(hashes[1:] != hashes[:-1]) if len(found) else 0

    best = np.zeros(len(truth))
    boxes = Grouped(found.boxes, found.image_ids, found.box_areas)
    for min_iou in (0.5, 0.0):  # most objects are settled by the first, narrow search
        open_rows = np.flatnonzero(best == 0)
        for pairs in overlap_chunks(Grouped(truth.boxes[open_rows], truth.image_ids[open_rows]), boxes, min_iou):
            np.maximum.at(best, open_rows[pairs.first], pairs.iou)
    return ProposalRecall(proposals / len(truth.images), float(best.mean()), float((best > 0.5).mean()))
