from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_label_format, add_label_reading, add_split, keywords, seed
from yolo3.cli.printing import log_warnings, print_labels, print_table
from yolo3.datasets.formats import LABEL_FORMATS
from yolo3.errors import counted, listed, printable

_EXAMPLES = 10


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    check = actions.add_parser("check", help="find faults in labels; the exit status is 1 if there are any")
    check.add_argument("sources", nargs="+", type=Path, metavar="LABELS", help="several are checked for shared images")
    check.add_argument("--split", nargs="+", action="extend", type=Path, metavar="NAME|FILE", help="likewise")
    check.add_argument("--all", action="store_true", help=f"list every fault, not {_EXAMPLES} of each kind")

    split = actions.add_parser("split", help="divide a data set into train, val and test, as lists")
    split.add_argument("source", type=Path, metavar="DATA")
    split.add_argument("--output", type=Path, required=True, metavar="DIR", help="for the lists and their data.yaml")
    split.add_argument("--val", type=float, default=0.1, metavar="SHARE", help="default: 0.1")
    split.add_argument("--test", type=float, default=0.1, metavar="SHARE", help="default: 0.1")
    split.add_argument("--seed", type=seed, default=0, metavar="N", help="default: 0")

    targets = (*LABEL_FORMATS, "ultralytics")
    convert = actions.add_parser("convert", help="write labels or detections as labels in another format")
    convert.add_argument("source", type=Path, metavar="LABELS")
    convert.add_argument("output", type=Path, metavar="OUT", help="a folder, or a file where the format has one")
    convert.add_argument("--to", "--format", choices=targets, required=True, metavar="FORMAT", help=listed(targets, 20))
    convert.add_argument(
        "--score", type=float, help="for detections: the lowest to keep (default: the run's, else 0.3)"
    )
    add_split(convert, "only these images")
    add_force(split)
    add_force(convert)
    for action in (check, split, convert):
        add_label_format(action, "--from")
        add_label_reading(action)


def run(arguments: Namespace) -> int:
    return {"check": _check, "split": _split, "convert": _convert}[arguments.action](arguments)


def _convert(arguments: Namespace) -> int:
    result = yolo3.labels.convert(**keywords(arguments))
    data = result.dataset
    log_warnings(result.warnings)
    if data.sources:
        print_labels(data)
    print(f"Converted {counted(len(data), 'image')} from {data.table.format} to {arguments.to} in {result.path}")
    return 0


def _split(arguments: Namespace) -> int:
    result = yolo3.labels.split(**keywords(arguments))
    data = result.dataset
    counts = [Counter(table.class_ids[~table.ignored].tolist()) for table in (data[name].table for name in data.splits)]
    rows = [[name, *(f"{own[class_id]:,}" for own in counts)] for class_id, name in enumerate(data.class_names)]
    print_labels(data)
    print_table(["Objects", *data.splits], rows, [["images", *(f"{len(own):,}" for own in data.splits.values())]])
    print(f"\nWrote the lists and {result.path}; give that to train as --data")
    log_warnings(result.warnings)
    return 0


def _check(arguments: Namespace) -> int:
    result = yolo3.labels.check(*arguments.sources, **keywords(arguments, "sources", "all"))
    for labels in dict.fromkeys(map(str, result.datasets)):
        print_labels(labels)
    sizes = [
        [name, data.table.format, f"{len(data):,}", f"{len(data.table):,}", f"{len(data.class_names):,}"]
        for name, data in result.parts.items()
    ]
    print_table(["Labels", "Format", "Images", "Objects", "Classes"], sizes)
    log_warnings(result.warnings)

    by_kind = defaultdict(list)
    for problem in result.problems:
        by_kind[problem.kind].append(printable(f"  {problem.where}: {problem.detail}"))
    for kind, lines in by_kind.items():
        print(f"\n{kind}: {len(lines):,}")
        if len(lines) > _EXAMPLES and not arguments.all:
            lines = [*lines[:_EXAMPLES], "  ... --all lists the rest"]
        print("\n".join(lines))
    print(f"\n{counted(len(result.problems), 'problem')} found")
    return 1 if result.problems else 0
