from argparse import ArgumentParser, Namespace
from pathlib import Path

from yolo3.cli.options import add_force, add_labelled_data, add_model_source, dataset_from, network_from
from yolo3.cli.printing import log_warnings, percent, print_table
from yolo3.errors import listed


def add_arguments(parser: ArgumentParser) -> None:
    add_labelled_data(parser)
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="save the model with the best settings, as export does"
    )
    add_force(parser)
    add_model_source(parser)


def run(arguments: Namespace) -> None:
    from yolo3.models.export import check_destination, export
    from yolo3.training.probing import LabelledImages, variants

    given = network_from(arguments, arguments.model)
    if arguments.output:
        check_destination(arguments.output, given, arguments.force)
    labelled = LabelledImages(dataset_from(arguments, "val"))
    tried = [(network, labelled.evaluate(network)) for network in variants(given)]
    best, result = max(tried, key=lambda each: each[1].map)
    rows = [
        [network.resize, network.masks_in_words, percent(own.map, 2), "best" * (network is best)]
        for network, own in tried
    ]
    print(f"{best.name} on {result.image_count:,} images ({result.caption})\n")
    print_table(["Resize", "Masks", "mAP", ""], rows)
    log_warnings(result.warnings)
    if arguments.output:
        print(f"\nWrote {listed(export(best, arguments.output, force=arguments.force))}")
    elif best is not tried[0][0]:
        print("\nThe first row is how the model is set now. --output FILE saves it with the best settings.")
