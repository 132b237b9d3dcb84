"""From images to scored boxes: the canvases of each image, their way through the engine, and decoding."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from yolo3.inference.decoding import Decoded, Output, decode
from yolo3.inference.engines import Engine
from yolo3.inference.engines.batching import in_batches
from yolo3.inference.letterbox import Placement
from yolo3.inference.tiling import Window, is_whole, tile_windows
from yolo3.io.images import LoadedImage, Pixels
from yolo3.models.network import Network
from yolo3.parallel import map_chunks, ordered_map, stop_if_abandoned, usable_cores
from yolo3.structures.boxes import Doubles
from yolo3.structures.detections import Detections

_LONGEST_CHUNK = 32
_MOST_READERS, _MOST_TILE_READERS = 12, 2  # threads that feed a GPU
_REUSED_BYTES = 8 << 20
_NO_PIXELS = np.empty((0, 0, 3), np.uint8)


class Proposals(NamedTuple):
    """One image's scored boxes before NMS."""

    candidates: Detections
    placement: Placement  # takes them to the image's pixels
    best_score: float  # known even if it is too low for a candidate


@dataclass
class Job[T]:
    """One image on its way. After an `error`, only `item` counts."""

    item: T
    error: Exception | None = None
    image: LoadedImage = field(init=False)  # without its pixels, it counts as `reduced`
    placements: list[Placement] = field(default_factory=list)  # of the whole image, then of each tile
    outputs: list[Output] = field(default_factory=list)
    proposals: Proposals = field(init=False)
    found: Detections = field(init=False)

    def require_proposals(self) -> Proposals:
        if self.error:
            raise self.error
        return self.proposals

    def with_outputs(self, outputs: list[Output]) -> Self:
        self.outputs = outputs
        return self


@dataclass(frozen=True)
class Proposer:
    """An image's result is the same whichever other images go with it."""

    engine: Engine
    network: Network
    min_scores: Doubles
    tile: int | None = None
    own_size: bool = False

    def one(self, image: LoadedImage) -> Proposals:
        return self.job(image, lambda same: same).require_proposals()

    def job[T](self, item: T, read: Callable[[T], LoadedImage]) -> Job[T]:
        return self._decoded([self._run(item, read, with_pixels=True)])[0]

    def each[T, R](
        self,
        items: Iterable[T],
        read: Callable[[T], LoadedImage],
        finish: Callable[[list[Job[T]]], list[R]],
        with_pixels: bool,
    ) -> Generator[R]:
        """In order, and on enough threads to keep the engine busy.

        Jobs `with_pixels` are not gathered into chunks. Holding several images' pixels would cost more than that saves.
        """
        longest = 1 if with_pixels else _LONGEST_CHUNK
        # Once glibc has freed a block this large, it reuses images' memory, instead of asking the system for each anew.
        np.empty(_REUSED_BYTES, np.uint8)

        def run(chunk: list[T]) -> list[R]:
            return finish(self._decoded([self._run(item, read, with_pixels) for item in chunk]))

        def held_bytes(job: Job[T]) -> int:
            holds_pixels = with_pixels and not job.error and not isinstance(job.item, str | os.PathLike)
            return 3 * prod(job.image.size) if holds_pixels else 0

        if self.engine.batch_size == 1:  # the extra thread reads the next image while the others compute
            yield from map_chunks(run, items, self.engine.parallel_images + 1, longest)
            return
        threads = min(usable_cores(), _MOST_TILE_READERS if self.tile else _MOST_READERS)
        with closing(ordered_map(partial(self._prepare, read=read), items, threads)) as started:
            look = partial(self.engine.look, min_scores=self.min_scores)
            with closing(in_batches(started, look, self.engine.batch_size, held_bytes)) as looked:
                jobs = (job.with_outputs(outputs) for job, outputs in looked)
                yield from map_chunks(lambda chunk: finish(self._decoded(chunk)), jobs, threads, longest)

    def _run[T](self, item: T, read: Callable[[T], LoadedImage], with_pixels: bool) -> Job[T]:
        job = Job(item)
        try:
            canvases = self._canvases(job, image := read(item))
            while batch := list(islice(canvases, self.engine.batch_size)):
                job.outputs += self.engine.look(batch, self.min_scores)
            job.image = image if with_pixels else image._replace(pixels=_NO_PIXELS)
        except Exception as error:  # whatever one image does, the others go on
            return Job(item, error)
        return job

    def _prepare[T](self, item: T, read: Callable[[T], LoadedImage]) -> tuple[Job[T], list[Pixels]]:
        """The job may wait long for its batch, so it never keeps its pixels."""
        job = Job(item)
        try:
            image = read(item)
            job.image = image._replace(pixels=_NO_PIXELS)
            return job, list(self._canvases(job, image))
        except Exception as error:
            return Job(item, error), []

    def _windows(self, image: LoadedImage) -> list[Window]:
        return tile_windows(*image.size, self.tile) if self.tile else []

    def _canvases(self, job: Job[Any], image: LoadedImage) -> Iterator[Pixels]:
        crops = [image.pixels[top:bottom, left:right] for left, top, right, bottom in self._windows(image)]
        for view in (image, *map(LoadedImage.of, crops)):
            stop_if_abandoned()
            network = self.network
            if self.own_size:
                width, height = (max(side - side % network.stride, network.stride) for side in view.size)
                network = replace(network, size=(height, width))
            canvas, placement = self.engine.prepare(view, network)
            job.placements.append(placement)
            yield canvas

    def _decoded[T](self, jobs: list[Job[T]]) -> list[Job[T]]:
        decoded = iter(decode([output for job in jobs for output in job.outputs], self.network, self.min_scores))
        for job in jobs:
            if not job.error:
                job.proposals = self._joined(job, list(islice(decoded, len(job.outputs))))
        return jobs

    def _joined(self, job: Job[Any], views: Sequence[Decoded]) -> Proposals:
        if len(views) == 1:
            return Proposals(views[0].candidates, job.placements[0], views[0].best_score)
        size, parts = job.image.size, []
        windows = [(0, 0, *size), *self._windows(job.image)]
        for (found, _), placement, window in zip(views, job.placements, windows, strict=True):
            boxes = placement.restore(found.boxes) + np.tile(window[:2], 2)
            parts.append(replace(found, boxes=boxes)[is_whole(boxes, window, *size)])
        best = max(view.best_score for view in views)
        return Proposals(Detections.merge(parts), Placement(size, size, (0, 0), size), best)
