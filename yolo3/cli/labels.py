import logging
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from yolo3.cli.options import LABEL_FORMATS, add_label_reading
from yolo3.cli.printing import print_table, printable
from yolo3.errors import counted

if TYPE_CHECKING:
    from yolo3.datasets.ground_truth import Labels

log = logging.getLogger(__name__)

_EXAMPLES = 10


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    check = actions.add_parser("check", help="find faults in labels; the exit status is 1 if there are any")
    check.add_argument("sources", nargs="+", type=Path, metavar="LABELS", help="several are checked for shared images")
    check.add_argument("--split", nargs="+", action="extend", type=Path, metavar="FILE", help="likewise")
    check.add_argument("--all", action="store_true", help=f"list every fault, not {_EXAMPLES} of each kind")
    convert = actions.add_parser("convert", help="write labels in another format")
    convert.add_argument("source", type=Path, metavar="LABELS")
    convert.add_argument("output", type=Path, metavar="OUT", help="a folder; for coco and keras also a file")
    convert.add_argument("--to", "--format", choices=LABEL_FORMATS, required=True, help="the format to write")
    convert.add_argument("--split", type=Path, metavar="FILE", help="only these images; or a VOC split's name")
    for action in (check, convert):
        action.add_argument("--from", dest="source_format", choices=LABEL_FORMATS, help="where the files are ambiguous")
        add_label_reading(action)


def run(arguments: Namespace) -> int:
    return _check(arguments) if arguments.action == "check" else _convert(arguments)


def _read(arguments: Namespace, source: Path, split: Path | None) -> "Labels":
    from yolo3.datasets.ground_truth import read_labels
    from yolo3.datasets.reading import ReadOptions

    options = ReadOptions(arguments.classes, arguments.images, arguments.box_format, arguments.encoding)
    return read_labels(source, options, split, arguments.source_format)


def _convert(arguments: Namespace) -> int:
    from yolo3.datasets.conversion import convert_labels
    from yolo3.datasets.reading import with_every_number
    from yolo3.io.class_lists import read_class_names

    labels = _read(arguments, arguments.source, arguments.split)
    order = read_class_names(arguments.classes, arguments.encoding) if arguments.classes else None
    if arguments.split and not order:  # every split of a data set must number the classes alike
        order = tuple(with_every_number(_read(arguments, arguments.source, None).table).class_names)
    for loss in (*labels.table.warnings, *convert_labels(labels, arguments.to, arguments.output, order)):
        log.warning("%s", printable(loss))
    table = labels.table
    print(
        f"Converted {counted(len(table.images), 'image')} from {table.format} to {arguments.to} in {arguments.output}"
    )
    return 0


def _check(arguments: Namespace) -> int:
    from yolo3.datasets.checks import check_labels, check_splits

    parts = {
        str(split or source) if len(arguments.sources) == 1 else f"{source} {split or ''}".strip(): _read(
            arguments, source, split
        )
        for source in arguments.sources
        for split in arguments.split or [None]
    }
    problems = list(dict.fromkeys(problem for labels in parts.values() for problem in check_labels(labels)))
    problems += check_splits(parts) if len(parts) > 1 else []
    sizes = [
        [
            name,
            part.table.format,
            f"{len(part.table.images):,}",
            f"{len(part.table):,}",
            f"{len(part.table.class_names):,}",
        ]
        for name, part in parts.items()
    ]
    print_table(["Labels", "Format", "Images", "Objects", "Classes"], sizes)
    if not all(part.image_folder for part in parts.values()):
        log.warning("The images were not found, so they were not checked; give --images.")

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
