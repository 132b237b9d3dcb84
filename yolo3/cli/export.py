from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_model_source, keywords
from yolo3.errors import listed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help=".weights, .onnx, .keras or .h5")
    parser.add_argument("--decode", action="store_true", help="for ONNX: give boxes and scores, not raw heads")
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    result = yolo3.export(**keywords(arguments))
    print(f"Exported {result.network.name} to {listed(result.files)}")
