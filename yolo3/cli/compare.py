import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.cli.options import add_force, add_scoring, scoring_keywords, seed
from yolo3.cli.printing import check_json_destination, percent, print_labels, print_table, write_json

if TYPE_CHECKING:
    from yolo3.evaluation.comparison import Difference

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="the old detections, or a run's output folder")
    parser.add_argument("b", type=Path, metavar="B", help="the new ones")
    add_scoring(parser, with_detections=False)
    group = parser.add_argument_group("output")
    group.add_argument("--resamples", type=int, default=1000, metavar="N", help="of the bootstrap (default: 1000)")
    group.add_argument("--seed", type=seed, default=0, help="of the bootstrap")
    group.add_argument("--json", type=Path, metavar="FILE", help="write the figures at full precision")
    group.add_argument("--output", type=Path, default=Path("comparison"), metavar="DIR", help="default: comparison")
    add_force(group)
    group.add_argument("-np", "--no-plot", action="store_true", help="write no plots")


def _cells(each: "Difference") -> list[str]:
    interval = f"{100 * each.low:+.2f} to {100 * each.high:+.2f}"
    return [percent(each.a, 2), percent(each.b, 2), f"{100 * (each.b - each.a):+.2f}", interval, each.verdict]


def run(arguments: Namespace) -> None:
    from yolo3.evaluation.comparison import compare, evaluate_both

    check_json_destination(arguments.json, arguments.force)
    a, b = evaluate_both(arguments.ground_truth, arguments.a, arguments.b, **scoring_keywords(arguments))
    for side, result in (("A", a), ("B", b)):
        for warning in result.warnings:
            log.warning("%s: %s", side, warning)
    comparison = compare(a, b, arguments.resamples, arguments.seed)

    print(f"A: {arguments.a}\nB: {arguments.b}")
    print_labels(a.dataset)
    print(
        f"{(b if b.is_training_score else a).caption}; {arguments.resamples:,} resamples of {a.image_count:,} images\n"
    )
    rows = [[name, *_cells(each)] for name, each in comparison.classes.items()]
    print_table(
        ["Class", "AP of A", "AP of B", "B - A", "95% interval", "Verdict"], rows, [["all", *_cells(comparison.map)]]
    )
    print("Go by the last row: one class in twenty leaves its interval by chance.")
    if arguments.json:
        classes = {name: each.as_dict() for name, each in comparison.classes.items()}
        header = {"format": "yolo3 comparison", "version": 1, "protocol": a.protocol, "seed": arguments.seed}
        write_json(arguments.json, header | {"map": comparison.map.as_dict(), "classes": classes})
    if not arguments.no_plot:
        from yolo3.io.output_folder import OutputFolder
        from yolo3.visualize.comparison_plots import intervals, overlaid_curves

        curves = overlaid_curves(a, b, comparison, (str(arguments.a), str(arguments.b)))
        plots = {"plots/curves.png": curves, "plots/differences.png": intervals(comparison)}
        OutputFolder.replace_all(arguments.output, "compare", plots, arguments.force)
        print(f"Plots: {arguments.output / 'plots'}")
