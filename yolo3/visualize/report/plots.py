"""The report's PNG plots."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from yolo3.evaluation.coco_summary import RECALL_LEVELS
from yolo3.evaluation.diagnostics.error_kinds import Kind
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
    short,
    unit_square,
)
from yolo3.visualize.report.findings import Findings
from yolo3.visualize.series import FP_PER_IMAGE

_MAX_ROWS = 100  # with more classes, a plot shows those with the most objects


def _class_lines(axes: Any, names: list[str], x: Doubles, lines: Sequence[Doubles], corner: str) -> None:
    if len(lines) > len(PALETTE):
        axes.add_collection(LineCollection([np.c_[x, y] for y in lines], color=GREY, lw=0.7, label="each class"))
        handles, labels = list(axes.collections), ["each class"]
    else:
        handles = [axes.plot(x, y, color=colour, lw=1.5)[0] for y, colour in zip(lines, PALETTE, strict=False)]
        labels = list(map(short, names))
    if len(lines) > 1:
        handles, labels = [*axes.plot(x, np.mean(lines, axis=0), color=INK, lw=2.5), *handles], ["mean", *labels]
    axes.legend(handles, labels, loc=corner)


@png
def precision_recall(findings: Findings) -> Figure:
    result = findings.result
    figure, axes = framed(7, 5)
    _class_lines(axes, list(result.classes), RECALL_LEVELS, findings.series.precisions, "lower left")
    title = f"Precision and recall at {result.iou_in_words}: mAP {result.map_at_iou:.1%}"
    unit_square(axes, title, "Recall", "Precision")
    return figure


@png
def against_threshold(findings: Findings) -> Figure:
    figure, axes = framed(7, 5)
    thresholds, total = findings.series.thresholds, findings.series.total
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
def miss_rate(findings: Findings) -> Figure:
    figure, axes = framed(7, 5)
    _class_lines(axes, list(findings.result.classes), FP_PER_IMAGE, findings.series.miss_rates, "upper right")
    unit_square(axes, "Miss rate against false positives", "False positives per image", "Miss rate")
    axes.set_xlim(FP_PER_IMAGE[0], FP_PER_IMAGE[-1])
    axes.set_xscale("log")
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    return figure


def _largest_classes(result: Evaluation) -> Indices:
    return np.sort(np.argsort([-each.objects for each in result.classes.values()], kind="stable")[:_MAX_ROWS])


def _label_rows(axes: Any, names: list[str], size: float = 9) -> None:
    """Plain text instead of ticks, which cost several times as much."""
    for row, name in enumerate(names):
        axes.text(-0.012, row, short(name), transform=axes.get_yaxis_transform(), ha="right", va="center", size=size)


def _bars(axes: Any, values: Any, colour: str, left: Any = 0, label: str | None = None) -> None:
    axes.hlines(np.arange(len(values)), left, np.add(left, values), color=colour, lw=10, label=label)
    axes.set(ylim=(len(values) - 0.3, -0.7), yticks=[])
    axes.grid(True, axis="x")


@png
def classes(findings: Findings) -> Figure:
    result = findings.result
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
def confusion(findings: Findings) -> Figure:
    shown = np.r_[_largest_classes(findings.result), -1]
    names = np.array([*findings.result.classes, "background"], object)[shown].tolist()
    matrix = findings.confusion[np.ix_(shown, shown)]
    shares = matrix / np.maximum(findings.confusion[shown].sum(axis=1, keepdims=True), 1)
    has_room = len(names) <= 25  # for larger text, and a count in each cell
    size, cell_inches = (9, 0.33) if has_room else (7, 0.13)
    margin = label_inches(names, size) + 0.3
    side = max(4.5, len(names) * cell_inches)
    figure, axes = framed(side + margin + 0.35, side + margin + 0.5, margin, margin)
    axes.pcolormesh(np.arange(len(names)), np.arange(len(names)), np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    axes.set(title=f"Confusion at {findings.result.threshold_in_words}")
    axes.set(xticks=[], yticks=[], ylim=(len(names) - 0.5, -0.5))
    figure.supxlabel("Detected as", size=10)
    figure.supylabel("Labelled as", size=10, x=0.005)
    _label_rows(axes, names, size)
    for column, name in enumerate(names):
        axes.text(
            column,
            -0.01,
            short(name),
            transform=axes.get_xaxis_transform(),
            rotation=90,
            ha="center",
            va="top",
            size=size,
        )
    if has_room:
        for row, column in np.argwhere(matrix):
            colour = "white" if shares[row, column] > 0.35 else INK
            axes.text(column, row, matrix[row, column], ha="center", va="center", size=8, color=colour)
    return figure


@png
def error_kinds(findings: Findings) -> Figure:
    figure, (counts, gains) = framed(10, 3.2, 1.3, 0.5, columns=2)
    _bars(counts, list(findings.kind_counts.values()), BLUE)
    _bars(gains, [100 * findings.gains.get(kind, 0) for kind in Kind], VERMILION)
    _label_rows(counts, [kind.label for kind in Kind], 10)
    counts.set(title=f"Count at {findings.result.threshold_in_words}", xlim=(0, None))
    gains.set(title="mAP points won by fixing it", xlim=(0, None))
    return figure


PLOTS: dict[str, Callable[[Findings], bytes]] = {
    "precision-recall": precision_recall,
    "threshold": against_threshold,
    "miss-rate": miss_rate,
    "classes": classes,
    "confusion": confusion,
    "errors": error_kinds,
}
