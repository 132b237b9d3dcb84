from argparse import ArgumentParser, Namespace
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING

import yolo3
from yolo3.cli.options import add_force, add_scoring, keywords, seed
from yolo3.cli.printing import log_warnings, percent, print_labels, print_table

if TYPE_CHECKING:
    from yolo3.evaluation.comparison import Difference


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="the old detections, or a run's output folder")
    parser.add_argument("b", type=Path, metavar="B", help="the new ones")
    parser.add_argument("more", type=Path, nargs="*", metavar="C", help="further ones, each compared with A")
    add_scoring(parser, with_detections=False)
    group = parser.add_argument_group("output")
    group.add_argument(
        "--resamples", type=int, metavar="N", help="of the bootstrap (default: 1000, or 200 for very large sets)"
    )
    group.add_argument("--seed", type=seed, default=0, help="of the bootstrap")
    group.add_argument("--json", type=Path, metavar="FILE", help="write the figures at full precision")
    group.add_argument("--output", type=Path, default=Path("comparison"), metavar="DIR", help="default: comparison")
    add_force(group)
    group.add_argument("-np", "--no-plot", action="store_true", help="write no plots")


def _cells(each: Difference) -> list[str]:
    interval = f"{100 * each.low:+.2f} to {100 * each.high:+.2f}"
    return [percent(each.a, 2), percent(each.b, 2), f"{100 * (each.b - each.a):+.2f}", interval, each.verdict]


def run(arguments: Namespace) -> None:
    paths = [arguments.a, arguments.b, *arguments.more]
    comparison = yolo3.compare(*paths, **keywords(arguments, "a", "b", "more"))
    a, pairs = comparison.a, comparison.pairs
    log_warnings(comparison.warnings)
    for side, path in zip(ascii_uppercase, paths, strict=False):
        print(f"{side}: {path}")
    print_labels(a.dataset)
    caption = next((pair.b.caption for pair in pairs if pair.b.is_training_score), a.caption)
    print(f"{caption}; {comparison.resamples:,} resamples of {a.image_count:,} images\n")
    for pair in pairs:
        header = ["Class", "AP of A", f"AP of {pair.map.side}", f"{pair.map.side} - A", "95% interval", "Verdict"]
        rows = [[name, *_cells(each)] for name, each in pair.classes.items()]
        print_table(header, rows, [["all", *_cells(pair.map)]])
        print(end="\n" if comparison.more else "")
    if comparison.more:
        rows = [[pair.map.side, *_cells(pair.map)] for pair in sorted(pairs, key=lambda pair: -pair.map.b)]
        print_table(["Run", "mAP of A", "Its mAP", "Change", "95% interval", "Verdict"], rows)
    print(f"Go by the last {'table' if comparison.more else 'row'}: one class in twenty leaves its interval by chance.")
    if not arguments.no_plot:
        print(f"Plots: {arguments.output / 'plots'}")
