from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.cli.options import add_force, add_label_format, add_label_reading, add_split, read_options, seed
from yolo3.cli.printing import log_warnings, print_labels, print_table
from yolo3.datasets.formats import LABEL_FORMATS
from yolo3.errors import counted, listed, printable

if TYPE_CHECKING:
    from yolo3.datasets.dataset import Dataset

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
    from yolo3.datasets.conversion import convert_labels, read_for_conversion
    from yolo3.datasets.ultralytics_tree import write_tree

    data, classes = read_for_conversion(arguments.source, read_options(arguments), arguments.split, arguments.score)
    if arguments.to == "ultralytics":
        losses = write_tree(data, arguments.output, classes, bool(arguments.classes), arguments.force)
    else:
        losses = convert_labels(data, arguments.to, arguments.output, classes, bool(arguments.classes), arguments.force)
    log_warnings([*data.warnings, *losses])
    if data.sources:
        print_labels(data)
    print(f"Converted {counted(len(data), 'image')} from {data.table.format} to {arguments.to} in {arguments.output}")
    return 0


def _split(arguments: Namespace) -> int:
    import numpy as np

    from yolo3.datasets.discovery import find_layout
    from yolo3.datasets.splitting import split_dataset, write_splits

    layout = find_layout(arguments.source, read_options(arguments))
    data = layout.read()
    splits = split_dataset(data, arguments.val, arguments.test, arguments.seed)
    write_splits(layout, data, splits, arguments.output, arguments.force)

    table = data.table[~data.table.ignored]
    counts = [np.bincount(table.keep_images(own).class_ids, minlength=len(data.class_names)) for own in splits.values()]
    rows = [[name, *(f"{own[class_id]:,}" for own in counts)] for class_id, name in enumerate(data.class_names)]
    print_labels(data)
    print_table(["Objects", *splits], rows, [["images", *(f"{len(own):,}" for own in splits.values())]])
    print(f"\nWrote the lists and {arguments.output / 'data.yaml'}; give that to train as --data")
    log_warnings(data.warnings)
    if data.splits:
        log_warnings([f"The data set has splits of its own ({listed(data.splits)}); these lists draw them all anew."])
    if lost := data.image_paths.count(None):
        log_warnings([f"Found no file for {counted(lost, 'image')}, so their copies may be split up; give --images."])
    return 0


def _parts_to_check(arguments: Namespace) -> tuple[dict[str, "Dataset"], list["Dataset"]]:
    """The sets that must not share an image, and the data sets that they come from."""
    from yolo3.datasets.discovery import find_layout
    from yolo3.datasets.split_names import SPLITS

    parts: dict[str, Dataset] = {}
    wholes = []
    for source in arguments.sources:
        for split in arguments.split or [None]:
            data = find_layout(source, read_options(arguments), split).read(split)
            wholes.append(data)
            own = {name: data[name] for name in SPLITS if name in data} if split is None else {str(split): data}
            prefix = f"{source} " if len(arguments.sources) > 1 else ""
            parts |= {prefix + name: each for name, each in own.items()} or {str(source): data}
    return parts, wholes


def _check(arguments: Namespace) -> int:
    from yolo3.datasets.checks import check_labels, check_splits

    parts, wholes = _parts_to_check(arguments)
    problems = [problem for data in wholes for problem in check_labels(data)]
    problems = list(dict.fromkeys(problems + (check_splits(parts) if len(parts) > 1 else [])))
    for labels in dict.fromkeys(map(str, wholes)):
        print_labels(labels)
    sizes = [
        [name, data.table.format, f"{len(data):,}", f"{len(data.table):,}", f"{len(data.class_names):,}"]
        for name, data in parts.items()
    ]
    print_table(["Labels", "Format", "Images", "Objects", "Classes"], sizes)
    log_warnings(dict.fromkeys(warning for data in wholes for warning in data.warnings))
    if not all(data.image_folders for data in wholes):
        log_warnings(["The images were not found, so they were not checked; give --images."])

    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(printable(f"  {problem.where}: {problem.detail}"))
    for kind, lines in by_kind.items():
        shown = lines if arguments.all else lines[:_EXAMPLES]
        print(
            f"\n{kind}: {len(lines):,}", *shown, *["  ... --all lists the rest"] * (len(shown) < len(lines)), sep="\n"
        )
    print(f"\n{counted(len(problems), 'problem')} found")
    return 1 if problems else 0
