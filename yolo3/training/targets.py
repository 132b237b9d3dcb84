"""Gives each object its place among the network's predictions."""

from enum import IntEnum

import numpy as np

from yolo3.models.network import Floats, Network
from yolo3.structures.boxes import Doubles, Indices
from yolo3.training.anchors import head_anchors, shape_iou

# A row of targets: left, top, right, bottom, then these.
CLASS, SLOT, KIND = 4, 5, 6


class Kind(IntEnum):
    PADDING = 0
    POSITIVE = 1
    IGNORED = 2  # difficult, or mostly cut off: neither an object nor background
    CROWD = 3


class Slots:
    """Every prediction of the network on one canvas: head by head, then row, column and anchor."""

    def __init__(self, network: Network) -> None:
        self.height, self.width = network.size
        self.anchors, self.places = head_anchors(network)
        self.grids = [
            (shape.height, shape.width, len(head.mask))
            for shape, head in zip(network.head_shapes, network.heads, strict=True)
        ]
        self.starts = np.cumsum([0, *np.prod(self.grids, axis=1)])
        self._heads = network.heads

    def geometry(self) -> Floats:
        """For each slot: its cell's column and row, the cell's width and height, the anchor's, and `scale_x_y`."""
        parts = []
        for head, grid in zip(self._heads, self.grids, strict=True):
            rows, columns, places = np.indices(grid).reshape(3, -1)
            anchors = np.array([head.anchors[index] for index in head.mask])[places]
            fixed = np.ones((len(rows), 1))
            cell = fixed * (self.width / grid[1], self.height / grid[0])
            parts.append(np.column_stack([columns, rows, cell, anchors, fixed * head.scale_x_y]))
        return np.concatenate(parts).astype(np.float32)

    def assign(self, boxes: Doubles) -> Indices:
        """Each box's slot: its best anchor, in the cell of its centre.

        If an earlier box has taken that slot, it gets its next best anchor's, and -1 only when all are taken.
        """
        centres = (boxes[:, :2] + boxes[:, 2:]) / (2 * self.width, 2 * self.height)
        preferences = np.argsort(-shape_iou(boxes[:, 2:] - boxes[:, :2], self.anchors), axis=1, kind="stable")
        slots, taken = np.full(len(boxes), -1), set()
        for row, ((x, y), anchors) in enumerate(
            zip(centres.clip(0, 1 - 1e-9).tolist(), preferences.tolist(), strict=True)
        ):
            for head, place in (self.places[anchor] for anchor in anchors):
                rows, columns, depth = self.grids[head]
                slot = self.starts[head] + (int(y * rows) * columns + int(x * columns)) * depth + place
                if slot not in taken:
                    taken.add(slot)
                    slots[row] = slot
                    break
        return slots

    def locate(self, slot: int) -> tuple[int, int, int, int]:
        """A slot's head, row, column and place in the mask."""
        head = int(np.searchsorted(self.starts, slot, side="right")) - 1
        row, column, place = map(int, np.unravel_index(slot - self.starts[head], self.grids[head]))
        return head, row, column, place

    def targets(self, objects: Doubles, rows: int) -> Floats:
        """From rows of (left, top, right, bottom, class, kind) to `rows` rows of targets."""
        objects = objects[np.argsort(objects[:, 5], kind="stable")]  # positives choose first
        targets = np.zeros((rows, KIND + 1), np.float32)
        targets[:, SLOT] = -1
        targets[: len(objects), [0, 1, 2, 3, CLASS, KIND]] = objects
        single = np.count_nonzero(objects[:, 5] != Kind.CROWD)
        targets[:single, SLOT] = self.assign(objects[:single, :4])
        return targets
