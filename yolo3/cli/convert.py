from argparse import ArgumentParser, Namespace
from pathlib import Path

from yolo3.cli.options import add_force, add_network_overrides, network_from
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
    from yolo3.io.files import write_atomically
    from yolo3.io.replacing import is_derived, require_replaceable
    from yolo3.models.destination import note_source, require_model_replaceable
    from yolo3.models.keras import keras_file

    output: Path = arguments.output
    plot = output.with_suffix(".png")
    keras_file.check_suffix(output)
    network = network_from(arguments, arguments.weights)
    require_model_replaceable(output, network, arguments.force)
    require_replaceable([plot] if arguments.plot_model else [], arguments.force, is_derived)
    model = keras_file.save_keras(network, output, arguments.weights_only)
    note_source(output, network)
    if arguments.plot_model:
        from yolo3.visualize.network_diagram import diagram

        write_atomically(plot, diagram(network))
        print(f"Drew the layers in {plot}")
    height, width = network.size
    grids = ", ".join(f"{shape.width}x{shape.height}" for shape in network.head_shapes)
    print(
        f"Wrote {output}: {counted(network.class_count, 'class')}, {model.count_params():,} parameters,"
        f" {width}x{height} {network.resize}, grids {grids}"
    )
