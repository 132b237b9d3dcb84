"""`Detections`: what was found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from yolo3.structures.boxes import Doubles, Flags, Indices

SCORE_DECIMALS = 6
BOX_DECIMALS = 2


@dataclass(frozen=True, eq=False)
class Detections:
    """What was found in one image, best first. `found[found.scores >= 0.5]` filters every column."""

    boxes: Doubles  # (n, 4): left, top, right, bottom, continuous and 0-based
    scores: Doubles
    class_ids: Indices
    class_names: Sequence[str]  # every class of the model
    capped: bool = False  # whether `max_detections` cut the list
    trained_on: bool | None = None  # whether the model was trained on this image; None if that is not known

    @property
    def names(self) -> list[str]:
        """Each detection's class name."""
        return [self.class_names[class_id] for class_id in self.class_ids]

    @classmethod
    def merge(cls, parts: Sequence["Detections"]) -> "Detections":
        boxes, scores, class_ids = map(
            np.concatenate, zip(*((p.boxes, p.scores, p.class_ids) for p in parts), strict=True)
        )
        return cls(boxes, scores, class_ids, parts[0].class_names)[np.argsort(-scores, kind="stable")]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Flags | Indices | slice) -> "Detections":
        return replace(self, boxes=self.boxes[rows], scores=self.scores[rows], class_ids=self.class_ids[rows])
