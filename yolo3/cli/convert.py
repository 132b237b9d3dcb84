from argparse import ArgumentParser, Namespace
from pathlib import Path

import yolo3
from yolo3.cli.options import add_force, add_network_overrides, keywords
from yolo3.errors import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cfg", type=Path, metavar="CFG")
    parser.add_argument("weights", type=Path, metavar="WEIGHTS")
    parser.add_argument("output", type=Path, metavar="OUT.keras|OUT.h5")
    add_force(parser)
    add_network_overrides(parser)
    parser.add_argument("-w", "--weights-only", "--weights_only", action="store_true", help="an .h5 without the graph")
    parser.add_argument(
        "-p", "--plot-model", "--plot_model", action="store_true", help="also draw the layers as OUT.png"
    )


def run(arguments: Namespace) -> None:
    result = yolo3.convert(**keywords(arguments))
    for plot in result.files[1:]:
        print(f"Drew the layers in {plot}")
    network = result.network
    height, width = network.size
    grids = ", ".join(f"{shape.width}x{shape.height}" for shape in network.head_shapes)
    print(
        f"Wrote {result.path}: {counted(network.class_count, 'class')}, {network.parameter_count:,} parameters,"
        f" {width}x{height} {network.resize}, grids {grids}"
    )
