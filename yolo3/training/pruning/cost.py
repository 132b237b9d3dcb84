"""What a network costs: its arithmetic, an estimate of its time at other widths, and its measured time."""

import statistics
import time

import numpy as np

from yolo3.inference.engines.openvino_engine import OpenVinoEngine
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.network import Network
from yolo3.models.preprocessing import GREY
from yolo3.parallel import ordered_map
from yolo3.structures.boxes import Indices
from yolo3.training.pruning.channels import Channels, is_depthwise

_PRODUCTS_FOR_A_VALUE = 40  # writing a layer's output value takes about as long as this many multiplications
_TURNS, _SECONDS_FOR_A_TURN = 25, 0.06


def flops(network: Network) -> int:
    """For one image at the full input size, counted as Darknet does: a multiplication and an addition are two."""
    return sum(2 * place.fan_in * network.shapes[place.number].size for place in network.weighted_layers)


class TimeEstimate:
    """In multiplications. By arithmetic alone, the narrow first layers would look cheaper than they are."""

    def __init__(self, network: Network) -> None:
        cells = np.array([shape.height * shape.width for shape in network.shapes], float)
        self._for_an_output, self._for_a_pair = _PRODUCTS_FOR_A_VALUE * cells, np.zeros(len(cells))
        self._image_channels = network.channels
        for number, layer, before in network.weighted_layers:
            if isinstance(layer, Convolutional) and is_depthwise(layer, before.channels):
                self._for_an_output[number] += cells[number] * layer.size**2
            elif isinstance(layer, Convolutional):
                self._for_a_pair[number] = cells[number] * layer.size**2 / layer.groups

    def __call__(self, widths: Indices) -> float:
        """`widths` has each layer's output channels."""
        inputs = np.concatenate([[self._image_channels], widths[:-1]])
        return float(widths @ (self._for_an_output + inputs * self._for_a_pair))

    def least_share(self, channels: Channels) -> float:
        """What would be left of the time at the narrowest widths."""
        removable = [max(0, len(each.units) - each.step) * each.channels for each in channels.bundles()]
        return self(channels.widths - sum(removable)) / self(channels.widths)


class Stopwatch:
    """Times networks on the CPU in turns with the original, so that a busy minute slows both."""

    def __init__(self, original: Network, canvas: tuple[int, int], float32: bool) -> None:
        self._batch, self._float32 = np.full((1, *canvas, original.channels), GREY, np.uint8), float32
        self._original = OpenVinoEngine(original, float32, many_images=True)

    def speedup(self, network: Network) -> float:
        engine = OpenVinoEngine(network, self._float32, many_images=True)
        return statistics.median(self._seconds(self._original) / self._seconds(engine) for _ in range(_TURNS))

    def seconds(self) -> float:
        """The original's, for one image."""
        return statistics.median(self._seconds(self._original) for _ in range(_TURNS))

    def _seconds(self, engine: OpenVinoEngine) -> float:
        """For one image, with the engine kept busy as in `detect`."""

        def count_images(_: int) -> int:
            count = 0
            while not count or time.perf_counter() < started + _SECONDS_FOR_A_TURN:
                count += len(engine.run(self._batch)[0])
            return count

        engine.run(self._batch)  # the first run on a shape is slower
        started, threads = time.perf_counter(), engine.parallel_images
        images = sum(ordered_map(count_images, range(threads), threads))
        return (time.perf_counter() - started) / images
