"""Tables for the terminal."""

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

from yolo3.errors import counted, listed, printable

if TYPE_CHECKING:
    from yolo3.evaluation.curves import Counts
    from yolo3.io.runs import Run

log = logging.getLogger(__name__)

COUNT_TITLES = ("TP", "FP", "FN", "Precision", "Recall", "F1")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], totals: Sequence[Sequence[str]] = ()) -> None:
    """The first column is set left and the others right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows, *totals)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    text = []
    for line in lines:
        gaps = [" " * (width - _width(cell)) for width, cell in zip(widths, line, strict=True)]
        cells = [line[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True))]
        text.append("  ".join(cells).rstrip())
    rule = "-" * (sum(widths) + 2 * len(widths) - 2)
    if totals:
        text.insert(1 + len(rows), rule)
    text.insert(1, rule)
    print("\n".join(text))


def print_labels(data: object) -> None:
    print(f"Labels: {printable(str(data))}")


def print_counts(result: Run) -> None:
    threshold = "the thresholds" if result.settings.thresholds else f"--score {result.settings.score:g}"
    if result.counts:
        classes = listed((f"{count:,} {printable(name)}" for name, count in result.counts.items()), 8)
        total = counted(sum(result.counts.values()), "distinct object" if result.settings.track else "object")
        is_a_peak = result.frames is not None and not result.settings.track
        print(f"{'The most in one frame' if is_a_peak else total} at {threshold}: {classes}")
    elif result.settings.track:
        print(f"No object passed {threshold} for long enough to be tracked")
    elif result.settings.only:
        print(f"No {printable(listed(result.settings.only))} passed {threshold}")
    elif result.best_score is not None:
        print(f"Nothing passed {threshold}; the best score was {result.best_score:g}")


def log_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(2 if east_asian_width(each) in "WF" else 1 for each in text)


def percent(fraction: float, decimals: int = 1) -> str:
    return f"{100 * fraction:.{decimals}f}"


def count_cells(counts: Counts) -> list[str]:
    return [
        f"{counts.tp:,}",
        f"{counts.fp:,}",
        f"{counts.fn:,}",
        percent(counts.precision) if counts.tp + counts.fp else "-",
        percent(counts.recall),
        percent(counts.f1),
    ]
