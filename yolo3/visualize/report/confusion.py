"""The confusion matrix as the page and the plot show it."""

from typing import NamedTuple

import numpy as np

from yolo3.evaluation.result import Confusion
from yolo3.structures.boxes import Doubles, Indices

_MOST_CLASSES, _MOST_PAIRS = 100, 8


class ConfusionView(NamedTuple):
    names: list[str]
    matrix: Indices
    depths: Doubles  # of each cell's shade, from 0 to 1
    pairs: list[tuple[str, str, int]]  # the most confused: labelled as, detected as, and how often


def confusion_view(confusion: Confusion) -> ConfusionView:
    """Of many classes, the most confused are shown. The shades follow the counts, TPs and errors each by themselves."""
    names, matrix = confusion
    between = matrix[:-1, :-1] - np.diag(matrix.diagonal()[:-1])
    labelled, detected = np.nonzero(between)
    largest = np.argsort(-between[labelled, detected], kind="stable")[:_MOST_PAIRS]
    pairs = [(names[a], names[b], int(matrix[a, b])) for a, b in zip(labelled[largest], detected[largest], strict=True)]

    by_interest = np.lexsort((-matrix[:-1].sum(axis=1), -between.sum(axis=0) - between.sum(axis=1)))
    shown = np.r_[np.sort(by_interest[:_MOST_CLASSES]), -1]
    matrix, is_tp = matrix[np.ix_(shown, shown)], np.eye(len(shown), dtype=bool)
    most = np.where(is_tp, matrix[is_tp].max(), matrix[~is_tp].max())
    depths = np.where(matrix, 0.1 + 0.9 * np.sqrt(matrix / np.maximum(most, 4)), 0)
    return ConfusionView([names[position] for position in shown], matrix, depths, pairs)
