"""The engine for an exported graph. It runs the whole file, so its results are those of a deployment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.inference.decoding import Decoded, Output, best_pairs, likely_cells, passing
from yolo3.inference.engines import Engine
from yolo3.inference.engines.runtimes import RUNTIMES
from yolo3.inference.letterbox import Placement, prepare
from yolo3.io.images import LoadedImage, Pixels
from yolo3.models.exported import ExportedWeights
from yolo3.models.network import Network
from yolo3.models.weights import Floats
from yolo3.parallel import usable_cores
from yolo3.structures.boxes import Doubles
from yolo3.structures.detections import SCORE_DECIMALS, Detections


class GraphEngine(Engine):
    def __init__(self, network: Network, graph: ExportedWeights) -> None:
        runtime = RUNTIMES[graph.format]
        if not runtime.is_installed:
            raise Yolo3Error(f"{network.name}: cannot be run, because {runtime.how_to_install}")
        self.name, self.precision = runtime.name, str(graph.recipe.precision)
        self._network, self._graph = network, graph
        try:
            self._run = runtime.load(graph.path, usable_cores())
        except Yolo3Error:
            raise
        except Exception as error:  # each runtime has exceptions of its own
            raise Yolo3Error(f"{network.name}: {runtime.title} cannot load it: {str(error)[:300]}") from error

    def run(self, batch: Pixels) -> list[Floats]:
        """The file's outputs, which are raw heads only if it decodes nothing."""
        images = [self._outputs(canvas) for canvas in batch]
        return [np.stack(output) for output in zip(*images, strict=True)]

    def prepare(self, image: LoadedImage, network: Network) -> tuple[Pixels, Placement]:
        if not self._graph.recipe.resizes:
            return prepare(image, network, keeps_colour=bool(self._graph.recipe.nms))
        size = image.pixels.shape[1], image.pixels.shape[0]
        return image.pixels, Placement(image.size, size, (0, 0), size)

    def look(self, canvases: Sequence[Pixels], min_scores: Doubles) -> list[Output]:
        return [self._look(canvas, min_scores) for canvas in canvases]

    def _look(self, canvas: Pixels, min_scores: Doubles) -> Output:
        outputs, network = self._outputs(canvas), self._network
        if self._graph.recipe.nms:
            boxes, scores, class_ids, count = outputs
            return best_pairs(boxes[:count], scores[:count], class_ids[:count], network, min_scores)
        if self._graph.recipe.decode:
            boxes, all_scores = outputs
            rows, class_ids, scores = passing(all_scores, min_scores)
            found = Detections.merge([Detections(boxes[rows], scores, class_ids, network.class_names)])
            return Decoded(found, round(float(all_scores.max()), SCORE_DECIMALS))
        return likely_cells(outputs, network.heads, canvas, min_scores)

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
