from argparse import ArgumentParser, Namespace
from pathlib import Path

from yolo3.cli.options import add_force, add_model_source, network_from
from yolo3.errors import listed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help=".weights, .onnx, .keras or .h5")
    parser.add_argument("--decode", action="store_true", help="for ONNX: give boxes and scores, not raw heads")
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    from yolo3.models.export import export

    network = network_from(arguments, arguments.model)
    print(f"Exported {network.name} to {listed(export(network, arguments.output, arguments.decode, arguments.force))}")
