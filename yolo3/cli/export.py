import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_graph_options, add_model_source, keywords
from yolo3.errors import HEADLINES, listed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, required=True, metavar="PATH", help=".weights, .keras, .h5, .onnx, .tflite or a folder"
    )
    parser.add_argument(
        "--to", choices=("darknet", "keras", "onnx", "litert", "savedmodel"), help="default: by the output's suffix"
    )
    parser.add_argument("--images", type=Path, metavar="PATH", help="to check the file on (default: four samples)")
    add_graph_options(parser).add_argument(
        "--precision", choices=("float32", "float16"), default="float32", help="float16 halves a LiteRT file"
    )
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    result = yolo3.export(**keywords(arguments))
    print(f"Exported {result.network.name} to {listed(result.files)}")
    if result.check:
        logging.getLogger(HEADLINES).info("%s", result.check)
