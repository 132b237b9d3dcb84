"""Running totals of the images' weights, in many resamples at once.

A resample gives each image a weight: how often it was drawn. Every array here has a column for each resample.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from yolo3.structures.boxes import Indices


class Weights:
    def __init__(self, values: NDArray[np.uint8]) -> None:
        self.values = np.ascontiguousarray(values)  # (images, resamples)
        self.resamples = values.shape[1]
        self.per_byte = 255 // int(self.values.max())  # a byte holds the sum of this many

    def split(self, parts: int) -> Iterator[Weights]:
        """The resamples in batches."""
        if parts == 1:
            return iter([self])
        return map(Weights, np.array_split(self.values, min(parts, self.resamples), axis=1))


class RunningTotal:
    """The total weight of the first so many entries of a list of images.

    It is kept as the total before each block of the list, and a single byte for each place within the block.
    """

    def __init__(self, images: Indices, weights: Weights) -> None:
        self._block_size = size = min(weights.per_byte, len(images) + 1)
        self._blocks = len(images) // size + 1
        padded = np.zeros(self._blocks * size, np.int64)
        padded[: len(images)] = images
        within = np.empty((size + 1, self._blocks, weights.resamples), np.uint8)
        within[0] = 0
        for place in range(size):
            weights.values.take(padded[place::size], axis=0, out=within[place + 1], mode="clip")  # "raise" would copy
            within[place + 1] += within[place]
        self._within = within.reshape(-1, weights.resamples)
        self._before = np.zeros((self._blocks, weights.resamples), np.int32)
        self._before[1:] = within[size, :-1]
        for earlier, later in pairwise(self._before):  # `cumsum` would take one number at a time
            later += earlier

    def of_first(self, counts: Indices) -> NDArray[np.int32]:
        """(*counts.shape, resamples)"""
        blocks, places = np.divmod(counts, self._block_size)
        totals = self._before.take(blocks, axis=0)
        totals += self._within.take(places * self._blocks + blocks, axis=0)
        return totals
