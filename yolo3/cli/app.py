import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from threading import Event

import yolo3
from yolo3.cli.options import add_labelled_data, add_model, keywords


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    add_model(parser)
    add_labelled_data(parser.add_argument_group("a labelled set, for precision and recall"), required=False)


def run(arguments: Namespace) -> None:
    serving = yolo3.app(**keywords(arguments))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are removed then too
    with suppress(KeyboardInterrupt), serving as address:
        print(f"Open {address} in a browser. Ctrl-C stops the app.", flush=True)
        while not Event().wait(1):  # on Windows only a wait with a limit notices Ctrl-C
            pass
