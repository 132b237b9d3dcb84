import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from threading import Event

from yolo3.cli.options import add_model, yolo_from


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    add_model(parser)
    group = parser.add_argument_group("a labelled set, for precision and recall")
    group.add_argument("--ground-truth", type=Path, metavar="PATH", help="the labels")
    group.add_argument("--images", type=Path, metavar="DIR", help="their pictures (default: found near the labels)")
    group.add_argument("--split", type=Path, metavar="FILE", help="only these images; or a VOC split's name")


def run(arguments: Namespace) -> None:
    from yolo3.datasets.ground_truth import labels_near, read_labels
    from yolo3.datasets.reading import ReadOptions
    from yolo3.report.app import serving
    from yolo3.report.live import LabelledSet

    path = arguments.ground_truth or (labels_near(arguments.images) if arguments.images else None)
    options = ReadOptions(arguments.classes, arguments.images, encoding=arguments.encoding)
    labels = read_labels(path, options, arguments.split) if path else None
    yolo = yolo_from(arguments)
    print(f"Model: {yolo}", flush=True)
    labelled = LabelledSet(yolo, labels) if labels else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are removed then too
    with suppress(KeyboardInterrupt), serving(yolo, labelled, arguments.port) as address:
        print(f"Open {address} in a browser. Ctrl-C stops the app.", flush=True)
        while not Event().wait(1):  # on Windows only a wait with a limit notices Ctrl-C
            pass
