"""Gives each object the prediction that is to find it, and packs that into the arrays that the loss reads."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from yolo3.models.anchors import shape_iou
from yolo3.models.heads.head import Tensor
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles, Flags, Indices

OBJECTS_AT_ONCE = 8  # the loss reads the targets in groups of this many rows
_COLUMNS = 7  # of packed targets: the box, class, kind and slot


class Kind(IntEnum):
    PADDING = 0
    POSITIVE = 1
    IGNORED = 2  # difficult, or mostly cut off: neither an object nor background
    CROWD = 3


class Objects(NamedTuple):
    """One image's labels."""

    boxes: Doubles
    class_ids: Indices
    kinds: Indices

    def where(self, rows: Flags | Indices) -> Objects:
        return Objects(self.boxes[rows], self.class_ids[rows], self.kinds[rows])


class Targets(NamedTuple):
    """One head's targets: a row for each object of the image, then padding. Keras needs them as one array."""

    boxes: Tensor
    class_ids: Tensor
    kinds: Tensor
    slots: Tensor  # the prediction that is to find the object, or -1 if this head has none for it
    head: int

    def pack(self, rows: int) -> Floats:
        """Keras calls a loss with one output at a time, and does not say which. So head N gets N empty columns more."""
        padding = (0, rows - len(self.boxes))
        columns = [
            np.pad(self.boxes, (padding, (0, 0))),
            np.pad(self.class_ids, padding),
            np.pad(self.kinds, padding, constant_values=Kind.PADDING),
            np.pad(self.slots, padding, constant_values=-1),
            np.zeros((rows, self.head)),
        ]
        return np.column_stack(columns).astype(np.float32)

    @classmethod
    def unpack(cls, ops: Any, packed: Tensor) -> Targets:
        class_ids, kinds, slots = ops.unstack(ops.cast(packed[..., 4:_COLUMNS], "int32"), axis=-1)
        return cls(packed[..., :4], class_ids, kinds, slots, cls.head_of(packed))

    @staticmethod
    def head_of(packed: Tensor) -> int:
        return packed.shape[-1] - _COLUMNS


class Assignment(NamedTuple):
    """For each box. Both are -1 for a box that found no free prediction."""

    heads: Indices
    slots: Indices


def anchors_in_use(network: Network) -> tuple[Doubles, list[tuple[int, int]]]:
    """The anchors in input pixels, head by head, and for each its head and its position in that head."""
    owners = [(number, anchor) for number, head in enumerate(network.heads) for anchor in range(head.anchor_count)]
    anchors = [head.own_anchors(cell_size) for head, cell_size in zip(network.heads, network.cell_sizes, strict=True)]
    return np.concatenate(anchors), owners


def assign(boxes: Doubles, network: Network) -> Assignment:
    """Each box gets its best anchor, in the cell of its centre. If an earlier box has that, it gets its next best."""
    (height, width), grids = network.size, network.head_shapes
    anchors, owners = anchors_in_use(network)
    centres = ((boxes[:, :2] + boxes[:, 2:]) / (2 * width, 2 * height)).clip(0, 1 - 1e-9)
    preferences = np.argsort(-shape_iou(boxes[:, 2:] - boxes[:, :2], anchors), axis=1, kind="stable")
    assignment, taken = Assignment(np.full(len(boxes), -1), np.full(len(boxes), -1)), set()
    for row, (centre, preferred) in enumerate(zip(centres.tolist(), preferences.tolist(), strict=True)):
        for head, anchor in (owners[each] for each in preferred):
            slot = network.heads[head].slot(centre, anchor, grids[head])
            if (head, slot) not in taken:
                taken.add((head, slot))
                assignment.heads[row], assignment.slots[row] = head, slot
                break
    return assignment


def make_targets(objects: Objects, network: Network, rows: int) -> list[Floats]:
    """For each head, `rows` rows of packed `Targets`. The network's size must be that of the canvas."""
    objects = objects.where(np.argsort(objects.kinds, kind="stable"))  # positives choose first, and crowds come last
    heads, slots = assign(objects.boxes, network)
    heads[objects.kinds == Kind.CROWD] = -1
    return [
        Targets(objects.boxes, objects.class_ids, objects.kinds, np.where(heads == head, slots, -1), head).pack(rows)
        for head in range(len(network.heads))
    ]
