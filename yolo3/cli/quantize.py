from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_graph_options, add_model_source, keywords
from yolo3.cli.printing import percent, print_labels
from yolo3.errors import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, required=True, metavar="DIR", help="images like those that it will see")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help=".onnx or .tflite")
    parser.add_argument("--samples", type=int, default=200, metavar="N", help="images to calibrate on (default: 200)")
    parser.add_argument("--ground-truth", type=Path, metavar="PATH", help="for the mAP (default: any near the images)")
    add_graph_options(parser)
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    result = yolo3.quantize(**keywords(arguments))
    before, after = result.before, result.after
    if before and after:
        print_labels(after.dataset)
        print(
            f"mAP on {counted(after.image_count, 'image')} ({after.caption}):"
            f" {percent(before.map, 2)}% before, {percent(after.map, 2)}% after"
        )
