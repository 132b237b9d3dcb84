from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_label_reading, keywords
from yolo3.cli.printing import print_counts
from yolo3.errors import counted, printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="two or more runs, folders or files of detections"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for the combined run")
    add_force(parser)
    parser.add_argument(
        "--method",
        choices=("wbf", "nms", "rescore"),
        default="wbf",
        help="weighted box fusion (default), plain NMS, or the first run's boxes rescored by the others",
    )
    parser.add_argument(
        "--iou", type=float, help="boxes that overlap more are one object (default: 0.55 for wbf, else 0.5)"
    )
    parser.add_argument("--score", type=float, default=0.3, help="the lowest score that is counted (default: 0.3)")
    parser.add_argument("--thresholds", type=Path, metavar="FILE", help="from `thresholds`; keep only what passes")
    group = parser.add_argument_group("detections from other tools")
    group.add_argument("--ground-truth", type=Path, metavar="PATH", help="labels that say what ids and numbers mean")
    add_label_reading(group)


def run(arguments: Namespace) -> None:
    result = yolo3.combine(*arguments.runs, **keywords(arguments, "runs"))
    print(f"Model: {printable(str(result.detector))}")
    print(f"{counted(len(result.images), 'image')}, written to {arguments.output}")
    print_counts(result)
