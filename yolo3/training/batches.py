"""Augmented batches, made on threads ahead of the training step. The seed and the epoch decide each one."""

import os
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import count

import numpy as np

from yolo3.inference.letterbox import place, shrink, to_grey
from yolo3.io.images import read_image
from yolo3.models.network import Floats, Network
from yolo3.parallel import ordered_map
from yolo3.training.augmentation import Sample, augment
from yolo3.training.data import Examples
from yolo3.training.loss import OBJECTS_AT_ONCE
from yolo3.training.targets import Kind, Slots

_CACHE_BYTES = 1 << 30
_MOSAIC_SHARE = 0.25


class Batches:
    def __init__(self, examples: Examples, network: Network, size: int, seed: int, flip: bool) -> None:
        table = examples.table
        assert table.image_sizes is not None
        self._examples, self._channels, self._size, self._seed, self._flip = (
            examples,
            network.channels,
            size,
            seed,
            flip,
        )
        self._placements = [place(width, height, network) for width, height in table.image_sizes.astype(int).tolist()]
        kinds = np.where(table.ignored, Kind.IGNORED, Kind.POSITIVE)
        objects = np.column_stack([table.boxes, table.class_ids, kinds if table.crowd is None else kinds + table.crowd])
        self._objects = [objects[rows] for rows in table.rows_by_image()]
        self._rows = -(-4 * max(map(len, self._objects)) // OBJECTS_AT_ONCE) * OBJECTS_AT_ONCE  # room for any mosaic
        self._cache: dict[int, Sample] = {}
        self._cache_limit = _CACHE_BYTES // (3 * network.size[0] * network.size[1])
        self.per_epoch = -(-len(examples.paths) // size)

        # The canvas that three quarters of the images fit, so that little time is spent on grey.
        width, height = np.quantile([each.canvas for each in self._placements], 0.75, axis=0, method="higher").tolist()
        self.canvas = (height, width)
        self.slots = Slots(replace(network, size=self.canvas))

    def stream(self, first_epoch: int, mosaic_until: int) -> Generator[tuple[Floats, Floats], None, None]:
        """Endless, because Keras reads ahead."""

        def plans() -> Iterable[tuple[list[int], bool, tuple[int, ...]]]:
            for epoch in count(first_epoch):
                order = np.random.default_rng([self._seed, epoch]).permutation(len(self._objects))
                for step, images in enumerate(np.resize(order, (self.per_epoch, self._size)).tolist()):
                    yield images, epoch < mosaic_until, (self._seed, epoch, step + 1)

        return ordered_map(lambda plan: self._batch(*plan), plans(), threads=min(8, max(1, (os.cpu_count() or 2) // 2)))

    def _batch(self, images: list[int], mosaic: bool, seed: tuple[int, ...]) -> tuple[Floats, Floats]:
        random = np.random.default_rng(seed)
        pixels, targets = np.empty((len(images), *self.canvas, self._channels), np.float32), []
        for position, image in enumerate(images):
            others = random.integers(len(self._objects), size=3 if mosaic and random.random() < _MOSAIC_SHARE else 0)
            sample = augment([self._sample(each) for each in (image, *others)], self.canvas, random, self._flip)
            canvas = sample.pixels if self._channels == 3 else to_grey(sample.pixels)
            np.divide(canvas, np.float32(255), out=pixels[position])
            targets.append(self.slots.targets(sample.objects, self._rows))
        return pixels, np.stack(targets)

    def _sample(self, image: int) -> Sample:
        if image in self._cache:
            return self._cache[image]
        placement, objects = self._placements[image], self._objects[image].copy()
        objects[:, :4] *= np.tile(np.divide(placement.resized, placement.original), 2)
        pixels = read_image(self._examples.paths[image], pixels_needed=max(placement.resized)).pixels
        sample = Sample(shrink(pixels, placement.resized), objects)
        if len(self._cache) < self._cache_limit:
            self._cache[image] = sample
        return sample
