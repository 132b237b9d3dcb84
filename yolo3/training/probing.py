"""Judges a model on labelled images, and finds the settings that weights of unknown origin were trained with."""

from collections.abc import Iterator
from dataclasses import replace

from yolo3.datasets.dataset import Dataset
from yolo3.evaluation.result import Evaluation
from yolo3.evaluation.scoring import evaluate
from yolo3.inference.measuring import detect_for_scoring
from yolo3.models.network import Network

_TINY_MASKS: tuple[list[tuple[int, ...]], ...] = ([(3, 4, 5), (0, 1, 2)], [(3, 4, 5), (1, 2, 3)])


class LabelledImages:
    def __init__(self, data: Dataset) -> None:
        self.paths = data.require_images()
        self.data = data.in_pixels("scoring")

    def evaluate(self, network: Network) -> Evaluation:
        return evaluate(self.data, detect_for_scoring(network, self.data.table.images, self.paths))


def variants(network: Network) -> Iterator[Network]:
    """The network as it is, then with the other way of resizing and, for a tiny model, the other masks."""
    own = [head.mask for head in network.heads]
    for masks in (own, *(other for other in _TINY_MASKS if other != own and own in _TINY_MASKS)):
        yield network.with_masks(masks)
        yield replace(network.with_masks(masks), resize="stretch" if network.resize == "letterbox" else "letterbox")
