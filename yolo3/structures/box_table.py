"""`BoxTable`: the labels or detections of many images."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.errors import Yolo3Error, counted
from yolo3.structures.boxes import LARGEST_FRACTION, Doubles, Flags, Indices
from yolo3.structures.detections import CORNER_NAMES, Detections

COLUMN_TYPES = {
    "image_ids": np.int64,
    "class_ids": np.int64,
    "boxes": np.float64,
    "scores": np.float64,
    "difficult": np.bool_,
    "crowd": np.bool_,
    "truncated": np.bool_,
    "occluded": np.bool_,
    "box_areas": np.float64,
    "mask_areas": np.float64,
}


@dataclass(frozen=True, eq=False, repr=False)
class BoxTable:
    """The labels or detections of many images, with a row for each box.

    `image_ids` and `class_ids` are positions in `images` and `class_names`.
    """

    images: Sequence[str]  # relative paths without the suffix; an image may have no boxes
    class_names: Sequence[str]
    image_ids: Indices
    class_ids: Indices
    boxes: Doubles
    scores: Doubles | None = None  # detections only
    difficult: Flags | None = None
    crowd: Flags | None = None
    box_areas: Doubles | None = None  # width times height, where the file gave those
    mask_areas: Doubles | None = None  # COCO's `area`

    # What some formats know besides.
    format: str = "table"
    image_sizes: Doubles | None = None  # (images, 2): width and height, 0 where unknown
    image_files: Sequence[str] | None = None
    coco_image_ids: Sequence[int | str] | None = None
    coco_category_ids: Sequence[int] | None = None
    supercategories: Sequence[str] | None = None
    has_class_order: bool = False  # whether a class's number means something, as it does not in XML
    image_folder: Path | None = None  # where the file says that its images are
    origin: str = ""  # hints at which data set this is
    normalised: bool = False  # the boxes are fractions of the image
    warnings: tuple[str, ...] = ()
    truncated: Flags | None = None  # VOC's flags, where any object has them set
    occluded: Flags | None = None

    def __post_init__(self) -> None:
        for name, values in self._columns().items():
            column: Any = np.asarray(values, COLUMN_TYPES[name])
            shape = (len(self.image_ids), 4) if name == "boxes" else (len(self.image_ids),)
            if column.shape != shape and (column.size or len(self.image_ids)):
                raise Yolo3Error(f"{name} has shape {column.shape}, but {len(self.image_ids)} rows need {shape}")
            object.__setattr__(self, name, column.reshape(shape))

    def _columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMN_TYPES if getattr(self, name) is not None}

    def __len__(self) -> int:
        return len(self.image_ids)

    def __repr__(self) -> str:
        sizes = counted(len(self), "box"), counted(len(self.images), "image"), counted(len(self.class_names), "class")
        return f"<BoxTable: {', '.join(sizes)}>"

    def to_columns(self) -> dict[str, Any]:
        """A row for each box, as `pandas.DataFrame` takes it."""
        return {
            "image": [self.images[image] for image in self.image_ids.tolist()],
            "class": [self.class_names[class_id] for class_id in self.class_ids.tolist()],
            "class_id": self.class_ids.copy(),
            **({"ignored": self.ignored} if self.scores is None else {"score": self.scores.copy()}),
            **dict(zip(CORNER_NAMES, self.boxes.T.copy(), strict=True)),
        }

    def __getitem__(self, rows: Flags | Indices) -> BoxTable:
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    @property
    def ignored(self) -> Flags:
        """Objects that need not be found: difficult ones and crowds."""
        flags = np.zeros(len(self), bool)
        for column in (self.difficult, self.crowd):
            if column is not None:
                flags |= column
        return flags

    @property
    def seems_normalised(self) -> bool:
        """Whether boxes that were read as pixels are all too small to be."""
        return not self.normalised and bool(len(self) and self.boxes.max() <= LARGEST_FRACTION)

    def in_pixels(self, sizes: Doubles) -> BoxTable:
        """A normalised table in pixels, given each of its images' width and height."""
        return replace(self, boxes=self.boxes * np.tile(sizes[self.image_ids], 2), normalised=False)

    def in_fractions(self) -> BoxTable:
        if self.normalised:
            return self
        assert self.image_sizes is not None
        return replace(self, boxes=self.boxes / np.tile(self.image_sizes[self.image_ids], 2), normalised=True)

    def keep_images(self, kept: Indices) -> BoxTable:
        """The table of just these images, in this order."""
        new_ids = np.full(len(self.images), -1)
        new_ids[kept] = np.arange(len(kept))
        lists: dict[str, Any] = {
            name: [values[image] for image in kept.tolist()]
            for name in ("images", "image_files", "coco_image_ids")
            if (values := getattr(self, name)) is not None
        }
        table = self[new_ids[self.image_ids] >= 0]
        sizes = None if self.image_sizes is None else self.image_sizes[kept]
        return replace(table, image_ids=new_ids[table.image_ids], image_sizes=sizes, **lists)

    def rows_by_image(self) -> Iterator[Indices]:
        order = np.argsort(self.image_ids, kind="stable")
        bounds = np.searchsorted(self.image_ids[order], np.arange(len(self.images) + 1))
        return (order[bounds[image] : bounds[image + 1]] for image in range(len(self.images)))

    def warn(self, *messages: str) -> BoxTable:
        return replace(self, warnings=(*self.warnings, *messages))

    @classmethod
    def without_boxes(cls, images: Sequence[str], class_names: Sequence[str] = ()) -> BoxTable:
        nothing = np.empty(0, np.int64)
        return cls(images, class_names, nothing, nothing, np.empty((0, 4)))

    @classmethod
    def from_detections(cls, found: Mapping[Any, Detections]) -> BoxTable:
        """One table from each image's name or path, and its detections."""
        parts = list(found.values())
        class_names = next((part.class_names for part in parts if len(part.class_names)), ())
        if any(len(part.class_names) and tuple(part.class_names) != tuple(class_names) for part in parts):
            raise Yolo3Error("the detections have different class lists; score one model at a time")
        return cls(
            images=list(map(os.fspath, found)),
            class_names=class_names,
            image_ids=np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
            class_ids=np.concatenate([np.empty(0, np.int64), *(part.class_ids for part in parts)]),
            boxes=np.concatenate([np.empty((0, 4)), *(part.boxes for part in parts)]),
            scores=np.concatenate([np.empty(0), *(part.scores for part in parts)]),
        )
