import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from threading import Event

from yolo3.cli.options import add_labelled_data, add_model, dataset_from, yolo_from
from yolo3.cli.printing import log_warnings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    add_model(parser)
    add_labelled_data(parser.add_argument_group("a labelled set, for precision and recall"), required=False)


def run(arguments: Namespace) -> None:
    from yolo3.apps.gradio_app import serving
    from yolo3.apps.live import LabelledSet

    labels = dataset_from(arguments, "val") if arguments.data or arguments.images else None
    log_warnings(labels.warnings if labels else ())
    yolo = yolo_from(arguments)
    print(f"Model: {yolo}", flush=True)
    labelled = LabelledSet(yolo, labels) if labels else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are removed then too
    with suppress(KeyboardInterrupt), serving(yolo, labelled, arguments.port) as address:
        print(f"Open {address} in a browser. Ctrl-C stops the app.", flush=True)
        while not Event().wait(1):  # on Windows only a wait with a limit notices Ctrl-C
            pass
