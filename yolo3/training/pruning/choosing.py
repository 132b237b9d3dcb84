"""Chooses the channels to remove: those that raise the loss least for the time that they save.

The rise is that of Optimal Brain Surgeon (Hassibi and Stork, 1993), for whole input channels. It is small for a channel
that the next layers barely use, and for one that the other channels can stand in for.
"""

from collections.abc import Mapping

import numpy as np

from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles, Flags, Indices
from yolo3.training.pruning.channels import Bundle, Channels
from yolo3.training.pruning.cost import TimeEstimate
from yolo3.training.pruning.cutting import Statistics


def choose(network: Network, channels: Channels, statistics: Mapping[int, Statistics], share: float) -> Flags:
    """The units to keep, so that about this share of the network's time is left, or as little as can be."""
    kernels = {place.number: each.kernel for place, each in zip(network.weighted_layers, network.weights, strict=True)}
    readers = [_Reader(channels.inputs[number], kernels[number], each) for number, each in statistics.items()]
    estimate, bundles = TimeEstimate(network), channels.bundles()
    widths, kept = channels.widths, np.ones(channels.unit_count, bool)
    wanted = share * estimate(widths)

    def harm_for_time(bundle: Bundle, harms: Doubles) -> float:
        count = _next_count(bundle, kept)
        saved = estimate(widths) - estimate(widths - count * bundle.channels)
        return np.sort(harms[bundle.units[kept[bundle.units]]])[:count].sum() / saved

    while estimate(widths) > wanted and (choices := [each for each in bundles if _next_count(each, kept)]):
        harms = _harms(readers, channels.unit_count)
        bundle = choices[np.argmin([harm_for_time(each, harms) for each in choices])]
        affected = [reader for reader in readers if bundle.units[0] in reader.units]
        for _ in range(_next_count(bundle, kept)):  # one by one, or two equal channels would both go
            left = bundle.units[kept[bundle.units]]
            unit = left[_harms(affected, channels.unit_count)[left].argmin()]
            kept[unit] = False
            widths -= bundle.channels
            for reader in affected:
                reader.remove(unit)
    return kept


def _next_count(bundle: Bundle, kept: Flags) -> int:
    """How many units must go to reach the next good width."""
    left = int(kept[bundle.units].sum())
    return (left % bundle.step or bundle.step) if left > bundle.step else 0


class _Reader:
    """A convolution, as it would be after the removals so far.

    A removal changes two matrices by products of vectors. Only their diagonals are kept up to date, and a row is worked
    out from the vectors when it is needed.
    """

    def __init__(self, units: Indices, kernel: Floats, statistics: Statistics) -> None:
        self.units = units
        self._inverse = np.linalg.inv(statistics.moments)
        self._curvature = np.zeros_like(self._inverse)  # of the loss, in the input channels
        groups = len(units) // kernel.shape[1]
        for filters, inputs in zip(*(np.split(np.arange(n), groups) for n in (len(kernel), len(units))), strict=True):
            # A weight's squared gradient is about that of its output, times its input's mean square.
            of_outputs = statistics.gradients[filters] / (statistics.moments[inputs, inputs].sum() * kernel[0, 0].size)
            scaled = kernel[filters] * np.sqrt(of_outputs).astype(np.float32)[:, None, None, None]
            rows = np.moveaxis(scaled, 1, 0).reshape(len(inputs), -1)
            self._curvature[np.ix_(inputs, inputs)] = rows @ rows.T
        self._inverse_diagonal, self._curvature_diagonal = self._inverse.diagonal(), self._curvature.diagonal()
        self._vectors, self._removed = np.empty((3, len(units), len(units))), 0

    def harms(self) -> Doubles:
        """For each input channel. The divisor is one over the mean square that the others leave unexplained."""
        return self._curvature_diagonal / self._inverse_diagonal

    def remove(self, unit: int) -> None:
        for channel in np.flatnonzero(self.units == unit):
            pivots, shifts, changes = self._vectors[:, : self._removed]
            pivot = self._inverse[channel] - pivots[:, channel] @ shifts
            curvature = self._curvature[channel] - changes[:, channel] @ shifts - shifts[:, channel] @ changes
            shift = pivot / pivot[channel]  # how the weights on this channel are handed to the others
            change = curvature - curvature[channel] / 2 * shift
            self._vectors[:, self._removed] = pivot, shift, change
            self._removed += 1
            self._curvature_diagonal = self._curvature_diagonal - 2 * change * shift
            self._inverse_diagonal = self._inverse_diagonal - pivot * shift
            self._inverse_diagonal[channel] = 1  # in place of a division by zero


def _harms(readers: list[_Reader], unit_count: int) -> Doubles:
    return np.sum([np.zeros(unit_count), *(np.bincount(r.units, r.harms(), unit_count) for r in readers)], axis=0)
