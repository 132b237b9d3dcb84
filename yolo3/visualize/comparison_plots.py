"""The plots of `compare`."""

import numpy as np
from matplotlib.figure import Figure

from yolo3.evaluation.coco_summary import RECALL_LEVELS
from yolo3.evaluation.comparison import Comparison
from yolo3.evaluation.result import Evaluation
from yolo3.visualize.canvas import BLUE, INK, VERMILION, framed, label_inches, png, short
from yolo3.visualize.series import sample_curves

_PANELS, _COLUMNS, _MAX_ROWS = 12, 4, 100


def _by_change(comparison: Comparison) -> list[str]:
    return sorted(comparison.classes, key=lambda name: -abs(comparison.classes[name].b - comparison.classes[name].a))


@png
def overlaid_curves(a: Evaluation, b: Evaluation, comparison: Comparison, names: tuple[str, str]) -> Figure:
    """The mean curve, and those of the classes that changed most."""
    sides = [dict(zip(result.classes, sample_curves(result).precisions, strict=True)) for result in (a, b)]
    panels = [("All classes", comparison.map, [np.mean(list(side.values()), axis=0) for side in sides])]
    if len(comparison.classes) > 1:
        changed = _by_change(comparison)[: _PANELS - 1]
        panels += [(short(name), comparison.classes[name], [side[name] for side in sides]) for name in changed]
    columns, rows = min(_COLUMNS, len(panels)), -(-len(panels) // _COLUMNS)
    figure = Figure((max(6, 3.2 * columns), 1.2 + 2.7 * rows), layout="constrained")
    for number, (title, difference, curves) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, xlim=(0, 1), ylim=(0, 1.02))
        axes.set_title(f"{title}: {100 * difference.a:.1f} → {100 * difference.b:.1f}")
        axes.grid()
        lines = [
            *axes.plot(RECALL_LEVELS, curves[0], "--", color=BLUE),
            *axes.plot(RECALL_LEVELS, curves[1], color=VERMILION),
        ]
    figure.legend(
        lines, [f"{side}: {name[-50:]}" for side, name in zip("AB", names, strict=True)], loc="outside upper left"
    )
    figure.supxlabel("Recall", size=10)
    figure.supylabel(f"Precision at {a.iou_in_words}", size=10)
    return figure


@png
def intervals(comparison: Comparison) -> Figure:
    shown = [(name, comparison.classes[name]) for name in _by_change(comparison)[:_MAX_ROWS]]
    rows = [("All classes", comparison.map), *sorted(shown, key=lambda row: row[1].a - row[1].b)]
    names = [short(name) for name, _ in rows]
    figure, axes = framed(6.5 + label_inches(names), 1.5 + 0.22 * len(rows), label_inches(names))
    for row, (_, each) in enumerate(rows):
        colour = {"B is better": VERMILION, "A is better": BLUE}.get(each.verdict, "#8a95a1")
        axes.plot([100 * each.low, 100 * each.high], [row, row], color=colour, lw=2)
        axes.plot(100 * (each.b - each.a), row, "o", color=colour)
    axes.axvline(0, color=INK, lw=1)
    axes.set_yticks(range(len(rows)), names)
    axes.set(title="B minus A, with its 95% interval", xlabel="AP points", ylim=(len(rows) - 0.3, -0.7))
    axes.grid(axis="x")
    return figure
