"""`Batches`: a data set as Keras's `fit` takes it. The seed and the epoch decide each batch."""

import os
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from yolo3.datasets.class_numbers import in_class_order, unknown_classes
from yolo3.datasets.dataset import Dataset
from yolo3.datasets.split_names import split_in
from yolo3.errors import Yolo3Error, listed, require_fraction
from yolo3.inference.letterbox import place, shrink, to_grey
from yolo3.io.images import read_image
from yolo3.models.keras.description import describe, redescribe
from yolo3.models.keras.keras_import import keras
from yolo3.models.weights import Floats
from yolo3.structures.box_table import BoxTable
from yolo3.training.augmentation import MOSAIC_IMAGES, Sample, augment, centre
from yolo3.training.data import Examples, as_examples
from yolo3.training.targets import OBJECTS_AT_ONCE, Kind, Objects, make_targets

MOSAIC_SHARE = 0.25
_CACHE_BYTES = 1 << 30
_MAX_WORKERS = 8
_HELD_OUT = {"val", "test"}


class Batches(keras.utils.PyDataset):  # type: ignore[misc]
    """Images and their targets for `YoloLoss`: `model.fit(Batches(data["train"], model))`.

    The labels are checked first. An item is (images, targets), with an array of targets for each head. The images
    share one canvas: the smallest letterbox that three quarters of them fit.

    Args:
        data: From `load_dataset`. Its classes are paired with the model's by name.
        model: From `load_model`.
        batch_size: Images in a batch.
        training: Whether the model learns from these images. They are then shuffled and augmented, and the model
            records them, so that scoring can leave them out. By default true, except for a `val` or `test` split.
        augment: In training, change each image's scale, position and colour, and apply `flip` and `mosaic`.
        flip: Mirror half of the images.
        mosaic: The share of the images that are made of four.
        seed: The random seed for the order and the augmentation.
    """

    def __init__(
        self,
        data: Dataset | Examples,
        model: keras.Model,
        batch_size: int = 8,
        *,
        training: bool | None = None,
        augment: bool = True,
        flip: bool = True,
        mosaic: float = MOSAIC_SHARE,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"workers": min(_MAX_WORKERS, max(1, (os.cpu_count() or 2) // 2)), **kwargs})
        if batch_size < 1:
            raise Yolo3Error(f"`batch_size` is {batch_size}, but must be above 0")
        require_fraction("`mosaic`", mosaic)
        network, examples = describe(model), as_examples(data)
        if unknown := unknown_classes(examples.table, network.class_names):
            raise Yolo3Error(f"the model has no class {listed(unknown)}; load it with new_classes=data.class_names")
        table = in_class_order(examples.table, network.class_names)
        assert table.image_sizes is not None

        self.training = _is_for_training(data) if training is None else training
        self.batch_size, self.augment, self.flip, self.mosaic, self.seed = batch_size, augment, flip, mosaic, seed
        self.epoch = 0
        self._paths, self._objects = examples.paths, _objects_by_image(table)
        self._placements = [place(width, height, network) for width, height in table.image_sizes.astype(int).tolist()]
        width, height = np.quantile([each.canvas for each in self._placements], 0.75, axis=0, method="higher").tolist()
        self.canvas = (height, width)
        self._network = replace(network, size=self.canvas)
        most_objects = MOSAIC_IMAGES * max(1, *(len(each.boxes) for each in self._objects))
        self._rows = ceil(most_objects / OBJECTS_AT_ONCE) * OBJECTS_AT_ONCE
        self._cache: dict[int, Sample] = {}
        self._cache_limit = _CACHE_BYTES // (3 * network.size[0] * network.size[1])
        self._order = (-1, np.arange(0))  # an epoch, and the order of its images
        if self.training:
            redescribe(model, replace(network, trained_on=network.trained_on.union(examples.content_ids)))

    def __len__(self) -> int:
        return ceil(len(self._paths) / self.batch_size)

    def __repr__(self) -> str:
        size = f"{self.canvas[1]}x{self.canvas[0]}"
        return f"<Batches: {len(self._paths):,} images at {size}, {self.batch_size} at a time>"

    def __getitem__(self, index: int) -> tuple[Floats, tuple[Floats, ...]]:
        return self.at_step(self.epoch * len(self) + range(len(self))[index])

    def at_step(self, step: int) -> tuple[Floats, tuple[Floats, ...]]:
        """The batch with this number, counted through the epochs."""
        epoch, index = divmod(step, len(self))
        random = np.random.default_rng([self.seed, epoch, index + 1])
        images = self._images_of(epoch, index)
        pixels, targets = np.empty((len(images), *self.canvas, self._network.channels), np.float32), []
        for position, image in enumerate(images):
            sample = self._on_canvas(image, random)
            canvas = sample.pixels if self._network.channels == 3 else to_grey(sample.pixels)
            np.divide(canvas, np.float32(255), out=pixels[position])
            targets.append(make_targets(sample.objects, self._network, self._rows))
        return pixels, tuple(np.stack(head) for head in zip(*targets, strict=True))

    def on_epoch_end(self) -> None:
        self.epoch += 1

    def _images_of(self, epoch: int, index: int) -> list[int]:
        positions = np.arange(index * self.batch_size, (index + 1) * self.batch_size)
        if not self.training:
            return positions[positions < len(self._paths)].tolist()
        ordered, order = self._order
        if ordered != epoch:
            order = np.random.default_rng([self.seed, epoch]).permutation(len(self._paths))
            self._order = epoch, order
        # The last batch is filled up from the first, because batch norm does badly on a few images.
        return order.take(positions, mode="wrap").tolist()

    def _on_canvas(self, image: int, random: np.random.Generator) -> Sample:
        if not (self.training and self.augment):
            return centre(self._sample(image), self.canvas)
        images = [image]
        if self.mosaic and random.random() < self.mosaic:
            images += random.integers(len(self._paths), size=MOSAIC_IMAGES - 1).tolist()
        return augment([self._sample(each) for each in images], self.canvas, random, self.flip)

    def _sample(self, image: int) -> Sample:
        """At the scale at which detection would see it."""
        if image in self._cache:
            return self._cache[image]
        placement, objects = self._placements[image], self._objects[image]
        boxes = objects.boxes * np.tile(np.divide(placement.resized, placement.original), 2)
        pixels = read_image(self._paths[image], pixels_needed=max(placement.resized)).pixels
        sample = Sample(shrink(pixels, placement.resized), objects._replace(boxes=boxes))
        if len(self._cache) < self._cache_limit:
            self._cache[image] = sample
        return sample


def _is_for_training(data: Dataset | Examples) -> bool:
    if isinstance(data, Examples):
        return True
    names = {split_in(Path(data.split).name)} if data.split else {source.split for source in data.sources}
    if names and names <= _HELD_OUT:
        return False
    if not data.split and any(len(data.splits.get(name, ())) not in (0, len(data)) for name in _HELD_OUT):
        raise Yolo3Error(f'{data}: has validation or test images; give data["train"], or `training=True` to use all')
    return True


def _objects_by_image(table: BoxTable) -> list[Objects]:
    kinds = np.where(table.ignored, Kind.IGNORED, Kind.POSITIVE)
    if table.crowd is not None:
        kinds[table.crowd] = Kind.CROWD
    objects = Objects(table.boxes, table.class_ids, kinds)
    return [objects.where(rows) for rows in table.rows_by_image()]
