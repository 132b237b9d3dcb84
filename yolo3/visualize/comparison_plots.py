"""The plots of `compare`."""

from string import ascii_uppercase

import numpy as np
from matplotlib.figure import Figure

from yolo3.errors import listed
from yolo3.evaluation.coco_summary import RECALL_LEVELS
from yolo3.evaluation.comparison import Comparison
from yolo3.visualize.canvas import BLUE, GREY, INK, PALETTE, framed, label_inches, png, shortened
from yolo3.visualize.series import sample_curves

_PANELS, _COLUMNS, _MAX_ROWS = 12, 4, 100
_ALL = "All classes"


def _by_change(comparison: Comparison) -> list[str]:
    def change(name: str) -> float:
        return max(abs(pair.classes[name].b - pair.classes[name].a) for pair in comparison.pairs)

    return sorted(comparison.classes, key=change, reverse=True)


def _colour(pair: int) -> str:
    """Blue is A's."""
    return PALETTE[1 + pair % (len(PALETTE) - 1)]


@png
def overlaid_curves(comparison: Comparison, names: list[str]) -> Figure:
    """The mean curve, and those of the classes that changed most."""
    results = [comparison.a, *(pair.b for pair in comparison.pairs)]
    sides = [dict(zip(result.classes, sample_curves(result).precisions, strict=True)) for result in results]
    panels = [(_ALL, [each.map for each in results], [np.mean(list(side.values()), axis=0) for side in sides])]
    changed = _by_change(comparison)[: _PANELS - 1] if len(comparison.classes) > 1 else []
    for name, title in zip(changed, shortened(changed), strict=True):
        panels.append((title, [each.classes[name].ap for each in results], [side[name] for side in sides]))
    columns, rows = min(_COLUMNS, len(panels)), -(-len(panels) // _COLUMNS)
    figure = Figure((max(6, 3.2 * columns), 0.8 + 0.2 * len(sides) + 2.7 * rows), layout="constrained")
    for number, (title, (old, *new), curves) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, xlim=(0, 1), ylim=(0, 1.02))
        axes.set_title(f"{title}: {100 * old:.1f} → {listed((f'{100 * ap:.1f}' for ap in new), 3)}")
        axes.grid()
        lines = axes.plot(RECALL_LEVELS, curves[0], "--", color=BLUE)
        for pair, curve in enumerate(curves[1:]):
            lines += axes.plot(RECALL_LEVELS, curve, color=_colour(pair))
    labels = [f"{side}: {name[-50:]}" for side, name in zip(ascii_uppercase, names, strict=False)]
    figure.legend(lines, labels, loc="outside upper left")
    figure.supxlabel("Recall", size=10)
    figure.supylabel(f"Precision at {comparison.a.iou_in_words}", size=10)
    return figure


@png
def intervals(comparison: Comparison) -> Figure:
    pairs, first = comparison.pairs, comparison.classes
    shown = sorted(_by_change(comparison)[: _MAX_ROWS // len(pairs)], key=lambda name: first[name].a - first[name].b)
    labels, rows = [], []
    for name, title in zip([None, *shown], shortened([_ALL, *shown]), strict=True):
        for number, pair in enumerate(pairs):
            labels.append(f"{title}, {pair.map.side}" if comparison.more else title)
            rows.append((number, pair.map if name is None else pair.classes[name]))
    figure, axes = framed(6.5 + label_inches(labels), 1.5 + 0.22 * len(rows), label_inches(labels) + 0.2)
    for row, (number, each) in enumerate(rows):
        colour = {f"{each.side} is better": _colour(number), "A is better": BLUE}.get(each.verdict, GREY)
        axes.plot([100 * each.low, 100 * each.high], [row, row], color=colour, lw=2)
        axes.plot(100 * (each.b - each.a), row, "o", color=colour)
    axes.axvline(0, color=INK, lw=1)
    axes.set_yticks(range(len(rows)), labels)
    title = f"{'Each run' if comparison.more else 'B'} minus A, with its 95% interval"
    axes.set(title=title, xlabel="AP points", ylim=(len(rows) - 0.3, -0.7))
    axes.grid(axis="x")
    return figure
