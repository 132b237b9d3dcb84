"""The command line. Each command's module has `add_arguments`, and a `run` that calls its function and prints."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import NoReturn

from yolo3.cli.messages import showing_messages
from yolo3.errors import Yolo3Error
from yolo3.io.addresses import shown
from yolo3.version import __version__

_INTERRUPTED = 130
_READ_LARGE_IMAGES = ("detect", "train", "prune", "app")
_TRAIN = ("train", "prune")
COMMANDS = {
    "convert": "Turn a Darknet cfg and weights into a Keras model.",
    "detect": "Find objects in images, and write the detections and drawn images.",
    "evaluate": "Score detections against labels, and write a report.",
    "thresholds": "Pick the confidence thresholds that meet a goal.",
    "compare": "Tell whether one set of detections is really better than another.",
    "combine": "Merge several models' detections into one run.",
    "train": "Fine-tune a model on your labels, or train one from nothing.",
    "prune": "Make a trained model narrower and faster, at nearly the same mAP.",
    "anchors": "Fit anchors to labels, or draw them on an image.",
    "quantize": "Make a faster int8 model, calibrated on your images.",
    "export": "Write a model as Darknet files, Keras, ONNX, LiteRT or a SavedModel.",
    "probe": "Find the resize mode and masks that weights of unknown origin need.",
    "labels": "Check labels, split them, or convert them to another format.",
    "app": "Try a model in the browser.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {' '.join(map(shown, message.split(' ')))}; see {self.prog} --help\n")


def build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="yolo3", description="YOLOv3 in Keras 3: convert, detect, evaluate.")
    parser.add_argument("--version", action="version", version=f"yolo3 {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"yolo3.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


@cache
def all_options() -> set[str]:
    """Those of every command, since one command's message may name another's."""
    options: set[str] = set()
    for name in COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"yolo3.cli.{name}").add_arguments(parser)
        options.update(re.findall(r"--[a-z-]+", parser.format_help()))
    return options


def launch(*command: str) -> NoReturn:
    """Runs the process's own arguments, after `command`, and exits."""
    status = main([*command, *sys.argv[1:]])
    if status == _INTERRUPTED:  # the files are closed, and Python's own exit would wait for the engine's threads
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    gc.freeze()  # or Python searches every object once more on its way out
    sys.exit(status)


def main(argv: Sequence[str]) -> int:
    parser = build_parser(argv)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        meant_only = arguments.command == "detect" and arguments.classes and not unknown[0].startswith("-")
        hint = "; --classes takes one file, and --only keeps some classes" if meant_only else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    if not arguments.command:
        parser.print_help()
        return 0

    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")  # their idle threads spin on the cores that do the work
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # our own messages say what went wrong
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    gc.set_threshold(100_000)  # by default a short run searches what the imports made again and again
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a name's characters
    if arguments.command in _READ_LARGE_IMAGES:
        import_module("yolo3.io.images").raise_pillows_limit()
    if arguments.command in _TRAIN:
        import_module("yolo3.models.keras.onednn").choose_kernels(has_only_larger_batches=arguments.batch_size > 1)
    with showing_messages(all_options) as log:
        try:
            return arguments.run(arguments) or 0
        except Yolo3Error as error:
            log.error("%s", " ".join(str(error).splitlines()))
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
        except MemoryError:
            log.error("out of memory; try fewer or smaller inputs")
        except KeyboardInterrupt:
            log.error("interrupted")
            return _INTERRUPTED
    return 1
