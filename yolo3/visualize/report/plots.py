"""The report's PNG plots."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from yolo3.evaluation.coco_summary import RECALL_LEVELS
from yolo3.evaluation.result import Evaluation
from yolo3.structures.boxes import Doubles, Indices
from yolo3.visualize.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    VERMILION,
    framed,
    label_inches,
    png,
    shortened,
    unit_square,
)
from yolo3.visualize.report.confusion import confusion_view
from yolo3.visualize.series import FP_PER_IMAGE, Series

_MAX_ROWS = 100  # with more classes, a plot shows those with the most objects
_MAX_COUNTS = 600  # the largest are written into the confusion matrix


def _class_lines(axes: Any, names: list[str], x: Doubles, lines: Sequence[Doubles], corner: str) -> None:
    if len(lines) > len(PALETTE):
        axes.add_collection(LineCollection([np.c_[x, y] for y in lines], color=GREY, lw=0.7, label="each class"))
        handles, labels = list(axes.collections), ["each class"]
    else:
        handles = [axes.plot(x, y, color=colour, lw=1.5)[0] for y, colour in zip(lines, PALETTE, strict=False)]
        labels = shortened(names)
    if len(lines) > 1:
        handles, labels = [*axes.plot(x, np.mean(lines, axis=0), color=INK, lw=2.5), *handles], ["mean", *labels]
    axes.legend(handles, labels, loc=corner)


@png
def precision_recall(result: Evaluation, series: Series) -> Figure:
    figure, axes = framed(7, 5)
    _class_lines(axes, list(result.classes), RECALL_LEVELS, series.precisions, "lower left")
    title = f"Precision and recall at {result.iou_in_words}: mAP {result.map_at_iou:.1%}"
    unit_square(axes, title, "Recall", "Precision")
    return figure


@png
def against_threshold(result: Evaluation, series: Series) -> Figure:
    figure, axes = framed(7, 5)
    thresholds, total = series.thresholds, series.total
    precision = np.where(total.tp + total.fp > 0, total.precision, np.nan)
    for values, label, colour, style in (
        (precision, "precision", BLUE, "--"),
        (total.recall, "recall", VERMILION, "-."),
        (total.f1, "F1", INK, "-"),
    ):
        axes.plot(thresholds, values, style, color=colour, label=label, lw=2)
    best = np.argmax(total.f1)
    title = f"All classes: the best F1 is {total.f1[best]:.1%}, at {thresholds[best]:g}"
    unit_square(axes, title, "Score threshold", "")
    axes.set_xlim(thresholds[0], thresholds[-1])
    axes.legend(loc="lower left")
    return figure


@png
def miss_rate(result: Evaluation, series: Series) -> Figure:
    figure, axes = framed(7, 5)
    _class_lines(axes, list(result.classes), FP_PER_IMAGE, series.miss_rates, "upper right")
    unit_square(axes, "Miss rate against false positives", "False positives per image", "Miss rate")
    axes.set_xlim(FP_PER_IMAGE[0], FP_PER_IMAGE[-1])
    axes.set_xscale("log")
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    return figure


def _largest_classes(result: Evaluation) -> Indices:
    return np.sort(np.argsort([-each.objects for each in result.classes.values()], kind="stable")[:_MAX_ROWS])


def _label_rows(axes: Any, names: list[str], size: float = 9) -> None:
    """Plain text instead of ticks, which cost several times as much."""
    for row, name in enumerate(shortened(names)):
        axes.text(-0.012, row, name, transform=axes.get_yaxis_transform(), ha="right", va="center", size=size)


def _bars(axes: Any, values: Any, colour: str, left: Any = 0, label: str | None = None) -> None:
    axes.hlines(np.arange(len(values)), left, np.add(left, values), color=colour, lw=10, label=label)
    axes.set(ylim=(len(values) - 0.3, -0.7), yticks=[])
    axes.grid(True, axis="x")


@png
def classes(result: Evaluation, series: Series) -> Figure:
    named = list(result.classes.items())
    shown = dict(named[i] for i in _largest_classes(result))
    names = sorted(shown, key=lambda name: -shown[name].ap)
    rows = [shown[name] for name in names]
    margin = label_inches(names, 9)
    figure, (ap, objects, found) = framed(10 + margin, 1.6 + 0.19 * len(rows), margin, 0.9, columns=3)
    tp, fp, fn = np.array([(row.counts.tp, row.counts.fp, row.counts.fn) for row in rows]).T
    _bars(ap, [100 * row.ap for row in rows], INK)
    _label_rows(ap, names)
    ap.set(title=f"AP (mean {result.map:.1%})", xlim=(0, 100))
    for axes, title, wrong, colour, label in (
        (objects, "Objects", fn, ORANGE, "FN"),
        (found, f"Detections at {result.threshold_in_words}", fp, VERMILION, "FP"),
    ):
        _bars(axes, tp, BLUE, label="TP")
        _bars(axes, wrong, colour, tp, label)
        axes.set(title=title, xlim=(0, 1.03 * max((tp + wrong).max(), 1)))
        axes.locator_params(axis="x", nbins=5, integer=True)
        axes.legend(
            loc="lower center",
            bbox_to_anchor=(axes.get_position().intervalx.mean(), 0),
            bbox_transform=figure.transFigure,
            ncols=2,
        )
    return figure


@png
def confusion(result: Evaluation, series: Series) -> Figure:
    names, matrix, depths, _ = confusion_view(result.confusion)
    size, cell_inches = (9, 0.36) if len(names) <= 25 else (7, 0.2)
    margin = label_inches(names, size) + 0.3
    side = max(4.5, len(names) * cell_inches)
    figure, axes = framed(side + margin + 0.35, side + margin + 0.5, margin, margin)
    places, is_tp = np.arange(len(names)), np.eye(len(names), dtype=bool)
    axes.pcolormesh(places, places, np.ma.masked_where(is_tp | (matrix == 0), depths), cmap="Oranges", vmin=0, vmax=1.5)
    axes.pcolormesh(places, places, np.ma.masked_where(~is_tp | (matrix == 0), depths), cmap="Blues", vmin=0, vmax=1.9)
    axes.set(title=f"Confusion at {result.threshold_in_words}")
    axes.set(xticks=[], yticks=[], ylim=(len(names) - 0.5, -0.5))
    figure.supxlabel("Detected as", size=10)
    figure.supylabel("Labelled as", size=10, x=0.005)
    _label_rows(axes, names, size)
    for column, name in enumerate(shortened(names)):
        axes.text(
            column,
            -0.01,
            name,
            transform=axes.get_xaxis_transform(),
            rotation=90,
            ha="center",
            va="top",
            size=size,
        )
    cells = np.argwhere(matrix)
    for row, column in cells[np.argsort(-matrix[matrix > 0], kind="stable")[:_MAX_COUNTS]]:
        count = str(matrix[row, column])
        axes.text(column, row, count, ha="center", va="center", size=min(size - 1, 105 * cell_inches / len(count)))
    return figure


@png
def error_kinds(result: Evaluation, series: Series) -> Figure:
    figure, (counts, gains) = framed(10, 3.2, 1.3, 0.5, columns=2)
    _bars(counts, [kind.at_threshold for kind in result.errors.values()], BLUE)
    _bars(gains, [100 * kind.gain for kind in result.errors.values()], VERMILION)
    _label_rows(counts, list(result.errors), 10)
    counts.set(title=f"Count at {result.threshold_in_words}", xlim=(0, None))
    gains.set(title=f"Points of {result.map_at_iou_in_words} won by fixing it at every score", xlim=(0, None))
    return figure


@png
def reliability(result: Evaluation, series: Series) -> Figure:
    figure, axes = framed(7, 5)
    axes.plot([0, 1], [0, 1], "--", color=GREY, label="perfect")
    title = "There are no scores between 0 and 1"
    if result.calibration:
        bins = result.calibration.bins
        axes.plot([each.score for each in bins], [each.precision for each in bins], "o-", color=INK, label="the model")
        title = f"Reliability: the calibration error is {100 * result.calibration.error:.1f} points over all scores"
    unit_square(axes, title, "Score", "Share of TPs")
    axes.legend(loc="upper left")
    return figure


PLOTS: dict[str, Callable[[Evaluation, Series], bytes]] = {
    "precision-recall": precision_recall,
    "threshold": against_threshold,
    "miss-rate": miss_rate,
    "classes": classes,
    "confusion": confusion,
    "errors": error_kinds,
    "reliability": reliability,
}
