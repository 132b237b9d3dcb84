"""`Detections`: what was found in one image."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error, listed
from yolo3.structures.boxes import Doubles, Flags, Indices

SCORE_DECIMALS = 6
BOX_DECIMALS = 2
NO_TRACK = -1
CORNER_NAMES = ("left", "top", "right", "bottom")


class Names(list[str]):
    """A list of names. Compared with one name, it gives a flag for each, as an array would."""

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            return np.array([name == other for name in self], bool)
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return super().__getitem__(rows)
        return Names(np.array(self, object)[rows])

    def tolist(self) -> list[str]:
        return list(self)


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """What was found in one image, best first.

    An index filters every column, as in `found[found.names == "dog"]` or `found[found.scores >= 0.5]`. `found[0]` and
    a `for` loop give `Detections` of one row.

    Attributes:
        boxes: (n, 4): left, top, right and bottom in the image's pixels, continuous and 0-based.
        scores: (n,).
        class_ids: (n,): positions in `class_names`.
        class_names: Every class of the model.
        capped: Whether `max_detections` cut the list.
        trained_on: Whether the model was trained on this image, or None if that is not known.
        track_ids: (n,), from `detect_video` with `track`. It is -1 until a new object has been seen in three frames.
    """

    boxes: Doubles
    scores: Doubles
    class_ids: Indices
    class_names: Sequence[str]
    capped: bool = False
    trained_on: bool | None = None
    track_ids: Indices | None = None

    def __post_init__(self) -> None:
        boxes = np.asarray(self.boxes, np.float64)
        boxes = boxes if boxes.size else boxes.reshape(0, 4)
        scores, class_ids = np.asarray(self.scores, np.float64), np.asarray(self.class_ids, np.int64)
        if scores.ndim != 1 or boxes.shape != (len(scores), 4) or class_ids.shape != scores.shape:
            shapes = f"{boxes.shape}, {scores.shape} and {class_ids.shape}"
            raise Yolo3Error(f"boxes, scores and class_ids have the shapes {shapes}, but need (n, 4), (n,) and (n,)")
        if len(class_ids) and not 0 <= class_ids.min() <= class_ids.max() < len(self.class_names):
            raise Yolo3Error(f"class_ids must be positions in class_names, which has {len(self.class_names)} names")
        track_ids = None if self.track_ids is None else np.asarray(self.track_ids, np.int64)
        if track_ids is not None and track_ids.shape != scores.shape:
            raise Yolo3Error(f"track_ids has the shape {track_ids.shape}, but needs {scores.shape}")
        vars(self).update(boxes=boxes, scores=scores, class_ids=class_ids, track_ids=track_ids)

    @classmethod
    def unchecked(cls, boxes: Doubles, scores: Doubles, class_ids: Indices, **others: Any) -> Detections:
        """For arrays that are known to be right. The checks would take longer than most steps on one image's boxes."""
        found = object.__new__(cls)
        vars(found).update(others, boxes=boxes, scores=scores, class_ids=class_ids)
        return found

    @property
    def names(self) -> Names:
        """Each detection's class name. `names == "dog"` gives a flag for each."""
        return Names(self.class_names[class_id] for class_id in self.class_ids.tolist())

    @classmethod
    def merge(cls, parts: Iterable[Detections]) -> Detections:
        """All the parts' rows, best first, without NMS. The parts may come from models with different classes."""
        parts = list(parts)
        if not parts:
            return cls(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64), ())
        class_names, class_ids = parts[0].class_names, [part.class_ids for part in parts]
        if any(tuple(part.class_names) != tuple(class_names) for part in parts):
            class_names = tuple(dict.fromkeys(name for part in parts for name in part.class_names))
            positions = {name: position for position, name in enumerate(class_names)}
            class_ids = [np.array([positions[name] for name in part.names], np.int64) for part in parts]
        known = [part.trained_on for part in parts if part.trained_on is not None]
        track_ids = [part.track_ids for part in parts if part.track_ids is not None]
        scores = np.concatenate([part.scores for part in parts])
        order = np.argsort(-scores, kind="stable")
        return cls(
            np.concatenate([part.boxes for part in parts])[order],
            scores[order],
            np.concatenate(class_ids)[order],
            class_names,
            capped=any(part.capped for part in parts),
            trained_on=any(known) if known else None,
            track_ids=np.concatenate(track_ids)[order] if len(track_ids) == len(parts) else None,
        )

    def to_columns(self) -> dict[str, Any]:
        """A row for each detection, as `pandas.DataFrame` takes it."""
        corners = dict(zip(CORNER_NAMES, self.boxes.T.copy(), strict=True))
        classes = {"class": self.names.tolist(), "class_id": self.class_ids.copy()}
        tracks = {} if self.track_ids is None else {"track_id": self.track_ids.copy()}
        return {**classes, "score": self.scores.copy(), **corners, **tracks}

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: int | slice | Flags | Indices | Sequence[int]) -> Detections:
        if isinstance(rows, bool | np.bool_ | str):  # NumPy would take a lone flag for a new axis
            raise TypeError(f'{rows!r} selects no rows; give a flag for each, as in found[found.names == "dog"]')
        kept: Any = [rows] if isinstance(rows, int | np.integer) else rows
        columns = {"boxes": self.boxes[kept], "scores": self.scores[kept], "class_ids": self.class_ids[kept]}
        if self.track_ids is not None:
            columns["track_ids"] = self.track_ids[kept]
        is_a_table = columns["scores"].ndim == 1 and columns["boxes"].ndim == 2
        return Detections.unchecked(**vars(self) | columns) if is_a_table else replace(self, **columns)

    def __contains__(self, name: str) -> bool:
        if not isinstance(name, str):
            raise TypeError('only a class name can be looked for, as in "dog" in found')
        return name in self.names

    def __iter__(self) -> Iterator[Detections]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        if len(self) == 1:
            return f"<Detections: {self.names[0]} {self.scores[0]:.2f} at {self.boxes[0].round(1).tolist()}>"
        counts = listed(f"{count:,} {name}" for name, count in Counter(self.names).most_common())
        return f"<Detections: {counts or 'none'}>"
