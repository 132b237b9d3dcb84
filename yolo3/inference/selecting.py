"""From proposals to detections: NMS, the cap, and the way back to the image's pixels, for several images at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo3.inference.decoding import by_image
from yolo3.inference.letterbox import Placement
from yolo3.inference.nms import BLOCK, suppress
from yolo3.inference.proposing import Proposals
from yolo3.structures.boxes import box_areas
from yolo3.structures.detections import BOX_DECIMALS, Detections


class Selection(NamedTuple):
    iou: float | None  # None where NMS has been done
    distance_exponent: float | None
    max_detections: int
    full_at: int | None = None  # a file with NMS inside may have dropped some, if it gives this many

    def __call__(self, proposals: Sequence[Proposals]) -> list[Detections]:
        return [found for some in _in_blocks(proposals) for found in self._select(some)]

    def _select(self, proposals: Sequence[Proposals]) -> list[Detections]:
        parts = [each.candidates for each in proposals]
        images = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("boxes", "scores", "class_ids"))
        found = Detections.unchecked(*columns, class_names=parts[0].class_names)
        rows = np.arange(len(found))
        if self.iou is not None:
            groups = images * len(found.class_names) + found.class_ids
            rows = suppress(found, self.iou, self.distance_exponent, self.max_detections, groups)

        counts = np.bincount(images[rows], minlength=len(parts))
        ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[images[rows]]
        rows = rows[ranks < self.max_detections]
        placements = np.array([each.placement for each in proposals])[images[rows], :, None]
        boxes = Placement(*placements.swapaxes(0, 1)).restore(found.boxes[rows])
        is_visible = box_areas(boxes) > 0  # a box that lies wholly on the padding is not in the image
        rows = rows[is_visible]
        # Rounded here, so that a file and the table in memory score the same.
        boxes = boxes[is_visible].round(BOX_DECIMALS)
        found = Detections.unchecked(boxes, found.scores[rows], found.class_ids[rows], class_names=found.class_names)
        selected = by_image(found, images[rows], len(parts))
        for image, count in enumerate(counts.tolist()):
            if count > self.max_detections or count == self.full_at:
                selected[image] = replace(selected[image], capped=True)
        return selected


def _in_blocks(proposals: Sequence[Proposals]) -> Iterator[list[Proposals]]:
    """Images go together only within one block of NMS, since it may stop after any block."""
    block: list[Proposals] = []
    candidates = 0
    for each in proposals:
        if block and candidates + len(each.candidates) > BLOCK:
            yield block
            block, candidates = [], 0
        block.append(each)
        candidates += len(each.candidates)
    if block:
        yield block
