"""The engine for an exported graph. It runs the whole file, so its results are those of a deployment."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import Cells, decode, likely_cells, passing
from yolo3.inference.engines.runtimes import RUNTIMES
from yolo3.inference.letterbox import Placement, prepare
from yolo3.io.images import LoadedImage, Pixels
from yolo3.models.exported import ExportedWeights
from yolo3.models.heads.head import lowest_bound
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.structures.boxes import Doubles
from yolo3.structures.detections import SCORE_DECIMALS, Detections


class GraphEngine:
    device = "CPU"
    parallel_images = 1
    short_sides: Sequence[float] | None = None

    def __init__(self, network: Network, graph: ExportedWeights) -> None:
        runtime = RUNTIMES[graph.format]
        if not runtime.is_installed:
            raise Yolo3Error(f"{network.name}: cannot be run, because {runtime.how_to_install}")
        self.name, self.precision = runtime.name, str(graph.recipe.precision)
        self._network, self._graph = network, graph
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        try:
            self._run = runtime.load(graph.path, int(os.environ.get("YOLO3_THREADS") or cores))
        except Yolo3Error:
            raise
        except Exception as error:  # each runtime has exceptions of its own
            raise Yolo3Error(f"{network.name}: {runtime.title} cannot load it: {str(error)[:300]}") from error

    def run(self, batch: Pixels) -> list[Floats]:
        """The file's outputs, which are raw heads only if it decodes nothing."""
        images = [self._outputs(canvas) for canvas in batch]
        return [np.stack(output) for output in zip(*images, strict=True)]

    def cells(self, canvas: Pixels, lowest: float) -> list[Cells]:
        outputs = zip(self._outputs(canvas), self._network.heads, strict=True)
        return [likely_cells(raw, head, lowest) for raw, head in outputs]

    def propose(self, image: LoadedImage, network: Network, min_scores: Doubles) -> tuple[Detections, Placement, float]:
        """The fields of `Proposals`."""
        recipe, names = self._graph.recipe, network.class_names
        if recipe.resizes:
            size = image.pixels.shape[1], image.pixels.shape[0]
            canvas, placement = image.pixels, Placement(image.size, size, (0, 0), size)
        else:
            canvas, placement = prepare(image, network, keeps_colour=bool(recipe.nms))
        if recipe.nms:
            boxes, scores, class_ids, count = self._outputs(canvas)
            found = Detections(
                boxes[:count], scores[:count].astype(float).round(SCORE_DECIMALS), class_ids[:count], names
            )
            return found[found.scores >= min_scores[found.class_ids]], placement, float(found.scores.max(initial=0))
        if recipe.decode:
            boxes, all_scores = self._outputs(canvas)
            rows, class_ids, scores = passing(all_scores, min_scores)
            found = Detections.merge([Detections(boxes[rows], scores, class_ids, names)])
            return found, placement, round(float(all_scores.max()), SCORE_DECIMALS)
        found, best = decode(self.cells(canvas, lowest_bound(min_scores.min())), network, placement.canvas, min_scores)
        return found, placement, best

    def _outputs(self, pixels: Pixels) -> list[NDArray[Any]]:
        recipe = self._graph.recipe
        image = pixels if recipe.nms else pixels / np.float32(255)
        if self._graph.format == "onnx" and not recipe.nms:
            image = image.transpose(2, 0, 1)
        try:
            outputs = self._run(np.ascontiguousarray(image[None]))
            return [outputs[name][0] for name in recipe.output_names(self._network)]
        except Exception as error:
            raise Yolo3Error(f"{self._network.name}: does not run as yolo3 wrote it: {repr(error)[:300]}") from error
