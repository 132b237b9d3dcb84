"""Which channels of a network can be removed, and which must go together.

A unit is a set of channels that can only go as one, such as the two that a shortcut adds up.
"""

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

import numpy as np

from yolo3.models.layers.joining import Merge, Route
from yolo3.models.layers.layer import Layer
from yolo3.models.layers.spatial import AvgPool, Dropout, MaxPool, Upsample
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network
from yolo3.structures.boxes import Indices

FIXED = 0  # the unit of all that must stay: the image's channels, the heads', and those of any layer not known here
VECTOR_WIDTH = 16  # AVX-512 computes this many channels at once, so a width in between saves nothing


class Bundle(NamedTuple):
    """Units that lie in the same layers, so that any of them saves as much time as any other."""

    units: Indices
    channels: Indices  # how many of each layer's output channels one unit has
    step: int  # a multiple of this many units is kept


class Channels(NamedTuple):
    """The unit of each channel, for each layer."""

    inputs: list[Indices]  # of what comes before the layer
    outputs: list[Indices]
    unit_count: int

    @property
    def widths(self) -> Indices:
        return np.array([len(units) for units in self.outputs])

    def bundles(self) -> list[Bundle]:
        counts = np.column_stack([np.bincount(units, minlength=self.unit_count) for units in self.outputs])
        kinds, kind_of_unit = np.unique(counts[FIXED + 1 :], axis=0, return_inverse=True)
        bundles = []
        for kind, channels in enumerate(kinds):
            step = VECTOR_WIDTH // gcd(VECTOR_WIDTH, *channels.tolist())
            bundles.append(Bundle(FIXED + 1 + np.flatnonzero(kind_of_unit.ravel() == kind), channels, step))
        return bundles


def is_depthwise(layer: Convolutional, inputs: int) -> bool:
    return 1 < layer.groups == inputs


def trace_channels(network: Network) -> Channels:
    ties = _Ties()
    image = np.full(network.channels, FIXED)
    outputs: list[Indices] = []
    for layer, shape in zip(network.layers, network.shapes, strict=True):
        outputs.append(_output_ids(layer, outputs[-1] if outputs else image, outputs, shape.channels, ties))
    units = ties.units()
    outputs = [units[ids] for ids in outputs]
    return Channels([image, *outputs[:-1]], outputs, int(units.max()) + 1)


class _Ties:
    """Union-find over channel ids."""

    def __init__(self) -> None:
        self._parents = [FIXED]

    def new(self, count: int) -> Indices:
        ids = np.arange(count) + len(self._parents)
        self._parents += ids.tolist()
        return ids

    def tie(self, rows: Sequence[Indices]) -> None:
        """Each column becomes one unit."""
        for column in np.transpose(rows).tolist():
            roots = [self._root(each) for each in column]
            for root in roots:
                self._parents[root] = min(roots)

    def fix(self, ids: Indices) -> None:
        self.tie([ids, np.full(len(ids), FIXED)])

    def units(self) -> Indices:
        return np.unique([self._root(each) for each in range(len(self._parents))], return_inverse=True)[1]

    def _root(self, channel: int) -> int:
        while self._parents[channel] != channel:
            channel = self._parents[channel]
        return channel


def _output_ids(layer: Layer, before: Indices, earlier: Sequence[Indices], width: int, ties: _Ties) -> Indices:
    match layer:
        case Convolutional() if is_depthwise(layer, len(before)):
            return np.repeat(before, width // len(before))
        case Convolutional():
            ids = ties.new(width)
            for side in (before, ids):  # groups must stay of one size
                ties.tie(np.split(side, layer.groups))
            return ids
        case Route():
            parts = [np.split(earlier[source], layer.groups) for source in layer.sources]
            for groups in parts:
                ties.tie(groups)
            return np.concatenate([groups[layer.group_id] for groups in parts])
        case Merge() if len(earlier[layer.source]) == len(before):
            ties.tie([earlier[layer.source], before])
            return before
        case MaxPool() | AvgPool() | Upsample() | Dropout():
            return before
    for ids in (before, *(earlier[source] for source in layer.earlier_inputs)):
        ties.fix(ids)
    return np.full(width, FIXED)
