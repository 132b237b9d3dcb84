import logging
from argparse import ArgumentParser, Namespace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import yolo3
from yolo3.cli.options import add_force, add_scoring, keywords
from yolo3.cli.printing import COUNT_TITLES, count_cells, log_warnings, percent, print_labels, print_table
from yolo3.errors import counted, listed, printable

if TYPE_CHECKING:
    from yolo3.evaluation.curves import Counts
    from yolo3.evaluation.diagnostics.explain import Verdict
    from yolo3.evaluation.result import Evaluation

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_scoring(parser)
    group = parser.add_argument_group("output")
    group.add_argument("--score", type=float, help="where TP, FP and FN are counted (default: the run's, else 0.3)")
    group.add_argument("--thresholds", type=Path, metavar="FILE", help="count at the thresholds of this file")
    group.add_argument("--explain", action="store_true", help="show how other tools' rules change the figure")
    group.add_argument("--json", type=Path, metavar="FILE", help="write the figures at full precision")
    group.add_argument(
        "--output", type=Path, metavar="DIR", help="for the report (default: the run's report/, else output/)"
    )
    add_force(group)
    group.add_argument("--similar", type=Path, metavar="FILE", help="groups of similar classes, one group a line")
    group.add_argument("--no-report", action="store_true", help="write no page, plots or CSV files")
    group.add_argument("--recall", action="store_true", help="with --no-report: still give the class-blind recall")
    group.add_argument("--analysis", action="store_true", help="with --no-report: still give slices and calibration")
    group.add_argument("-np", "--no-plot", action="store_true", help="leave the PNG plots out of the report")
    group.add_argument("-na", "--no-animation", action="store_true", help="leave the images out of the report")
    group.add_argument("-q", "--quiet", action="store_true", help="print the mAP alone")


def run(arguments: Namespace) -> None:
    # The report comes in a second step, so that the figures are printed before it is drawn.
    given = keywords(arguments, "quiet", "no_report", "output")
    given |= {name: given[name] or not arguments.no_report for name in ("recall", "analysis")}
    result = yolo3.evaluate(**given)
    if arguments.quiet:
        log.info("Labels: %s", result.dataset)
    else:
        _print_details(result, given["recall"])
        if given["analysis"]:
            _print_analysis(result)
    print(f"mAP = {percent(result.map, 2)}% ({result.caption})", flush=True)
    if arguments.explain:
        _print_verdicts(result.explanation)
    log_warnings(result.warnings)
    if not arguments.no_report:
        settings = {name: given[name] for name in ("no_plot", "no_animation", "force")}
        page = yolo3.write_report(result, arguments.output, **settings)
        if not arguments.quiet:
            print(f"Report: {page}")


def _print_details(result: Evaluation, with_proposals: bool) -> None:
    from yolo3.evaluation.coco_summary import FIGURE_NAMES

    if result.run:
        print(f"Model: {result.run.detector}")
    print_labels(result.dataset)
    classes, total = result.classes, result.counts
    print(
        f"{counted(result.image_count, 'image')}, {counted(total.tp + total.fn, 'object')},"
        f" {counted(len(result.matches.detections), 'detection')}\n"
    )
    # Some columns are only needed by some runs.
    optional = {"AP at IoU": result.coco, "IoU": result.iou is None, "Score": result.threshold is None}

    def row(name: str, ap: float, extra: list[str], counts: Counts, miss_rate: float) -> list[str]:
        cells = compress(extra, optional.values())
        return [name, f"{counts.tp + counts.fn:,}", percent(ap, 2), *cells, *count_cells(counts), percent(miss_rate)]

    rows = []
    for name, each in classes.items():
        extra = [percent(each.ap_at_iou, 2), f"{each.iou:g}", f"{each.threshold:g}"]
        rows.append(row(name, each.ap, extra, each.counts, each.log_average_miss_rate))
    miss_rate = sum(each.log_average_miss_rate for each in classes.values()) / len(classes)
    overall = row("all", result.map, [percent(result.map_at_iou, 2), "", ""], total, miss_rate)
    print_table(
        ["Class", "Objects", "AP", *compress(optional, optional.values()), *COUNT_TITLES, "LAMR"], rows, [overall]
    )
    print(
        f"TP to F1 are at {result.threshold_in_words} and {result.iou_in_words}. LAMR is the log-average miss rate.\n"
    )

    if left_out := result.classes_without_objects:
        print(f"Classes left out because they have no labelled object: {printable(listed(left_out, 100))}\n")
    if result.coco:
        print_table(["", *FIGURE_NAMES], [["COCO", *("-" if value < 0 else percent(value) for value in result.coco)]])
        print()
    if with_proposals:
        per_image, best_iou, recall = result.proposals
        print(f"Class-blind: {per_image:.1f} proposals per image, mean best IoU {best_iou:.1%}, recall {recall:.1%}")


def _print_analysis(result: Evaluation) -> None:
    for division, parts in result.slices.items():
        weakest_first = sorted(parts.items(), key=lambda part: part[1].map) if division == "folder" else parts.items()
        figures = listed(f"{name} {percent(part.map)}" for name, part in weakest_first)
        print(f"Slices ({division}): {printable(figures)}")
    if result.calibration and (error := result.calibration.error_at_threshold) is not None:
        print(f"Calibration: the scores that pass are {percent(error)} points from their precision, on average")


def _print_verdicts(verdicts: list[Verdict]) -> None:
    rows = []
    for verdict in verdicts:
        rows.append([verdict.tool, percent(verdict.map, 2), ""])
        rows += [[f"    {rule}", "", f"{100 * change:+.2f}"] for rule, change in verdict.steps]
    print()
    print_table(["The same detections at IoU 0.5, and the rules that differ from the first", "mAP", "Change"], rows)
